package diff

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/revision"
)

// facadeInput is what every run of one facade starts from.
type facadeInput struct {
	job job
	// facade is the job's, with the defaults of an edited schema.
	facade  *kube.Object
	kind    kube.Kind
	context *kube.Object
	stored  *v1alpha1.Plan

	compiled *compiled
	// moved says that the facade's input or revision is not the one that it has now.
	moved bool
	// secrets is shared by a facade and those nested in it.
	secrets *redact.Secrets
	// parent is the run that renders the facade, or nil.
	parent *run
}

// diffTree returns the findings for a facade and those nested in it.
func (d *Differ) diffTree(ctx context.Context, j *job) ([]*finding, error) {
	secrets := d.fileSecrets()
	if err := d.learnFromParents(ctx, j, secrets); err != nil {
		return nil, err
	}
	top, err := d.diffFacade(ctx, *j, nil, secrets)
	if err != nil {
		return nil, err
	}
	return top.seal(secrets), context.Cause(ctx)
}

// diffFacade returns the finding for one facade. An error ends the command.
func (d *Differ) diffFacade(ctx context.Context, j job, parent *run, secrets *redact.Secrets) (*finding, error) {
	ref := j.facade.Ref()
	found := &finding{Facade: report.Facade{Ref: report.Ref(ref), New: j.live == nil}}
	if e, ok := d.edits[ref]; ok && e.before != nil && e.differs() {
		found.edit = &change{Change: report.Change{Ref: found.Ref, Action: report.Update}, before: e.before.Object, after: e.after.Object}
	}
	input := &facadeInput{job: j, facade: j.facade, parent: parent, secrets: secrets}
	err := d.readInput(ctx, input)
	if err == nil {
		found.Traits = input.traits()
		err = d.runIfDue(ctx, input, found)
	}
	return found, found.recordFailure(err)
}

// readInput reads the facade's kind, Plan and Context.
func (d *Differ) readInput(ctx context.Context, input *facadeInput) error {
	crd, err := d.facadeCRD(ctx, input.job.composition.crd)
	if err != nil {
		return err
	}
	ref := input.facade.Ref()
	input.kind, err = kube.FindServed(crdschema.KindsOf(crd), ref.GroupKind().WithVersion(""))
	if err != nil {
		return diag.Terminal(diag.UnknownKind, v1alpha1.ReasonMissingFacadeCRD, err)
	}
	if edited, ok := d.crds[ref.GroupKind()]; ok {
		// Whether the facade fits the edited schema has been judged with the edit.
		input.facade, _ = edited.Admit(input.facade, input.kind.Version)
	}
	input.stored, err = d.planOf(ctx, ref, input.kind.Resource)
	if err != nil {
		return err
	}
	if e, ok := d.edits[kube.Contexts.Ref(ref.Namespace, pipeline.ContextName)]; ok {
		input.context = e.after
	} else if ref.Namespace != "" {
		input.context, err = d.cluster.GetListed(ctx, kube.Contexts, ref.Namespace, pipeline.ContextName, "")
		if err != nil {
			return fmt.Errorf("reading the Context of the namespace %s: %w", ref.Namespace, err)
		}
	}
	return nil
}

// planOf returns nil if the facade has no Plan.
func (d *Differ) planOf(ctx context.Context, facade kube.Ref, resource string) (*v1alpha1.Plan, error) {
	return plan.Find(resource, facade, func(namespace, name string) (*v1alpha1.Plan, error) {
		object, err := d.cluster.GetListed(ctx, plan.Kind, namespace, name, "")
		if err != nil {
			return nil, fmt.Errorf("reading the Plan of %s: %w", facade, err)
		}
		if object == nil {
			return nil, nil
		}
		return decode[v1alpha1.Plan](object)
	})
}

// runIfDue chooses the facade's revision, and runs it unless something holds the facade.
func (d *Differ) runIfDue(ctx context.Context, input *facadeInput, found *finding) error {
	c := input.job.composition
	catalog, err := d.catalog(ctx, c)
	if err != nil {
		return err
	}
	standing := revision.StandingOf(input.facade, input.stored)
	choice := catalog.Choose(standing)
	found.Revision = choice.Name()

	problem := pipeline.CheckStart(input.facade, c.Name, c.Spec.Operation, choice)
	switch {
	case input.facade.Deleting():
		found.Held = report.Deleting
		return nil
	case family.HandsOver(input.facade):
		found.Held = report.HandingOver
		return nil
	case problem != nil && problem.Code == diag.Paused:
		found.Held = report.Paused
		return nil
	case c.edited && choice.Revision != c.next:
		found.Held = holdOf(input.facade)
	}
	// A facade that keeps its revision still gets new policies, defaults and input.
	affected := input.job.touched || c.policyChanged || d.crds[input.kind.GroupKind()] != nil
	if found.Held != "" && !affected {
		return nil
	}
	if problem != nil {
		found.Failure = input.failure(problem)
		return nil
	}

	input.moved = input.job.touched || choice.Name() != standing.Move.Desired
	input.compiled, err = d.compileRevision(ctx, c, choice.Revision, input.kind)
	if err != nil {
		return err
	}
	input.facade, err = input.compiled.view.Facade(input.facade)
	if err != nil {
		return diag.Terminal(diag.InvalidObject, v1alpha1.ReasonConversionFailed, err)
	}
	r, err := d.runToEnd(ctx, input)
	if err != nil {
		return err
	}
	if err := r.conclude(ctx, found); err != nil {
		return err
	}
	if choice.Problem != nil && found.Failure == nil {
		found.Failure = input.failure(diag.Terminal(diag.RevisionUnavailable, v1alpha1.ReasonRevisionUnavailable, choice.Problem))
	}
	return nil
}

// holdOf says which annotation keeps a facade from the newest revision, if one does.
func holdOf(facade *kube.Object) report.Hold {
	switch {
	case strings.TrimSpace(facade.Annotation(v1alpha1.AnnotationRevision)) != "":
		return report.Pinned
	case strings.TrimSpace(facade.Annotation(v1alpha1.AnnotationVersion)) != "":
		return report.Constrained
	}
	return ""
}

// traits returns the values that are specific to the facade. The report groups facades whose
// changes differ only in these.
func (in *facadeInput) traits() map[string]any {
	traits := map[string]any{"name": in.facade.GetName(), "namespace": in.facade.GetNamespace(), "uid": string(in.facade.GetUID()), "spec": in.facade.Object["spec"]}
	if metadata, ok := in.facade.Object["metadata"].(map[string]any); ok {
		traits["labels"] = metadata["labels"]
	}
	if in.context != nil {
		traits["context"] = in.context.Object["spec"]
	}
	if in.stored != nil {
		traits["plan"] = string(in.stored.UID)
	}
	return traits
}

// failure reports a problem, and whether the facade has it already. A condition holds only
// a reason and a text, so those are what is compared.
func (in *facadeInput) failure(problem *diag.Diagnostic) *report.Failure {
	failure := &report.Failure{Reason: problem.Reason, Remark: report.Remark{Stage: problem.Stage, Message: problem.Message}}
	if in.stored != nil {
		now := meta.FindStatusCondition(in.stored.Status.Conditions, v1alpha1.ConditionError)
		failure.Already = now != nil && now.Reason == problem.Reason && strings.Contains(now.Message, problem.Message)
	}
	return failure
}
