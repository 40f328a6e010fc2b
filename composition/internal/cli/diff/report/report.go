// Package report describes what a change would do to a fleet: it compares objects,
// groups facades, and prints the result. It makes no request.
//
// Its invariants:
//   - A Report holds no Secret's value, so no format can show one.
//   - Every format names each object that would or may be deleted or replaced.
//   - The same findings give the same text, in whatever order they were made.
package report

import (
	"cmp"
	"slices"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Report is what a set of files would change. Its JSON form is a promise to scripts.
type Report struct {
	Summary string `json:"summary"`
	// Refusals lists the objects of the files that would not take effect.
	Refusals []Refusal `json:"refusals"`
	// Facades is sorted by kind, namespace and name.
	Facades []*Facade `json:"facades"`
	// Groups holds the facades that have something to show, the gravest first.
	Groups []Group `json:"groups"`
}

// Ref names an object.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string { return kube.Ref(r).String() }

// Refusal is an edit that the API server or the controller would refuse.
type Refusal struct {
	Ref

	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Hold is why a facade would not move.
type Hold string

// The holds.
const (
	Paused      Hold = "Paused"
	Pinned      Hold = "Pinned"
	Constrained Hold = "VersionConstraint"
	Deleting    Hold = "Deleting"
	HandingOver Hold = "HandingOver"
)

// Facade is what would change for one facade.
type Facade struct {
	Ref

	New bool `json:"new,omitempty"`
	// Parent is the facade that renders this one.
	Parent *Ref `json:"parent,omitempty"`
	Held   Hold `json:"held,omitempty"`
	// Revision is the one that it would run.
	Revision string `json:"revision,omitempty"`
	// Edit is what the files change in the facade itself.
	Edit    *Change  `json:"edit,omitempty"`
	Changes []Change `json:"changes,omitempty"`
	// Hooks lists the hooks of charts that would run, in order.
	Hooks []Hook `json:"hooks,omitempty"`
	// Warnings tell of differences from a manifest that would not be applied.
	Warnings []string `json:"warnings,omitempty"`
	// Unknown lists the stages whose render cannot be known yet.
	Unknown []Remark `json:"unknown,omitempty"`
	// Waits lists what would hold the changes up.
	Waits   []Remark `json:"waits,omitempty"`
	Failure *Failure `json:"failure,omitempty"`

	// Traits holds what is the facade's own, such as its name and spec, for grouping.
	Traits map[string]any `json:"-"`
}

// Hook is a chart's hook that would run.
type Hook struct {
	Ref

	Stage string `json:"stage"`
	Event string `json:"event"`
}

// Remark is something to know about a stage, or with no stage about the facade.
type Remark struct {
	Stage   string `json:"stage,omitempty"`
	Message string `json:"message"`
}

// Failure is where a facade's reconcile would stop.
type Failure struct {
	Remark

	// Reason is that of the facade's Ready condition.
	Reason string `json:"reason"`
	// Already says that the facade fails in the same way now.
	Already bool `json:"already,omitempty"`
}

// Action is what would be done to an object.
type Action string

// The actions.
const (
	Delete  Action = "delete"
	Replace Action = "replace"
	Release Action = "release"
	Adopt   Action = "adopt"
	Move    Action = "move"
	Create  Action = "create"
	Update  Action = "update"
)

// Destructive says whether the action loses an object.
func (a Action) Destructive() bool { return a == Delete || a == Replace }

// Change is what would happen to one object.
type Change struct {
	Ref

	Stage  string `json:"stage,omitempty"`
	Action Action `json:"action"`
	// From is the facade that has the object now, for a move.
	From *Ref `json:"from,omitempty"`
	// Uncertain says that it depends on something that cannot be known yet.
	Uncertain bool   `json:"uncertain,omitempty"`
	Note      string `json:"note,omitempty"`
	// Fields lists the paths that change in an object that exists.
	Fields []string `json:"fields,omitempty"`
	// Diff is a unified diff of the object's YAML, without the header.
	Diff string `json:"diff,omitempty"`

	// essence is the changed values without their surroundings, for grouping.
	essence string
}

// Group is facades with the same change. The first stands for all.
type Group struct {
	Summary string `json:"summary"`
	Facades []Ref  `json:"facades"`

	members []*Facade
}

// New sorts, groups and sums up the findings.
func New(facades []*Facade, refusals []Refusal) *Report {
	r := &Report{Facades: append([]*Facade{}, facades...), Refusals: append([]Refusal{}, refusals...)}
	slices.SortFunc(r.Facades, func(a, b *Facade) int { return Order(a.Ref, b.Ref) })
	slices.SortStableFunc(r.Refusals, func(a, b Refusal) int { return Order(a.Ref, b.Ref) })
	r.Groups = group(r.Facades)
	r.Summary = r.summary()
	return r
}

// Order compares names by kind, namespace and name.
func Order(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Failed says whether an edit would be refused, or make a facade fail.
func (r *Report) Failed() bool {
	return len(r.Refusals) > 0 || slices.ContainsFunc(r.Facades, (*Facade).FailsNewly)
}

// FailsNewly says whether the facade would fail in a way that it does not now.
func (f *Facade) FailsNewly() bool { return f.Failure != nil && !f.Failure.Already }

// Differs says whether anything would or may change.
func (r *Report) Differs() bool { return slices.ContainsFunc(r.Facades, (*Facade).Differs) }

// Differs says whether the facade or one of its children would or may change.
func (f *Facade) Differs() bool {
	return f.New || f.Edit != nil || len(f.Changes) > 0 || len(f.Hooks) > 0 || len(f.Unknown) > 0
}

// Destructive returns the deletes and replacements.
func (f *Facade) Destructive() []Change {
	return slices.DeleteFunc(slices.Clone(f.Changes), func(c Change) bool { return !c.Action.Destructive() })
}
