package fault

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
)

// The model of which revision a facade is to run. Like that of the stages, it has
// none of Segue's code.

// revision is one version of a CompositionRevision.
type revision struct {
	v1alpha1.RolloutState

	name string
}

// catalog is the revisions of one kind of facade, at one moment.
type catalog struct {
	// revisions has the current one first.
	revisions []revision
	// gated says that the Composition has a rollout.
	gated bool
	// removed holds those that a cache may still show, by name.
	removed map[string]revision
	// composition is the UID of the Composition.
	composition string
}

func (o *object) asRevision() revision {
	return revision{decode[v1alpha1.RolloutState](o, "rollout"), o.key.name}
}

func (w *world) catalogIn(now state, kind resource) catalog {
	c := catalog{gated: w.script.rollout != nil}
	for _, o := range now.of(revisions) {
		if o.facadeKind() == kind {
			c.revisions = append(c.revisions, o.asRevision())
		}
	}
	slices.SortStableFunc(c.revisions, func(a, b revision) int { return cmp.Compare(b.Sequence, a.Sequence) })
	if composition := now.composition(kind); composition != nil {
		c.composition = composition.uid()
	}
	return c
}

// get returns the zero revision if there is none of the name.
func (c catalog) get(name string) revision {
	if i := slices.IndexFunc(c.revisions, func(r revision) bool { return r.name == name }); i >= 0 {
		return c.revisions[i]
	}
	return c.removed[name]
}

func (c catalog) current() revision {
	if len(c.revisions) == 0 {
		return revision{}
	}
	return c.revisions[0]
}

// stable names the last revision to have completed its rollout.
func (c catalog) stable() string {
	if !c.gated || len(c.revisions) == 0 {
		return c.current().name
	}
	return slices.MaxFunc(c.revisions, func(a, b revision) int { return cmp.Compare(a.Completed, b.Completed) }).name
}

// present names the revision that a facade is on, or that a rollback returns it to.
func (c catalog) present(move v1alpha1.PlanRevision, pinned bool) string {
	if on := c.get(move.Desired); on.Phase != v1alpha1.RolloutRolledBack {
		return on.name
	}
	return c.wayBack(move, pinned)
}

// wayBack names where a rollback of its revision takes a facade. It stays if no
// unfinished rollout has brought it there, and it is pinned or the revision has once completed.
func (c catalog) wayBack(move v1alpha1.PlanRevision, pinned bool) string {
	switch on, from := c.get(move.Desired), c.get(move.From); {
	case move.Sequence <= on.Completed && (pinned || on.Completed > 0):
		return on.name
	case move.From == move.Desired, from.Completed == 0:
		return c.stable()
	}
	return move.From
}

// due names the revision that a facade is to run, or is "".
func (c catalog) due(facade *object, move v1alpha1.PlanRevision) string {
	switch current := c.current(); {
	case facade.pin() != "":
		return cmp.Or(c.get(facade.pin()).name, c.present(move, true))
	case !c.gated, current.Phase == v1alpha1.RolloutComplete, current.letsMove(facade.key.name):
		return current.name
	}
	return cmp.Or(c.present(move, false), c.stable())
}

func (r revision) admits(facade string) bool {
	return slices.ContainsFunc(r.Admitted, func(a v1alpha1.Admission) bool { return a.Name == facade })
}

// letsMove says whether a facade may act on an admission. It may not during a pause, and
// during a halt only if it is one of the failures.
func (r revision) letsMove(facade string) bool {
	return r.admits(facade) && r.Phase != v1alpha1.RolloutPaused && (r.Phase != v1alpha1.RolloutHalted || r.blames(facade))
}

func (r revision) blames(facade string) bool {
	return slices.ContainsFunc(r.Failures, func(f v1alpha1.FacadeFailure) bool { return f.Name == facade })
}

// pin names the revision that a facade asks for, or is "".
func (o *object) pin() string { return o.GetAnnotations()[v1alpha1.AnnotationRevision] }

// move returns the revision that a Plan records, or the zero one.
func (o *object) move() v1alpha1.PlanRevision {
	if o == nil {
		return v1alpha1.PlanRevision{}
	}
	return decode[v1alpha1.PlanRevision](o, "revision")
}

// progress is what a facade's own status tells of its revisions.
type progress struct {
	Desired   string `json:"desiredRevision"`
	Installed string `json:"installedRevision"`
	Rollout   struct {
		Sequence int64  `json:"sequence"`
		From     string `json:"from"`
	} `json:"rollout"`
}

func (o *object) progress() progress { return decode[progress](o, "status", "composition") }

// move is what a lost Plan is given.
func (p progress) move() v1alpha1.PlanRevision {
	return v1alpha1.PlanRevision{Desired: p.Desired, From: cmp.Or(p.Rollout.From, p.Installed), Sequence: p.Rollout.Sequence}
}

// stagesText identifies the content of a Composition or a revision.
func (o *object) stagesText() string {
	field, _, _ := unstructured.NestedFieldNoCopy(o.Object, "spec", "expanders")
	expanders, _ := field.([]any) // the CRDs require it
	return textOf(expanders)
}

func textOf(expanders []any) string {
	var text strings.Builder
	for _, item := range expanders {
		expander, _ := item.(map[string]any) // likewise
		for _, field := range []string{"name", "template", "dependsOn", "gate"} {
			text.Write(encode(expander[field]))
		}
	}
	return text.String()
}
