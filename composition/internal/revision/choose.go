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

// maxListed is how many versions or revisions a message names.
const maxListed = 12

// Standing is what decides a facade's revision: its annotations, the revision that it is
// moving to, and the one that it has installed.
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
	// Sequence identifies the rollout that admitted the facade to the revision, or is 0.
	Sequence int64
	// Follows says that the facade takes the current revision once the rollout admits it.
	Follows bool
	// Problem says why the facade's annotations cannot be met.
	Problem error
	// Stranded says that the problem keeps the facade on a revision which has been
	// withdrawn, since the way back is a downgrade.
	Stranded bool

	// inUnfinishedRollout says that the facade's last move is part of a rollout that has not
	// completed.
	inUnfinishedRollout bool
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
	name := strings.TrimSpace(s.Annotations[v1alpha1.AnnotationRevision])
	constraint := strings.TrimSpace(s.Annotations[v1alpha1.AnnotationVersion])
	switch {
	case name != "":
		choice.Revision = c.Get(name)
		if choice.Revision == nil {
			choice.Problem = fmt.Errorf("the annotation %s: there is no revision %q; there are %s", v1alpha1.AnnotationRevision, abridge(name), c.names())
		}
	case constraint != "":
		choice = c.byVersion(s, present, constraint)
	default:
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
	r := c.Get(s.Move.Desired)
	if r != nil {
		choice.inUnfinishedRollout = r.Rollout.Completed == 0 || s.Move.Sequence > r.Rollout.Completed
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
	from := c.Get(s.Move.From)
	if from != nil && from != r && from.Rollout.Completed > 0 {
		return from
	}
	matches, _ := c.matching(s.Annotations[v1alpha1.AnnotationVersion]) // a missing or invalid constraint matches nothing
	// If no match has completed a rollout, prefer the revision that the facade came from, on
	// which it was healthy.
	return cmp.Or(first(matches, c.proven), first(matches, func(match *v1alpha1.CompositionRevision) bool {
		return match == from && from.Rollout.Phase != v1alpha1.RolloutRolledBack
	}), c.Stable())
}

// matching returns the revisions that meet a constraint, the highest first.
func (c *Catalog) matching(text string) ([]*v1alpha1.CompositionRevision, error) {
	constraint, err := ParseConstraint(text)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(c.versioned(), func(r *v1alpha1.CompositionRevision) bool { return !constraint.Check(versionOf(r)) }), nil
}

// ParseConstraint reads the value of a facade's version annotation.
func ParseConstraint(text string) (*semver.Constraints, error) {
	constraint, err := semver.NewConstraint(strings.TrimSpace(text))
	if err != nil {
		return nil, fmt.Errorf(`the annotation %s: %q is not a constraint: write one such as "~1.4" or ">=1.2 <2"`, v1alpha1.AnnotationVersion, abridge(text))
	}
	return constraint, nil
}

func first(revisions []*v1alpha1.CompositionRevision, wanted func(*v1alpha1.CompositionRevision) bool) *v1alpha1.CompositionRevision {
	i := slices.IndexFunc(revisions, wanted)
	if i >= 0 {
		return revisions[i]
	}
	return nil
}

// byVersion chooses by a version constraint. It takes the highest match that has completed
// a rollout or that the facade is already on. If there is none, it takes the highest
// match.
func (c *Catalog) byVersion(s Standing, present *v1alpha1.CompositionRevision, text string) Choice {
	refuse := func(format string, args ...any) Choice {
		return Choice{Problem: fmt.Errorf("the annotation %s: %s", v1alpha1.AnnotationVersion, fmt.Sprintf(format, args...))}
	}
	matches, err := c.matching(text)
	if err != nil {
		return Choice{Problem: err}
	}
	if len(matches) == 0 {
		return refuse("no version meets %q; there are %s", abridge(text), c.versions())
	}
	best := cmp.Or(first(matches, func(r *v1alpha1.CompositionRevision) bool { return r == present || c.proven(r) }), matches[0])
	allowed, _ := strconv.ParseBool(s.Annotations[v1alpha1.AnnotationAllowDowngrade]) // anything else is no
	proven := first(matches, c.proven)
	leaves := best == present && proven != nil && c.abandoned(present) && (allowed || !c.overtaken(present))
	if leaves {
		best = proven
	}
	at := slices.Index(matches, c.Current())
	choice := Choice{Revision: best, Follows: at >= 0 && at <= slices.Index(matches, best)}
	if leaves && choice.Follows {
		choice.Revision, best = present, c.Current() // it stays until the rollout admits it
	}
	installed := versionOf(c.Get(s.Installed))
	if installed != nil && best != present && versionOf(best).LessThan(installed) && !allowed {
		choice = refuse(`%q selects %s, which is below the installed %s: set the annotation %s to "true" to go back`,
			abridge(text), best.Spec.Version, installed.Original(), v1alpha1.AnnotationAllowDowngrade)
		choice.Stranded = leaves
	}
	return choice
}

// abandoned says whether a revision was superseded before it had ever completed a rollout.
// It does not test for the phase Superseded, which is set only after the first step of the
// next rollout.
func (c *Catalog) abandoned(r *v1alpha1.CompositionRevision) bool {
	return r != c.Current() && r.Rollout.Phase != v1alpha1.RolloutRolledBack && r.Rollout.Completed == 0
}

// overtaken says whether the Composition has gone on to a higher version, not back.
func (c *Catalog) overtaken(r *v1alpha1.CompositionRevision) bool {
	current := versionOf(c.Current())
	return current != nil && current.GreaterThan(versionOf(r))
}

// proven says whether a revision has completed a rollout, and is not rolled back now.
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
	for _, r := range revisions[:min(len(revisions), maxListed)] {
		words = append(words, word(r))
	}
	if len(revisions) > maxListed {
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
	// Decide WasUnready so that damage from an unfinished move or rollout does not excuse a
	// failure on the next revision.
	returned := s.Move.From == s.Move.Desired
	switch {
	case s.Installed == "":
	case s.Installed != s.Move.Desired:
		move.WasUnready = s.Move.WasUnready
	case returned && (choice.inUnfinishedRollout || s.Move.Sequence == 0):
		// The facade had returned to a revision that was installed all along, so Installed does
		// not show that it recovered.
		move.WasUnready = !ready && s.Move.WasUnready
	case choice.inUnfinishedRollout:
		move.WasUnready = false // it has been Ready on that revision
	}
	return move
}

// AfterFailedDeletion returns the revision whose onDelete stages a facade is to try, once those of
// its desired revision have failed. It returns nil if there is no other.
func (c *Catalog) AfterFailedDeletion(s Standing) *v1alpha1.CompositionRevision {
	choice := c.Choose(s)
	next := choice.Revision
	if choice.Follows && c.Current().Rollout.Phase != v1alpha1.RolloutRolledBack {
		next = c.Current()
	}
	isPinned := strings.TrimSpace(s.Annotations[v1alpha1.AnnotationRevision]) != ""
	desired := c.Get(s.Move.Desired)
	if next == nil || next == desired || !isPinned && (desired == nil || next.Rollout.Sequence < desired.Rollout.Sequence) {
		return nil
	}
	return next
}
