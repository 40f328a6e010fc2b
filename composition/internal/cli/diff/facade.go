package diff

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/compat"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/revision"
)

// attempts is how often a pass is run while the cluster changes under it.
const attempts = 4

// finding is the forecast for one facade. Until it is sealed, it holds Secret values.
type finding struct {
	report.Facade

	// edit is the change to the facade itself, or nil.
	edit    *change
	changes []*change
	nested  []*finding
	// claims lists the objects that the facade would newly own.
	claims []kube.Ref
	// pass is nil if the facade would not be run.
	pass *pass
}

// change is a report.Change with the objects that are still to be compared.
type change struct {
	report.Change

	before, after map[string]any
	// opaque says that nothing tells which of before's values are a Secret's.
	opaque bool
}

// subject is what every pass over one facade starts from.
type subject struct {
	*Forecast
	job

	kind     kube.Kind
	context  *kube.Object
	stored   *v1alpha1.Plan
	revision *v1alpha1.CompositionRevision
	program  *compiler.Program
	// lacks is a field of the revision that the schema no longer has, or empty.
	lacks string
	// moved says that the facade's input or revision is not the one that it has now.
	moved bool
	// secrets is shared by a facade and those nested in it.
	secrets *redact.Secrets
	// parent is the pass that renders the facade, or nil.
	parent *pass
}

// foreseeTree returns the findings for a facade and those nested in it.
func (f *Forecast) foreseeTree(ctx context.Context, j *job) ([]*finding, error) {
	secrets := f.fileSecrets()
	if err := f.learnFromAbove(ctx, j, secrets); err != nil {
		return nil, err
	}
	top, err := f.foresee(ctx, *j, nil, secrets)
	if err != nil {
		return nil, err
	}
	return top.seal(secrets), context.Cause(ctx)
}

// foresee decides, as the controller does, whether and on which revision a facade runs.
func (f *Forecast) foresee(ctx context.Context, j job, parent *pass, secrets *redact.Secrets) (*finding, error) {
	ref := j.facade.Ref()
	found := &finding{Facade: report.Facade{Ref: report.Ref(ref), New: j.live == nil}}
	if e := f.edits[ref]; e != nil && e.before != nil && e.differs() {
		found.edit = &change{Change: report.Change{Ref: found.Ref, Action: report.Update}, before: e.before.Object, after: e.after.Object}
	}
	s := &subject{Forecast: f, job: j, parent: parent, secrets: secrets}
	catalog, err := s.read(ctx)
	if err != nil {
		return found.failing(err)
	}
	found.Traits = s.traits()
	standing := revision.StandingOf(s.facade, s.stored)
	choice := catalog.Choose(standing)
	found.Revision = choice.Name()
	// A facade that keeps its revision still gets new policies, defaults and input.
	reached := j.touched || j.composition.governed || f.definitions[ref.GroupKind()] != nil
	if found.Held = s.hold(choice); found.Held == report.Paused || found.Held == report.Deleting || found.Held != "" && !reached {
		return found, nil
	}
	if choice.Revision == nil && choice.Problem == nil {
		return found.failing(&objection{v1alpha1.ReasonCompositionUnavailable, fmt.Errorf("the Composition %s has no valid revision", j.composition.Name)})
	}
	if s.revision = choice.Revision; s.revision != nil {
		s.moved = j.touched || choice.Name() != standing.Move.Desired
		if s.program, err = f.programOf(ctx, j.composition, s.revision, s.kind); err == nil {
			s.lacks, err = f.lacks(ctx, j.composition, s.revision, s.kind)
		}
		if err == nil {
			err = s.run(ctx, found)
		}
		if err != nil {
			return found.failing(err)
		}
	}
	if choice.Problem != nil && found.Failure == nil {
		found.Failure = s.failure(&diag.Diagnostic{Reason: v1alpha1.ReasonRevisionUnavailable, Message: choice.Problem.Error()})
	}
	return found, nil
}

// failing makes an objection the facade's failure. Any other error ends the command.
func (found *finding) failing(err error) (*finding, error) {
	if refusal, ok := errors.AsType[*objection](err); ok {
		found.Failure = &report.Failure{Reason: refusal.reason, Remark: report.Remark{Message: refusal.Error()}}
		return found, nil
	}
	return nil, err
}

// read gets the facade's Plan and Context, and gives it the defaults of a new schema.
func (s *subject) read(ctx context.Context) (*revision.Catalog, error) {
	crd, err := s.crd(ctx, s.composition.crd)
	if err != nil {
		return nil, err
	}
	ref := s.facade.Ref()
	if s.kind, err = pick(crdschema.KindsOf(crd), ref.GroupKind().WithVersion("")); err != nil {
		return nil, &objection{v1alpha1.ReasonMissingFacadeCRD, err}
	}
	if d := s.definitions[ref.GroupKind()]; d != nil {
		s.facade, _ = admit(d, s.facade, s.kind.Version) // the schema's edit has been judged
	}
	if s.stored, err = s.planOf(ctx, ref, s.kind.Resource); err != nil {
		return nil, err
	}
	if e := s.edits[kube.Contexts.Ref(ref.Namespace, pipeline.ContextName)]; e != nil {
		s.context = e.after
	} else if ref.Namespace != "" {
		if s.context, err = s.listed(ctx, kube.Contexts, ref.Namespace, pipeline.ContextName, ""); err != nil {
			return nil, fmt.Errorf("reading the Context of the namespace %s: %w", ref.Namespace, err)
		}
	}
	return s.catalog(ctx, s.composition)
}

func (s *subject) traits() map[string]any {
	traits := map[string]any{"name": s.facade.GetName(), "namespace": s.facade.GetNamespace(), "uid": string(s.facade.GetUID()), "spec": s.facade.Object["spec"]}
	if metadata, ok := s.facade.Object["metadata"].(map[string]any); ok {
		traits["labels"] = metadata["labels"]
	}
	if s.context != nil {
		traits["context"] = s.context.Object["spec"]
	}
	if s.stored != nil {
		traits["plan"] = string(s.stored.UID)
	}
	return traits
}

// planOf returns nil if the facade has none.
func (f *Forecast) planOf(ctx context.Context, facade kube.Ref, resource string) (*v1alpha1.Plan, error) {
	return plan.Find(resource, facade, func(namespace, name string) (*v1alpha1.Plan, error) {
		object, err := f.listed(ctx, plan.Kind, namespace, name, "")
		if err != nil {
			return nil, fmt.Errorf("reading the Plan of %s: %w", facade, err)
		} else if object == nil {
			return nil, nil
		}
		return decode[v1alpha1.Plan](object)
	})
}

func (s *subject) hold(choice revision.Choice) report.Hold {
	switch c := s.composition; {
	case s.facade.Deleting():
		return report.Deleting
	case pipeline.PauseOf(s.facade) != "", c.Spec.Paused:
		return report.Paused
	case !c.edited, choice.Revision == c.next:
		return ""
	case strings.TrimSpace(s.facade.Annotation(v1alpha1.AnnotationRevision)) != "":
		return report.Pinned
	case strings.TrimSpace(s.facade.Annotation(v1alpha1.AnnotationVersion)) != "":
		return report.Constrained
	}
	return ""
}

// run makes the pass. It starts again where the controller would: when a CRD of a
// stage is needed to place that stage's objects, and after a stale read.
func (s *subject) run(ctx context.Context, found *finding) error {
	pending := maps.Clone(s.definitions)
	if s.parent != nil {
		pending = maps.Clone(s.parent.pending)
	}
	for stale := 0; ; {
		known := len(pending)
		p := s.newPass(pending)
		p.direct = stale > 0
		if err := p.run(ctx); err != nil {
			return err
		}
		halt := p.outcome.Blocker()
		switch {
		case halt != nil && halt.Requeue.Soon && stale < attempts:
			stale++
		case halt != nil && halt.Requeue.Soon:
			return fmt.Errorf("%s keeps changing, so try again later: %s", found.Ref, s.secrets.Text(halt.Error()))
		case halt == nil || len(pending) == known:
			return p.conclude(ctx, found)
		}
	}
}

// open returns the Plan as the controller's pass would start with it.
func (p *pass) open(ctx context.Context) (err error) {
	ref := p.facade.Ref()
	reference := v1alpha1.FacadeReference{ObjectReference: plan.Reference(ref, p.kind.Version), Resource: p.kind.Resource, UID: p.facade.GetUID()}
	names, held := plan.Names(p.kind.Resource, ref), slices.Contains(p.facade.GetFinalizers(), v1alpha1.Finalizer) && p.live != nil
	draft := plan.New(names[0], reference)
	switch {
	case p.stored != nil:
		draft = plan.Resume(p.stored, reference, held)
	case held:
		if draft, err = apply.Rebuild(ctx, p.client, reference, names, apply.FromBackup(p.live)); err != nil {
			return err
		}
	}
	draft.SetDeletionConfig(plan.DeletionConfigOf(p.composition.Name, p.composition.Spec.Operation, ref.Namespace))
	p.set = apply.Set{Client: p.client, Cache: p, Inventory: draft, Operation: p.composition.Spec.Operation, OwnerReferences: p.revision.Spec.OwnerReferences}.DryRun()
	return compat.TakeOver(ctx, p.set, p.stored, held)
}

func (s *subject) failure(halt *diag.Diagnostic) *report.Failure {
	failure := &report.Failure{Reason: halt.Reason, Remark: report.Remark{Stage: halt.Stage, Message: halt.Message}}
	if s.stored != nil {
		now := meta.FindStatusCondition(s.stored.Status.Conditions, v1alpha1.ConditionError)
		failure.Already = now != nil && now.Reason == halt.Reason && strings.Contains(now.Message, halt.Message)
	}
	return failure
}

// seal compares the objects, hides the Secret values, and lets go of all else. It
// returns the finding and those nested in it.
func (found *finding) seal(secrets *redact.Secrets) []*finding {
	describe := func(c *change) report.Change {
		if c.after != nil {
			c.Describe(c.before, c.after, report.Masking{Secrets: secrets, Old: c.opaque})
		}
		c.Name, c.Note = secrets.Text(c.Name), secrets.Text(c.Note)
		return c.Change
	}
	if found.edit != nil {
		found.Edit = new(describe(found.edit))
	}
	for _, c := range found.changes {
		found.Changes = append(found.Changes, describe(c))
	}
	for _, remarks := range [][]report.Remark{found.Unknown, found.Waits} {
		for i := range remarks {
			remarks[i].Message = secrets.Text(remarks[i].Message)
		}
	}
	if found.Failure != nil {
		found.Failure.Message = secrets.Text(found.Failure.Message)
	}
	all := []*finding{found}
	for _, nested := range found.nested {
		nested.Parent = &found.Ref
		all = append(all, nested.seal(secrets)...)
	}
	found.edit, found.changes, found.nested, found.pass = nil, nil, nil, nil
	return all
}
