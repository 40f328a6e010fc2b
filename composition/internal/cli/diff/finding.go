package diff

import (
	"errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
)

// finding is the diff of one facade. It holds Secret values until it is sealed.
type finding struct {
	report.Facade

	// edit is the change to the facade itself, or nil.
	edit    *change
	changes []*change
	nested  []*finding
	// claims lists the objects that the facade would newly own.
	claims []kube.Ref
	// taken holds the objects that it would take from other facades. goesWith holds, for each
	// child of a nested facade that it would delete, that facade.
	taken    map[kube.Ref]giver
	goesWith map[kube.Ref]kube.Ref
	// approval is the Composition's policy, and holdData has the deleted objects that may hold data.
	approval v1alpha1.ApprovalPolicy
	holdData map[kube.Ref]bool
	// run is nil if the facade's stages would not run.
	run *run
}

// change is a report.Change with the objects that are still to be compared.
type change struct {
	report.Change

	// after is nil for an object that is deleted or released.
	before, after map[string]any
	// opaque says that nothing tells which of before's values are a Secret's.
	opaque bool
	// giver is set for an object that is taken from another facade.
	giver giver
	// holdsData is set for a deleted object that may hold data.
	holdsData bool
	// goesWith is set for a child that is deleted because its nested facade is.
	goesWith kube.Ref
}

// recordFailure makes err the facade's failure if it is a *diag.Diagnostic. It returns any
// other error.
func (f *finding) recordFailure(err error) error {
	problem, ok := errors.AsType[*diag.Diagnostic](err)
	if !ok {
		return err
	}
	f.Failure = &report.Failure{Reason: problem.Reason, Remark: report.Remark{Message: problem.Message}}
	return nil
}

// markUnknown makes all changes of a nested facade uncertain, because its spec is not known.
func (f *finding) markUnknown() {
	for _, c := range f.changes {
		c.Uncertain = true
	}
	f.Unknown = append(f.Unknown, report.Remark{Message: "the facade itself depends on values that are still to come"})
	for _, nested := range f.nested {
		nested.markUnknown()
	}
}

// seal compares the objects, redacts the Secret values, and drops all that is not for the
// report. It returns the finding and those nested in it.
func (f *finding) seal(secrets *redact.Secrets) []*finding {
	describe := func(c *change) report.Change {
		if c.after != nil {
			c.Describe(c.before, c.after, report.Masking{Secrets: secrets, Old: c.opaque})
		}
		c.Name = secrets.Text(c.Name)
		c.Note = secrets.Text(c.Note)
		return c.Change
	}
	if f.edit != nil {
		f.Edit = new(describe(f.edit))
	}
	for _, c := range f.changes {
		f.Changes = append(f.Changes, describe(c))
	}
	for _, remarks := range [][]report.Remark{f.Unknown, f.Waits} {
		for i := range remarks {
			remarks[i].Message = secrets.Text(remarks[i].Message)
		}
	}
	for i := range f.Warnings {
		f.Warnings[i] = secrets.Text(f.Warnings[i])
	}
	for i := range f.Hooks {
		f.Hooks[i].Name = secrets.Text(f.Hooks[i].Name)
	}
	if f.Failure != nil {
		f.Failure.Message = secrets.Text(f.Failure.Message)
	}
	sealed := &finding{Facade: f.Facade, claims: f.claims, approval: f.approval, taken: map[kube.Ref]giver{}, goesWith: map[kube.Ref]kube.Ref{}, holdData: map[kube.Ref]bool{}}
	for _, c := range f.changes {
		if c.giver.facade.Name != "" {
			sealed.taken[kube.Ref(c.Ref)] = c.giver
		}
		sealed.goesWith[kube.Ref(c.Ref)] = c.goesWith
		sealed.holdData[kube.Ref(c.Ref)] = c.holdsData
	}
	all := []*finding{sealed}
	for _, nested := range f.nested {
		nested.Parent = &sealed.Ref
		all = append(all, nested.seal(secrets)...)
	}
	return all
}
