package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// This file takes a chart through the phases of an install or an upgrade. hooks.go runs the hooks of
// one phase. A simulation runs none, and only learns which are due.

// earlierHookTime is how long a change waits for a hook of the one before it, unless the stage has a
// timeout. It is Helm's default timeout.
const earlierHookTime = 5 * time.Minute

// DueHook is a hook that is to run at an event.
type DueHook struct {
	*manifest.Hook

	Event string
}

func eventsOf(revision int32) (pre, post string) {
	if revision == 1 {
		return manifest.PreInstall, manifest.PostInstall
	}
	return manifest.PreUpgrade, manifest.PostUpgrade
}

// releaseFor returns how far the change that a render is for has come.
func (s *scheduler) releaseFor(stage *compiler.Stage, output *render.Output) *v1alpha1.HelmRelease {
	stored := s.input.Inventory.Release(stage.Name)
	if stored != nil && stored.Change == output.Release.Change {
		return stored
	}
	next := &v1alpha1.HelmRelease{Change: output.Release.Change, Revision: output.Release.Revision, Phase: v1alpha1.HelmPreHooks}
	if stored != nil {
		next.DueOnDelete = stored.DueOnDelete
	}
	return next
}

// dueHooks returns the hooks of the phases that have yet to end.
func (s *scheduler) dueHooks(stage *compiler.Stage, output *render.Output) (due []DueHook) {
	if output.Release == nil {
		return nil
	}
	release := s.releaseFor(stage, output)
	pre, post := eventsOf(release.Revision)
	events := map[v1alpha1.HelmPhase][]string{v1alpha1.HelmPreHooks: {pre, post}, v1alpha1.HelmApplying: {post}, v1alpha1.HelmPostHooks: {post}}
	for _, event := range events[release.Phase] {
		for _, hook := range manifest.HooksFor(event, output.Hooks) {
			due = append(due, DueHook{hook, event})
		}
	}
	return due
}

// renderRelease renders a stage. A chart that has no record, and whose objects exist, counts as installed.
// That is so after a switch from Flatten, a lost Plan, an adoption or a hand-over. It is upgraded, unless
// all its objects are as they are rendered.
func (s *scheduler) renderRelease(ctx context.Context, request render.Request) (*render.Output, *diag.Diagnostic) {
	stage, inventory := request.Stage, s.input.Inventory
	output, problem := s.renderer.Render(ctx, request)
	if problem != nil || output.Release == nil || inventory.Release(stage.Name) != nil {
		return output, problem
	}
	installed, problem := s.isInstalled(ctx, stage, output)
	if !installed {
		return output, problem
	}
	release := &v1alpha1.HelmRelease{Change: output.Release.Change, Revision: 1, Phase: v1alpha1.HelmComplete}
	for _, object := range output.Objects {
		if _, err := s.target.Child(ctx, object.Kind, object.Namespace, object.Name); err != nil && !isShared(object) {
			return output, writeProblem(fmt.Errorf("cannot apply %s: %w", object.Ref, err))
		}
		if s.target.Current(ctx, stage.Name, object) == nil {
			release.Change = ""
		}
	}
	for _, hook := range output.Hooks {
		if inventory.Entry(hook.Ref).Stage != "" || s.inherits(ctx, stage, hook) {
			inventory.RecordHook(stage.Name, hook)
		}
	}
	inventory.SetRelease(stage.Name, release)
	if release.Change != "" {
		return output, nil
	}
	return s.renderer.Render(ctx, request)
}

// isInstalled asks the server for one object, if the inventory has none of the chart's. It prefers a
// workload, since an object with data may be left from an earlier install.
func (s *scheduler) isInstalled(ctx context.Context, stage *compiler.Stage, output *render.Output) (bool, *diag.Diagnostic) {
	var witness *manifest.Object
	for _, object := range output.Objects {
		if entry := s.input.Inventory.Entry(object.Ref); entry.UID != "" || entry.Restored {
			return true, nil
		}
		if !isShared(object) && !object.Policy.Keep && (witness == nil || !manifest.RankOf(witness.Ref).RunsPods()) {
			witness = object
		}
	}
	if witness == nil || s.input.Repairer == nil {
		return false, nil
	}
	exists, err := s.input.Repairer.Inherits(ctx, stage.Name, witness)
	if err != nil {
		return false, writeProblem(fmt.Errorf("cannot apply %s: %w", witness.Ref, err))
	}
	return exists, nil
}

// inherits says whether a hook has left an object that the facade may make its own.
func (s *scheduler) inherits(ctx context.Context, stage *compiler.Stage, hook *manifest.Hook) bool {
	if s.input.Repairer == nil || hook.Unmapped != nil {
		return false
	}
	exists, _ := s.input.Repairer.Inherits(ctx, stage.Name, hook.Object) // the hook reports an error when it runs
	return exists
}

// takeInheritedHooks adopts the hooks' existing objects that renderRelease has added to the inventory.
// It leaves their content as it is.
func (s *scheduler) takeInheritedHooks(ctx context.Context, stage *compiler.Stage, output *render.Output) *diag.Diagnostic {
	for _, hook := range output.Hooks {
		entry := s.input.Inventory.Entry(hook.Ref)
		if !entry.Hook || entry.UID != "" || s.isRunning(stage, entry) {
			continue
		}
		if !s.inherits(ctx, stage, hook) {
			s.input.Repairer.ForgetAbsent(ctx, []plan.Entry{entry})
			continue
		}
		if _, problem := s.applyHook(ctx, stage, hook, manifest.Once); problem != nil {
			return problem
		}
	}
	return nil
}

func (s *scheduler) isRunning(stage *compiler.Stage, entry plan.Entry) bool {
	release := s.input.Inventory.Release(stage.Name)
	return release != nil && release.Running != nil && plan.RefOf(*release.Running) == entry.Ref
}

// claimHooks keeps the objects of a chart's hooks from being pruned. As in Helm, that includes those
// which it no longer renders, such as a Secret that only an install makes. Old Jobs and Pods do go.
func (s *scheduler) claimHooks(stage *compiler.Stage, output *render.Output) {
	if output.Release == nil {
		return
	}
	for _, entry := range s.input.Inventory.InStage(stage.Name) {
		if _, taken := s.rendered[entry.Ref]; entry.Hook && !taken && (!manifest.RunsOnce(entry.GroupKind()) || s.isRunning(stage, entry)) {
			s.rendered[entry.Ref] = claim{stage: stage.Name, leftByHook: true}
		}
	}
	for _, hook := range output.Hooks {
		s.rendered[hook.Ref] = claim{stage: stage.Name, shared: isShared(hook.Object)}
	}
}

// runPreHooks returns no problem once a chart's own objects may be applied. The caller stores the inventory.
func (s *scheduler) runPreHooks(ctx context.Context, stage *compiler.Stage, output *render.Output) []diag.Diagnostic {
	inventory := s.input.Inventory
	if s.input.Simulator != nil || s.input.Repairer == nil {
		return nil
	} else if output.Release == nil {
		inventory.SetRelease(stage.Name, nil)
		return nil
	}
	if problem := s.takeInheritedHooks(ctx, stage, output); problem != nil {
		return []diag.Diagnostic{*problem}
	}
	release := s.releaseFor(stage, output)
	pre, post := eventsOf(release.Revision)
	if release.Phase == v1alpha1.HelmPreHooks {
		if problem := s.awaitEarlierHook(ctx, stage, release.Change); problem != nil {
			return []diag.Diagnostic{*problem}
		}
		if problems := s.newHookRun(stage, output, release, pre).runAfterCRDs(ctx, output); len(problems) > 0 {
			return problems
		}
		enterPhase(release, v1alpha1.HelmComplete)
		if len(manifest.HooksFor(post, output.Hooks)) > 0 {
			enterPhase(release, v1alpha1.HelmApplying)
		}
	}
	release.DueOnDelete = slices.DeleteFunc([]string{manifest.PreDelete, manifest.PostDelete}, func(event string) bool {
		return len(manifest.HooksFor(event, output.Hooks)) == 0
	})
	inventory.SetRelease(stage.Name, release)
	return nil
}

// awaitEarlierHook lets a hook of an earlier change end, since that may be half way through a migration.
func (s *scheduler) awaitEarlierHook(ctx context.Context, stage *compiler.Stage, change string) *diag.Diagnostic {
	stored := s.input.Inventory.Release(stage.Name)
	if stored == nil || stored.Change == change || stored.Running == nil || stored.Failure != "" {
		return nil
	}
	ref := plan.RefOf(*stored.Running)
	live, err := s.findChild(ctx, ref)
	if err != nil {
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("reading %s: %w", ref, err))
	}
	if live == nil || live.Deleting() || s.hookHealth(ctx, &manifest.Object{Ref: ref}, live).State != health.Waiting {
		return nil
	}
	patience := stage.Timeout
	if patience == 0 {
		patience = earlierHookTime
	}
	left := live.GetCreationTimestamp().Add(patience).Sub(s.input.Now)
	if left <= 0 {
		return nil
	}
	problem := diag.Wait(diag.ChildNotReady, v1alpha1.ReasonWaitingForResources, fmt.Sprintf("%s is a hook of the change before this one, and has %s to end", ref, patience))
	problem.Requeue = requeue.After(left, requeue.EarlierHook)
	return problem
}

// runPostHooks runs the post-install or post-upgrade hooks once the chart's objects have been healthy.
// It returns what the hooks wait for.
func (s *scheduler) runPostHooks(ctx context.Context, stage *compiler.Stage, output *render.Output, healthy bool) []diag.Diagnostic {
	release := s.input.Inventory.Release(stage.Name)
	if s.input.Simulator != nil || release == nil || release.Phase == v1alpha1.HelmComplete {
		return nil
	}
	_, post := eventsOf(release.Revision)
	if release.Phase == v1alpha1.HelmApplying && !healthy {
		// No gate may let the stage's descendants past hooks that are still to run.
		s.input.Inventory.SetHealthyWith(stage.Name, "")
		return nil
	}
	enterPhase(release, v1alpha1.HelmPostHooks)
	if problems := s.newHookRun(stage, output, release, post).run(ctx); len(problems) > 0 {
		return problems
	}
	enterPhase(release, v1alpha1.HelmComplete)
	s.input.Inventory.SetRelease(stage.Name, release)
	if err := s.target.StoreInventory(ctx); err != nil {
		return []diag.Diagnostic{*diag.ForRequest(v1alpha1.ReasonApplyFailed, err)}
	}
	return nil
}

// enterPhase forgets the hooks of any other phase.
func enterPhase(release *v1alpha1.HelmRelease, phase v1alpha1.HelmPhase) {
	if release.Phase != phase {
		*release = v1alpha1.HelmRelease{Change: release.Change, Revision: release.Revision, Phase: phase, DueOnDelete: release.DueOnDelete}
	}
}
