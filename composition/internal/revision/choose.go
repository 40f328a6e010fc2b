package revision

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/segue-project/segue/api/v1alpha1"
)

// listed is how many versions or revisions a message names.
const listed = 12

// Standing is where a facade is.
type Standing struct {
	v1alpha1.FacadeName

	Annotations map[string]string
	// Move is from the facade's Plan. It is zero for a new facade.
	Move v1alpha1.PlanRevision
	// Installed names the last revision on which all its stages were healthy.
	Installed string
}

// Choice is the revision that a facade is to run.
type Choice struct {
	// Revision is nil if there is none.
	Revision *v1alpha1.CompositionRevision
	// Sequence is that of the rollout which has admitted the facade to it, or 0.
	Sequence int64
	// Follows says that the facade is to have the current revision, when its turn comes.
	Follows bool
	// Problem says why the facade's annotations cannot be met.
	Problem error
}

// Name returns the name of the revision, or "".
func (c Choice) Name() string {
	if c.Revision == nil {
		return ""
	}
	return c.Revision.Name
}

// Choose returns the revision for a facade.
func (c *Catalog) Choose(s Standing) Choice {
	if len(c.revisions) == 0 {
		return Choice{}
	}
	present := c.present(s)
	var choice Choice
	if name := strings.TrimSpace(s.Annotations[v1alpha1.AnnotationRevision]); name != "" {
		if choice.Revision = c.Get(name); choice.Revision == nil {
			choice.Problem = fmt.Errorf("the annotation %s: there is no revision %q; there are %s", v1alpha1.AnnotationRevision, abridge(name), c.names())
		}
	} else if constraint := strings.TrimSpace(s.Annotations[v1alpha1.AnnotationVersion]); constraint != "" {
		choice = c.byVersion(s, present, constraint)
	} else {
		choice = Choice{Revision: cmp.Or(present, c.Stable()), Follows: true}
	}

	current := c.Current()
	switch {
	case choice.Problem != nil:
		choice.Revision = present
	case choice.Follows && current.Rollout.Phase == v1alpha1.RolloutComplete:
		choice.Revision = current
	case choice.Follows && c.admitted[s.FacadeName]:
		choice.Revision, choice.Sequence = current, current.Rollout.Sequence
	}
	if choice.Name() == s.Move.Desired && choice.Sequence == 0 {
		choice.Sequence = s.Move.Sequence
	}
	return choice
}

// present returns the revision that a facade is on, or the one that a rollback
// returns it to. It is nil for a new facade.
func (c *Catalog) present(s Standing) *v1alpha1.CompositionRevision {
	r := c.Get(s.Move.Desired)
	if r == nil || r.Rollout.Phase != v1alpha1.RolloutRolledBack {
		return r
	}
	selects := s.Annotations[v1alpha1.AnnotationRevision] != "" || s.Annotations[v1alpha1.AnnotationVersion] != ""
	if s.Move.Sequence <= r.Rollout.Completed && (selects || r.Rollout.Completed > 0) {
		return r // no unfinished rollout has brought it here
	}
	if from := c.Get(s.Move.From); from != nil && from != r && (from.Rollout.Phase != v1alpha1.RolloutRolledBack || from.Rollout.Completed > 0) {
		return from
	}
	return c.Stable()
}

// byVersion takes the highest match among the revisions that have proved themselves.
// Only a constraint that nothing else meets gets one that has not.
func (c *Catalog) byVersion(s Standing, present *v1alpha1.CompositionRevision, text string) Choice {
	refuse := func(format string, args ...any) Choice {
		return Choice{Problem: fmt.Errorf("the annotation %s: %s", v1alpha1.AnnotationVersion, fmt.Sprintf(format, args...))}
	}
	constraint, err := semver.NewConstraint(text)
	if err != nil {
		return refuse(`%q is not a constraint: write one such as "~1.4" or ">=1.2 <2"`, abridge(text))
	}
	matches := slices.DeleteFunc(c.versioned(), func(r *v1alpha1.CompositionRevision) bool { return !constraint.Check(versionOf(r)) })
	if len(matches) == 0 {
		return refuse("no version meets %q; there are %s", abridge(text), c.versions())
	}
	best := matches[max(0, slices.IndexFunc(matches, func(r *v1alpha1.CompositionRevision) bool { return r == present || c.proven(r) }))]
	allowed, _ := strconv.ParseBool(s.Annotations[v1alpha1.AnnotationAllowDowngrade]) // anything else is no
	if installed := versionOf(c.Get(s.Installed)); installed != nil && best != present && versionOf(best).LessThan(installed) && !allowed {
		return refuse(`%q selects %s, which is below the installed %s: set the annotation %s to "true" to go back`,
			abridge(text), best.Spec.Version, installed.Original(), v1alpha1.AnnotationAllowDowngrade)
	}
	at := slices.Index(matches, c.Current())
	return Choice{Revision: best, Follows: at >= 0 && at <= slices.Index(matches, best)}
}

func (c *Catalog) proven(r *v1alpha1.CompositionRevision) bool {
	return r.Rollout.Phase != v1alpha1.RolloutRolledBack && r.Rollout.Completed > 0
}

// versioned returns the revisions that have a version, the highest first.
func (c *Catalog) versioned() []*v1alpha1.CompositionRevision {
	versioned := slices.DeleteFunc(slices.Clone(c.revisions), func(r *v1alpha1.CompositionRevision) bool { return versionOf(r) == nil })
	slices.SortStableFunc(versioned, func(a, b *v1alpha1.CompositionRevision) int { return versionOf(b).Compare(versionOf(a)) })
	return versioned
}

func (c *Catalog) versions() string {
	return list(c.versioned(), func(r *v1alpha1.CompositionRevision) string { return r.Spec.Version })
}

func (c *Catalog) names() string {
	return list(c.revisions, func(r *v1alpha1.CompositionRevision) string { return r.Name })
}

func list(revisions []*v1alpha1.CompositionRevision, word func(*v1alpha1.CompositionRevision) string) string {
	var words []string
	for _, r := range revisions[:min(len(revisions), listed)] {
		words = append(words, word(r))
	}
	if len(revisions) > listed {
		words = append(words, "more")
	}
	return cmp.Or(strings.Join(words, ", "), "none")
}

func abridge(text string) string { return strings.ToValidUTF8(text[:min(len(text), 253)], "") }

// MoveTo returns what a facade's Plan is to record of a choice. ready says whether the
// facade is Ready now.
func (s Standing) MoveTo(choice Choice, ready bool) v1alpha1.PlanRevision {
	if choice.Name() == s.Move.Desired {
		s.Move.Sequence = choice.Sequence
		return s.Move
	}
	move := v1alpha1.PlanRevision{Desired: choice.Name(), From: s.Installed, Sequence: choice.Sequence, WasUnready: !ready}
	if s.Installed != "" && s.Installed != s.Move.Desired {
		// What an unfinished move has broken is no excuse for the next.
		move.WasUnready = s.Move.WasUnready
	}
	return move
}
