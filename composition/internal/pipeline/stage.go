package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/internal/limits"
)

// runStage takes one stage through its steps: expand, record, apply, check, prune, pass on.
func (s *scheduler) runStage(ctx context.Context, stage *compiler.Stage) StageResult {
	request := render.Request{Stage: stage, Scope: scopeOf(stage.Ancestors, s.contributions)}
	output, problem := s.expand(ctx, request)
	result := StageResult{Name: stage.Name, State: Healthy, Reads: output.Reads}
	if problem := cmp.Or(s.protectSources(ctx, output.Reads), problem); problem != nil {
		return result.with(*problem)
	}
	result.Values, result.Hooks, result.DueHooks = output.Values, output.Hooks, s.dueHooks(stage, output)
	if stage.OnDelete {
		s.runJobsOnce(ctx, stage, output)
	}

	if problem := s.approveApply(ctx, request, output); problem != nil {
		return result.with(*problem)
	}
	if problems := s.runPreHooks(ctx, stage, output); len(problems) > 0 {
		return result.with(problems...)
	}
	manifests := s.closeGate(ctx, request, output)
	if problem := s.record(ctx, stage, output); problem != nil {
		return result.with(*problem)
	}
	applied := s.target.Apply(ctx, stage.Name, output.Objects)
	result.Applied = true

	contribution := render.Contribution{Stage: stage.Name, Output: output}
	for _, object := range applied {
		contribution.Live = append(contribution.Live, cmp.Or(object.Live, awaitedObject(object)))
	}
	contribution.TeachSecrets(s.renderer.Secrets)
	objects, problems := s.check(ctx, stage, output, applied)
	result.Objects = objects
	s.markVisible(stage, output, objects)

	// The outputs show the stage's values even if it is not healthy, and the prune looks ahead
	// with them. Its descendants see them only once it has completed.
	if len(output.Unmapped) == 0 && !slices.Contains(contribution.Live, nil) {
		s.contributions[stage.Name] = contribution
	}
	result = result.with(problems...)
	if problems := s.runPostHooks(ctx, stage, output, len(problems) == 0); len(problems) > 0 {
		return result.with(problems...)
	}
	if !s.passesGate(stage.Name, manifests, problems) {
		return result
	}
	if !onlyAwaitHandOver(problems) {
		s.unsettled[stage.Name] = unhealthyValues(stage.Name, objects)
	}
	if problems := s.prune(ctx, stage); len(problems) > 0 {
		return result.with(problems...)
	}
	result.Completed = true
	return result
}

// expand renders a stage, checks the render, and claims its objects. The Output is never nil.
func (s *scheduler) expand(ctx context.Context, request render.Request) (*render.Output, *diag.Diagnostic) {
	stage := request.Stage
	if problem := s.checkReads(request, s.contributions); problem != nil {
		return &render.Output{}, problem
	}
	changes := func(output *render.Output) bool { return s.isDue(ctx, stage, output) }
	output := s.renderer.Recall(ctx, request, changes)
	isRecalled := output != nil
	var problem *diag.Diagnostic
	if !isRecalled {
		output, problem = s.renderRelease(ctx, request)
	}
	if problem != nil {
		// The message points into the text, so the Plan shows it. A text with new passwords
		// differs in each render, and is no reason to write the Plan again.
		differsEachTime := len(output.Generated) > 0 && s.input.Inventory.HasText(stage.Name)
		if output.HasText() && isAboutText(problem) && !differsEachTime {
			s.texts.add(stage.Name, output)
		}
		return output, s.explainFailure(ctx, stage, problem)
	}
	s.result.trace(stage.Name, "rendered %d objects and %d values", len(output.Objects)+len(output.Unmapped), len(output.Values))

	if problem := s.checkValues(stage, output); problem != nil {
		return output, problem
	}
	if problem := s.checkClaims(output); problem != nil {
		return output, problem
	}
	if !isRecalled {
		isDue := sync.OnceValue(func() bool { return changes(output) })
		if problem := s.renderer.Validate(ctx, request, output, isDue); problem != nil {
			return output, problem
		}
		s.renderer.Remember(request, output, isDue)
	}
	for _, object := range output.Objects {
		s.rendered[object.Ref] = claim{stage: stage.Name, shared: isShared(object)}
	}
	s.claimHooks(stage, output)
	return output, nil
}

// isAboutText says whether a render failed for what it printed, and not for a request.
func isAboutText(problem *diag.Diagnostic) bool {
	return problem.Code != diag.RequestFailed && problem.Code != diag.PermissionDenied && problem.Code != diag.NoRenderSlot
}

// checkClaims refuses objects that another stage has rendered, and too many objects.
func (s *scheduler) checkClaims(output *render.Output) *diag.Diagnostic {
	if len(s.rendered)+len(output.Objects) > limits.Objects {
		return diag.Terminal(diag.LimitExceeded, v1alpha1.ReasonEvaluateFailed, manifest.ErrTooManyObjects)
	}
	for _, object := range output.WithHooks() {
		other, taken := s.rendered[object.Ref]
		if taken && !other.leftByHook && (!other.shared || !isShared(object)) {
			err := fmt.Errorf("%s is also rendered by stage %q: render it in one stage", object.Ref, other.stage)
			return diag.Terminal(diag.DuplicateObject, v1alpha1.ReasonApplyFailed, err)
		}
	}
	return nil
}

func (s *scheduler) validate(ctx context.Context, request render.Request, output *render.Output) *diag.Diagnostic {
	return s.renderer.Validate(ctx, request, output, func() bool { return s.isDue(ctx, request.Stage, output) })
}

// isDue says whether a render has anything to apply, or hooks to run.
func (s *scheduler) isDue(ctx context.Context, stage *compiler.Stage, output *render.Output) bool {
	return len(s.dueHooks(stage, output)) > 0 || s.changesAnything(ctx, stage, output)
}

// changesAnything says whether a render differs from what is live.
func (s *scheduler) changesAnything(ctx context.Context, stage *compiler.Stage, output *render.Output) bool {
	children := 0
	for _, object := range output.Objects {
		if s.target.Current(ctx, stage.Name, object) == nil {
			return true
		}
		if !isShared(object) {
			children++
		}
	}
	recorded := s.input.Inventory.Entries(func(entry plan.Entry) bool { return entry.Stage == stage.Name && !entry.Hook })
	return len(output.Unmapped) > 0 || len(recorded) != children
}

// record stores a stage's objects in the inventory before any of them is applied, so that
// no crash can leave an object that the Plan does not know.
func (s *scheduler) record(ctx context.Context, stage *compiler.Stage, output *render.Output) *diag.Diagnostic {
	if problem := s.makeRoom(ctx, stage, output); problem != nil {
		return problem
	}
	inventory := s.input.Inventory
	// What is only ever created may differ in each render, which is no reason to write the Plan.
	mayDiffer := func(object *manifest.Object) bool {
		return object.Policy.KeepsLiveValues() || len(object.Policy.Ignored) > 0
	}
	differsEachTime := !stage.Description.Repeatable && (len(output.Hooks) > 0 || slices.ContainsFunc(output.Objects, mayDiffer))
	if !differsEachTime || !inventory.HasText(stage.Name) || s.changesAnything(ctx, stage, output) {
		s.texts.add(stage.Name, output)
	}
	s.texts.write()

	// A new object is not applied until its kind is watched. If it never can be, an entry
	// for it would keep the facade from being deleted.
	recorded := slices.DeleteFunc(slices.Clone(output.Objects), func(object *manifest.Object) bool {
		isNew := !isShared(object) && inventory.Entry(object.Ref).Stage == ""
		return isNew && !s.canWatch(ctx, object.Kind, object.Ref)
	})
	s.recordForFamily(ctx, stage, output, recorded)
	inventory.Record(stage.Name, recorded)
	s.recorded[stage.Name] = true
	s.offerUnrendered(ctx)
	if len(s.program.OnDelete) > 0 {
		inventory.DeclareOnDelete(s.program.OnDeleteNames()) // the first object makes them due
	}
	if err := s.target.StoreInventory(ctx); err != nil {
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	}
	return nil
}

func (s *scheduler) canWatch(ctx context.Context, kind kube.Kind, ref kube.Ref) bool {
	_, err := s.target.Child(ctx, kind, ref.Namespace, ref.Name)
	return err == nil
}
