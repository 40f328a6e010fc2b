package pipeline

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// hookRun runs the hooks of one event, one after the other, as Helm does.
//
// The stored Plan names a hook as running after its old object has gone, and before its new one is
// created. So an object of that name is this run's, and no crash runs a hook twice or skips it.
type hookRun struct {
	*scheduler

	stage   *compiler.Stage
	event   string
	hooks   []*manifest.Hook
	release *v1alpha1.HelmRelease
}

func (s *scheduler) newHookRun(stage *compiler.Stage, output *render.Output, release *v1alpha1.HelmRelease, event string) hookRun {
	return hookRun{scheduler: s, stage: stage, event: event, hooks: manifest.HooksFor(event, output.Hooks), release: release}
}

// runAfterCRDs first applies the chart's shared objects, which are its CRDs, if there is any hook.
func (h hookRun) runAfterCRDs(ctx context.Context, output *render.Output) []diag.Diagnostic {
	if len(h.hooks) == 0 {
		return nil
	}
	crds := &render.Output{Objects: slices.DeleteFunc(slices.Clone(output.Objects), func(object *manifest.Object) bool { return !isShared(object) })}
	notes := len(h.result.Notes)
	_, problems := h.check(ctx, h.stage, crds, h.target.Apply(ctx, h.stage.Name, crds.Objects))
	h.result.Notes = h.result.Notes[:notes] // they come again with the chart's other objects
	if len(problems) > 0 {
		return problems
	}
	return h.run(ctx)
}

// run returns no problem once all the hooks have succeeded, and those that are to be deleted have gone.
func (h hookRun) run(ctx context.Context) []diag.Diagnostic {
	release := h.release
	defer func() { h.input.Inventory.SetRelease(h.stage.Name, release) }()
	attempt := kube.Digest([]string{h.input.Inventory.Revision.Desired, h.input.Facade.Annotation(v1alpha1.AnnotationResume)})
	if release.Failure != "" && release.Attempt != attempt {
		release.Succeeded, release.Running, release.Failure, release.Attempt = nil, nil, "", ""
	}
	h.keepNames()

	for _, hook := range h.hooks {
		if release.Failure != "" || h.hasSucceeded(hook) {
			continue
		}
		verdict, problem := h.runHook(ctx, hook)
		switch {
		case problem != nil:
			return []diag.Diagnostic{*problem}
		case verdict.State == health.Waiting:
			return []diag.Diagnostic{*diag.Wait(diag.ChildNotReady, v1alpha1.ReasonWaitingForResources, fmt.Sprintf("%s: %s", h.describe(hook.Ref), verdict.Message))}
		case verdict.State == health.Failed:
			release.Failure, release.Attempt = diag.Shorten(h.renderer.Secrets.Hide("has failed: "+verdict.Message), childMessageLimit), attempt
		default:
			release.Succeeded, release.Running = append(release.Succeeded, *release.Running), nil
			h.result.trace(h.stage.Name, "%s has succeeded", h.describe(hook.Ref))
		}
	}
	return h.finish(ctx)
}

func (h hookRun) describe(ref kube.Ref) string { return fmt.Sprintf("the %s hook %s", h.event, ref) }

func (h hookRun) hasSucceeded(hook *manifest.Hook) bool {
	return slices.ContainsFunc(h.release.Succeeded, func(done v1alpha1.ObjectReference) bool { return plan.RefOf(done) == hook.Ref })
}

func (h hookRun) isStarted(hook *manifest.Hook) bool {
	return h.release.Running != nil && plan.RefOf(*h.release.Running) == hook.Ref
}

// keepNames gives the hooks whose names are random the names under which they were started.
func (h hookRun) keepNames() {
	started := slices.Clone(h.release.Succeeded)
	if h.release.Running != nil {
		started = append(started, *h.release.Running)
	}
	for _, reference := range started {
		ref := plan.RefOf(reference)
		isRendered := slices.ContainsFunc(h.hooks, func(hook *manifest.Hook) bool { return hook.Ref == ref })
		at := slices.IndexFunc(h.hooks, func(hook *manifest.Hook) bool {
			return hook.GroupKind() == ref.GroupKind() && hook.Namespace == ref.Namespace && !h.hasSucceeded(hook) && !h.isStarted(hook)
		})
		if !h.stage.Description.Repeatable && !isRendered && at >= 0 {
			h.hooks[at].Rename(ref.Name)
		}
	}
}

// runHook starts a hook unless it has been started, and judges it.
func (h hookRun) runHook(ctx context.Context, hook *manifest.Hook) (health.Verdict, *diag.Diagnostic) {
	if hook.Unmapped != nil {
		return health.Verdict{}, diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot apply %s: %w", h.describe(hook.Ref), hook.Unmapped))
	}
	if !h.isStarted(hook) {
		if problem := h.clearOld(ctx, hook); problem != nil {
			return health.Verdict{}, problem
		}
		h.release.Running = new(plan.Reference(hook.Ref, hook.Kind.Version))
	}
	h.input.Inventory.SetRelease(h.stage.Name, h.release)
	mode := hook.Policy.Mode
	if manifest.RunsOnce(hook.GroupKind()) && !hook.Policy.KeepsLiveValues() {
		mode = manifest.Once
	}
	live, problem := h.applyHook(ctx, h.stage, hook, mode)
	if problem != nil {
		return health.Verdict{}, problem
	}
	return h.hookHealth(ctx, hook.Object, live), nil
}

// clearOld deletes what earlier runs have left of the hooks that have yet to start. It does so for all
// of them together, so that one Approval is enough.
func (h hookRun) clearOld(ctx context.Context, next *manifest.Hook) *diag.Diagnostic {
	isOld := func(hook *manifest.Hook) bool {
		return !h.hasSucceeded(hook) && hook.IsDeletedAt(manifest.BeforeHookCreation)
	}
	if !h.input.Facade.Deleting() {
		if problem := h.approvePrune(ctx, h.stage, h.entriesOf(isOld)); problem != nil {
			return problem
		}
	}
	if problem := h.remove(ctx, h.entriesOf(func(hook *manifest.Hook) bool { return hook == next && isOld(hook) })); problem != nil {
		return problem
	}
	old, err := h.findChild(ctx, next.Ref)
	switch {
	case err != nil:
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("reading %s: %w", h.describe(next.Ref), err))
	case old != nil && manifest.RunsOnce(next.GroupKind()) && !next.Policy.KeepsLiveValues():
		err := fmt.Errorf("%s cannot run again, since its old object is kept or protected: give it a name with .Release.Revision", h.describe(next.Ref))
		return diag.Terminal(diag.InvalidObject, v1alpha1.ReasonApplyFailed, err)
	}
	return nil
}

// finish deletes what the delete policies say, the last hook first, once the last hook has succeeded or one has failed.
func (h hookRun) finish(ctx context.Context) (problems []diag.Diagnostic) {
	failed := h.release.Failure != ""
	if failed {
		err := fmt.Errorf("%s %s; to run the hooks again, change the chart's values or give the facade a new value of the annotation %s",
			h.describe(plan.RefOf(*h.release.Running)), h.release.Failure, v1alpha1.AnnotationResume)
		problems = append(problems, *diag.Terminal(diag.ChildFailed, v1alpha1.ReasonResourceFailed, err))
	}
	spent := h.entriesOf(func(hook *manifest.Hook) bool {
		return h.hasSucceeded(hook) && hook.IsDeletedAt(manifest.HookSucceeded) || failed && h.isStarted(hook) && hook.IsDeletedAt(manifest.HookFailed)
	})
	if len(spent) == 0 {
		return problems
	}
	// The outcome is stored before the object that shows it goes.
	h.input.Inventory.SetRelease(h.stage.Name, h.release)
	var problem *diag.Diagnostic
	if err := h.target.StoreInventory(ctx); err != nil {
		problem = diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	} else if !h.input.Facade.Deleting() {
		problem = h.approvePrune(ctx, h.stage, spent)
	}
	for _, hook := range slices.Backward(h.hooks) {
		if problem == nil {
			problem = h.remove(ctx, slices.DeleteFunc(slices.Clone(spent), func(entry plan.Entry) bool { return entry.Ref != hook.Ref }))
		}
	}
	if problem != nil {
		problems = append(problems, *problem)
	}
	return problems
}

// entriesOf returns the inventory's entries for some of the hooks.
func (h hookRun) entriesOf(match func(*manifest.Hook) bool) []plan.Entry {
	return h.input.Inventory.Entries(func(entry plan.Entry) bool {
		return slices.ContainsFunc(h.hooks, func(hook *manifest.Hook) bool { return hook.Ref == entry.Ref && match(hook) })
	})
}

// remove returns nil once the objects have gone. It leaves those that someone has kept or protected.
func (h hookRun) remove(ctx context.Context, entries []plan.Entry) *diag.Diagnostic {
	entries = slices.DeleteFunc(entries, func(entry plan.Entry) bool {
		live, _ := h.findChild(ctx, entry.Ref) // the removal reports an error, and looks again
		return live != nil && !live.Deleting() && (manifest.Kept(live) || manifest.Protected(live))
	})
	mode := apply.Prune
	if h.input.Facade.Deleting() {
		mode = apply.Delete
	}
	var waiting *diag.Diagnostic
	for _, removal := range h.target.Remove(ctx, entries, mode) {
		if removal.Err != nil {
			h.quotes.LearnRefusal(removal.Err, nil, removal.Before)
			return writeProblem(fmt.Errorf("cannot delete %s: %w", h.describe(removal.Ref), removal.Err))
		}
		if !removal.Done() && waiting == nil {
			waiting = diag.Wait(diag.ChildNotReady, v1alpha1.ReasonWaitingForResources, fmt.Sprintf("deleting %s: %s", h.describe(removal.Ref), describeRemoval(removal)))
			if removal.Unwatched {
				waiting.Requeue = requeue.WithBackoff(requeue.Unwatched)
			}
		}
	}
	return waiting
}

// applyHook stores a hook's object in the inventory, and then applies it.
func (s *scheduler) applyHook(ctx context.Context, stage *compiler.Stage, hook *manifest.Hook, mode manifest.Mode) (*kube.Object, *diag.Diagnostic) {
	object := *hook.Object
	object.Policy.Mode = mode
	var applied apply.Result
	if !isShared(&object) {
		// An entry of a kind that can never be watched would keep the facade from being deleted.
		_, applied.Err = s.target.Child(ctx, object.Kind, object.Namespace, object.Name)
	}
	if applied.Err == nil {
		s.input.Inventory.RecordHook(stage.Name, hook)
		applied.Err = s.target.StoreInventory(ctx)
	}
	if applied.Err == nil {
		applied = s.target.Apply(ctx, stage.Name, []*manifest.Object{&object})[0]
		s.quotes.learnOutgoing(&object, applied)
	}
	if applied.Err != nil {
		s.learnRefusal(ctx, applied.Err, &object, applied.Before)
		problem := writeProblem(fmt.Errorf("cannot apply the hook %s: %w", object.Ref, applied.Err))
		if awaitedObject(applied) != nil {
			problem.Requeue = requeue.WithBackoff(requeue.RelatedFacade)
		}
		return nil, problem
	}
	s.renderer.Secrets.Learn(applied.Live.Object)
	if !s.input.Inventory.Watches(applied.Live) && !isShared(&object) {
		s.result.Recheck = s.result.Recheck.Merge(requeue.WithBackoff(requeue.Unwatched))
	}
	return applied.Live, nil
}

// hookHealth judges a hook as Helm does: a Job or a Pod has to end, and any other object only has to exist.
func (s *scheduler) hookHealth(ctx context.Context, desired *manifest.Object, live *kube.Object) health.Verdict {
	if !manifest.RunsOnce(desired.GroupKind()) && desired.GroupKind() != kube.CRDs.GroupKind() {
		return health.Verdict{State: health.Ready}
	}
	verdict := s.health(ctx, desired, live)
	phase, _, _ := unstructured.NestedString(live.Object, "status", "phase")
	if desired.Ref.Kind == "Pod" && verdict.State == health.Ready && phase != "Succeeded" {
		return health.Verdict{State: health.Waiting, Message: "waiting for it to end"}
	}
	return verdict
}
