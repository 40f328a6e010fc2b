package facade

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/target/live"
)

// stageRunner takes a facade through the stages of its revision.
type stageRunner struct {
	inventories        inventoryOpener
	plans              planStore
	children           childSets
	approvals          approvals
	nested             nestedFacades
	relatives          relatives
	protector          protector
	enqueueComposition func(name string)
	renders            *render.Cache
	predictions        *pipeline.Predictions
}

// reconcile opens the inventory, chooses the revision, runs it, and stores the Plan.
func (r stageRunner) reconcile(ctx context.Context, s *Scope) (requeue.Requeue, error) {
	defer r.relatives.noteIfBrokenOff(s)
	if wait := awaitCaches(ctx, s); wait > 0 {
		// The label that protects the facade must not wait.
		if err := r.protector.sync(ctx, s); err != nil {
			return s.stop(v1alpha1.ReasonApplyFailed, err)
		}
		return requeue.After(wait, requeue.CacheNotSynced), nil
	}
	proceed, err := r.inventories.openForStages(ctx, s)
	if err != nil {
		return s.stop(v1alpha1.ReasonApplyFailed, err)
	} else if !proceed {
		return requeue.Requeue{}, nil
	}
	if err := r.protector.sync(ctx, s); err != nil {
		return s.stop(v1alpha1.ReasonApplyFailed, err)
	}
	s.family = r.relatives.of(s)
	standing := revision.StandingOf(s.Facade, s.Plan)
	choice := s.Served.Catalog.Choose(standing)
	s.inventory.Revision = standing.Move

	var o outcome
	compiled := s.Served.Programs[choice.Name()]
	problem, note := r.checkHandOver(ctx, s)
	problem = cmp.Or(problem, pipeline.CheckStart(s.Facade, s.Served.Composition, s.Served.Operation, choice))
	switch {
	case problem != nil:
		o = stopped(problem)
	case compiled == nil:
		r.enqueueComposition(s.Served.Composition) // which compiles the revision
		return requeue.Soon(requeue.RevisionPending), nil
	case compiled.MissingField != "" && s.Served.Generation == 0:
		// The revision for the new schema has yet to reach this shard.
		return requeue.Soon(requeue.RevisionPending), nil
	case compiled.Program == nil:
		o = stopped(pipeline.UnusableRevision(choice.Name(), compiled.Error, compiled.Retry))
	default:
		o = r.run(ctx, s, standing, choice, compiled)
	}
	if note != "" {
		o.result.Notes = append(o.result.Notes, note)
	}
	return r.finish(ctx, s, o)
}

// awaitCaches says how long a facade that is at rest waits for the first lists of its children's
// kinds. Without that, a start would render every facade once more for each kind, only to find
// the next one not listed yet.
func awaitCaches(ctx context.Context, s *Scope) time.Duration {
	atRest := s.Plan != nil && plan.Describes(s.Plan, s.Facade) && s.Plan.DeletionTimestamp == nil &&
		meta.IsStatusConditionTrue(s.Plan.Status.Conditions, v1alpha1.ConditionReady) &&
		s.Plan.Status.InstalledRevision == s.Served.Catalog.Choose(revision.StandingOf(s.Facade, s.Plan)).Name()
	if !atRest {
		return 0
	}
	var gvks []schema.GroupVersionKind
	var kinds []kube.Kind
	for _, stage := range s.Plan.Inventory.Stages {
		for _, entry := range stage.Objects {
			gvk := schema.GroupVersionKind{Group: entry.Group, Version: entry.Version, Kind: entry.Kind}
			if slices.Contains(gvks, gvk) {
				continue
			}
			gvks = append(gvks, gvk)
			if kind, err := s.Request.Reader.Kind(ctx, gvk); err == nil { // the stage reports an error
				kinds = append(kinds, kind)
			}
		}
	}
	return s.Request.Reader.AwaitsChildren(kinds)
}

// checkHandOver returns the problem by which a hand-over keeps the stages from running, or else
// perhaps a note. A giver only keeps track of what has moved.
func (r stageRunner) checkHandOver(ctx context.Context, s *Scope) (problem *diag.Diagnostic, note string) {
	if !family.HandsOver(s.Facade) {
		return s.family.CheckTakeFrom(ctx)
	}
	problem = cmp.Or(r.relabel(ctx, s), s.family.RecordHandOver(ctx))
	if problem != nil {
		return problem, ""
	}
	problem = s.family.AwaitTaker(ctx)
	if err := r.children.of(s).ForgetMoved(ctx); err != nil {
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err), ""
	}
	message := fmt.Sprintf("%s has taken all that it renders, and deleting this facade deletes only what is left", s.inventory.Relations().HandingOverTo)
	return cmp.Or(problem, s.family.CheckAnyMoved(), diag.Wait(diag.HandingOver, v1alpha1.ReasonHandingOver, message)), s.family.DescribeHandOver()
}

// newInput returns what a run of any stages starts from. reason is that of a request which fails.
func newInput(ctx context.Context, s *Scope, view crdschema.View, reason string) (pipeline.Input, *diag.Diagnostic) {
	facade, err := view.Facade(s.Facade)
	if err != nil {
		return pipeline.Input{}, diag.Terminal(diag.InvalidObject, v1alpha1.ReasonConversionFailed, err)
	}
	input := pipeline.Input{
		Facade: facade, Inventory: s.inventory, Meter: metrics.Composition(s.Served.Composition), Secrets: s.secrets, Stored: s.Plan,
		WaitingSince: waitingSince(s.Plan), Now: time.Now(),
	}
	input.Context, err = s.context(ctx)
	if err != nil {
		return input, diag.ForRequest(reason, err)
	}
	return input, nil
}

// run runs the stages of a revision.
func (r stageRunner) run(ctx context.Context, s *Scope, standing revision.Standing, choice revision.Choice, compiled *registry.Compiled) outcome {
	reader := s.Request.Reader
	meter := metrics.Composition(s.Served.Composition)
	view := s.Served.Shape.For(choice.Revision.Spec.Content)
	input, problem := newInput(ctx, s, view, v1alpha1.ReasonApplyFailed)
	if problem != nil {
		return stopped(problem)
	}
	// The stages go on without a child that cannot be relabelled, because they may prune it.
	notRelabelled := r.relabel(ctx, s)
	if notRelabelled != nil && notRelabelled.Requeue.Soon {
		return stopped(notRelabelled)
	}
	s.inventory.Revision = standing.MoveTo(choice, wasHealthy(s.Plan, standing))

	children := r.children.of(s)
	children.OwnerReferences = choice.Revision.Spec.OwnerReferences
	children.Givers = s.family
	input.Repairer = children
	input.Family = s.family
	input.Renders, input.Predictions = r.renders, r.predictions
	input.CheckOutput = view.CheckOutput
	input.Approval = r.approvals.policy(s, choice, children)
	if compiled.MissingField != "" {
		children.Operation.Approval = v1alpha1.ApprovalAlways
		children.Givers = nil
		input.Approval = pipeline.RefuseChanges(choice.Name(), compiled.MissingField, children)
	}
	target := &live.Target{Reader: reader, Children: children, Facades: r.nested.readBy(reader), Meter: meter}
	result := pipeline.Run(ctx, compiled.Program, target, input)
	result.Recheck = result.Recheck.Merge(target.Requeue())
	result.Outputs, result.UndecidedOutputs = view.Outputs(result.Outputs, result.UndecidedOutputs)

	// An output that the schema refuses does not keep the revision from being installed.
	blocker := result.Blocker()
	if blocker != nil && blocker.Code == diag.OutputInvalid {
		blocker = nil
	}
	if notRelabelled != nil {
		blocker = cmp.Or(blocker, notRelabelled)
		result.Override(blocker)
		result.Recheck = result.Recheck.Merge(notRelabelled.Requeue)
	}
	installed := blocker == nil
	if installed {
		reader.Trim()
	}
	if choice.Problem != nil && !result.Requeue().Soon {
		result.Override(staysOnRevision(choice, blocker))
	}
	return outcome{result: result, revision: choice.Revision, installedBefore: standing.Installed, ran: true, installed: installed}
}

// relabel gives the children to this shard, if the facade has just moved to it.
func (r stageRunner) relabel(ctx context.Context, s *Scope) *diag.Diagnostic {
	if !s.inventory.Moved {
		return nil
	}
	if err := r.children.of(s).Relabel(ctx); err != nil {
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	}
	s.inventory.MarkRelabelled()
	return nil
}

// finish stores the Plan, leaves the outcome for the exit, and updates the Jobs and the Approvals.
func (r stageRunner) finish(ctx context.Context, s *Scope, o outcome) (requeue.Requeue, error) {
	if !o.result.Requeue().Soon {
		redactJobOutcomes(s)
		hasRelatives := s.family.Exists(ctx)
		if hasRelatives {
			r.relatives.recordUnrendered(ctx, s, o.result)
		}
		if err := r.plans.record(ctx, s); err != nil {
			// The status must not tell of a move to a revision that the Plan has not stored.
			o.result.Override(diag.ForRequest(v1alpha1.ReasonApplyFailed, err))
			o.ran = false
			o.installed = false
		} else if hasRelatives {
			r.relatives.rememberRun(s, o.result)
		}
	}
	if err := r.plans.checkShard(s); err != nil {
		return requeue.Requeue{}, err
	}
	if o.installed && !o.result.Requeue().Soon && s.comesFromKro() {
		o.result = r.completeTakeOver(ctx, s, o.result)
	}
	s.outcome = &o
	if o.result.Requeue().Soon {
		return requeue.Requeue{}, nil
	}
	var next requeue.Requeue
	if o.result.Blocker() != nil {
		stillHeld, err := r.children.of(s).ReleaseJobFinalizers(ctx)
		if err != nil {
			return next, err
		}
		if stillHeld {
			next = requeue.WithBackoff(requeue.Unwatched)
		}
	}
	return next, r.approvals.updatePhases(ctx, s, o.result.Approval)
}

// staysOnRevision is the problem of a facade whose annotations ask for a revision that it
// cannot have. blocker is the problem of the revision that it has run instead, or nil.
func staysOnRevision(choice revision.Choice, blocker *diag.Diagnostic) *diag.Diagnostic {
	problem := *cmp.Or(blocker, &diag.Diagnostic{Message: "all its stages are healthy"})
	problem.Message = fmt.Sprintf("%v; the facade stays on the revision %s: %s", choice.Problem, choice.Name(), problem.Error())
	problem.Code = diag.RevisionUnavailable
	problem.Reason = v1alpha1.ReasonRevisionUnavailable
	problem.Severity = diag.Error
	problem.Stage = ""
	return &problem
}

// waitingSince returns since when each stage with a timeout has waited, as a Plan shows it.
func waitingSince(stored *v1alpha1.Plan) map[string]time.Time {
	if stored == nil {
		return nil
	}
	since := map[string]time.Time{}
	for _, blocker := range stored.Status.Blockers {
		if blocker.Since != nil {
			since[blocker.Stage] = blocker.Since.Time
		}
	}
	return since
}

// wasHealthy says whether a Plan shows nothing wrong with the facade's stages.
func wasHealthy(stored *v1alpha1.Plan, standing revision.Standing) bool {
	if stored == nil {
		return false
	}
	ready := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return false
	}
	return ready.Status == metav1.ConditionTrue || standing.Installed != "" && (stored.Status.Transient || waitsForPerson(ready.Reason))
}
