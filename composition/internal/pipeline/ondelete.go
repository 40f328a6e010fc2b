package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/internal/inspect"
)

// RunOnDelete takes a facade that is being deleted through the onDelete stages of a program, as far
// as they go now, and then through its charts' pre-delete hooks. It changes no other child. The input
// needs a Repairer, and no Family or Approval.
//
// A stage that has been healthy is never applied again. The stored inventory says so before the next
// stage is applied. The caller stores it once more, before it deletes anything.
func RunOnDelete(ctx context.Context, program *compiler.Program, target Target, input Input) Result {
	s := newScheduler(program.WithOnDelete(), target, input)
	defer s.renderer.Close()
	inventory := input.Inventory
	inventory.BeginOnDelete(program.OnDeleteNames())
	s.quotes.LearnLiveSecrets(ctx, target)
	for _, entry := range inventory.All() {
		if !slices.Contains(inventory.OnDelete().Stages, entry.Stage) {
			s.rendered[entry.Ref] = claim{stage: entry.Stage}
		}
	}

	// lacking holds the problem of each stage that could not give its values.
	lacking := map[*compiler.Stage]*diag.Diagnostic{}
	for _, stage := range s.program.Stages {
		if !stage.OnDelete || slices.Contains(inventory.OnDelete().Completed, stage.Name) {
			problem, err := s.observe(ctx, stage)
			if err != nil {
				return Stopped(diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err))
			}
			lacking[stage] = problem
			continue
		}
		result := s.runOnDeleteStage(ctx, stage, lacking)
		s.result.Stages = append(s.result.Stages, result)
		if result.Completed {
			inventory.CompleteOnDelete(stage.Name)
			s.result.Events = append(s.result.Events, Event{Reason: "OnDeleteComplete", Message: fmt.Sprintf("The onDelete stage %q is complete", stage.Name)})
		}
	}
	for _, stage := range slices.Backward(program.Stages) {
		if s.result.Blocker() == nil {
			s.runDeleteHooks(ctx, stage, manifest.PreDelete, lacking[stage])
		}
	}
	s.recordDigests(ctx)
	s.texts.write()
	s.result.redact(s.renderer.Secrets)
	return s.result
}

// RunPostDelete is RunOnDelete for the post-delete hooks of one stage, whose objects have gone.
func RunPostDelete(ctx context.Context, program *compiler.Program, target Target, input Input, name string) Result {
	s := newScheduler(program, target, input)
	defer s.renderer.Close()
	s.quotes.LearnLiveSecrets(ctx, target)
	for _, stage := range program.Stages[:slices.Index(program.StageNames(), name)+1] {
		problem, err := s.observe(ctx, stage)
		if err != nil {
			return Stopped(diag.ForRequest(v1alpha1.ReasonDeletionBlocked, err))
		}
		if stage.Name == name {
			s.runDeleteHooks(ctx, stage, manifest.PostDelete, problem)
		}
	}
	s.result.redact(s.renderer.Secrets)
	return s.result
}

var deletePhases = map[string]v1alpha1.HelmPhase{manifest.PreDelete: v1alpha1.HelmPreDelete, manifest.PostDelete: v1alpha1.HelmPostDelete}

// runDeleteHooks runs the hooks of a stage that has been observed, if they are due. unrendered is the
// problem of its render, or nil.
func (s *scheduler) runDeleteHooks(ctx context.Context, stage *compiler.Stage, event string, unrendered *diag.Diagnostic) {
	inventory := s.input.Inventory
	if !inventory.HooksAreDue(stage.Name, event) {
		return
	}
	// The checks need a render of their own, since they compare others with it.
	request := render.Request{Stage: stage, Scope: scopeOf(stage.Ancestors, s.contributions), Purpose: render.ForLookAhead}
	output, problem := &render.Output{}, unrendered
	if problem == nil {
		output, problem = s.renderer.Render(ctx, request)
	}
	if problem == nil {
		problem = s.renderer.Validate(ctx, request, output, func() bool { return true })
	}
	result := StageResult{Name: stage.Name, State: Healthy}
	if problem != nil {
		problem.Message = fmt.Sprintf("its %s hooks cannot be rendered: %s", event, problem.Message)
		result = result.with(*problem)
	} else {
		release := inventory.Release(stage.Name)
		enterPhase(release, deletePhases[event])
		result = result.with(s.newHookRun(stage, output, release, event).run(ctx)...)
	}
	if len(result.Problems) == 0 {
		inventory.FinishHooks(event, stage.Name)
		return
	}
	s.result.Stages = append(s.result.Stages, result.withTimeout(stage.Timeout, s.input.WaitingSince[stage.Name], s.input.Now))
}

func (s *scheduler) runOnDeleteStage(ctx context.Context, stage *compiler.Stage, lacking map[*compiler.Stage]*diag.Diagnostic) StageResult {
	result := StageResult{Name: stage.Name, State: Blocked, BlockedBy: s.blockersOf(stage)}
	if len(result.BlockedBy) > 0 {
		return result
	}
	// A template may print nothing for a missing value, and so back up the wrong thing.
	for _, earlier := range s.program.Stages {
		if lacking[earlier] != nil && mayRead(stage, map[string][][]string{earlier.Name: valuePaths(earlier)}) {
			problem := *lacking[earlier]
			problem.Message = fmt.Sprintf("it reads the values of stage %q: %s", earlier.Name, problem.Message)
			return result.with(problem)
		}
	}
	result = s.runStage(ctx, stage)
	for i, problem := range result.Problems {
		result.Problems[i].Message += s.adviseOnDelete(stage, problem, result.Objects)
	}
	return result.withTimeout(stage.Timeout, s.input.WaitingSince[stage.Name], s.input.Now)
}

// adviseOnDelete returns what to add to the message of an onDelete stage's problem, or "".
func (s *scheduler) adviseOnDelete(stage *compiler.Stage, problem diag.Diagnostic, objects []ObjectResult) string {
	switch problem.Code {
	case diag.ChildFailed:
		for _, object := range objects {
			ref := object.Desired.Ref
			if manifest.RunsOnce(ref.GroupKind()) && strings.HasPrefix(problem.Message, ref.String()+":") {
				return fmt.Sprintf("; to run the %s again, delete it", ref.Kind)
			}
		}
	case diag.ExpanderFailed, diag.WhenFailed, diag.ExpanderWaiting:
		for _, earlier := range stage.Ancestors {
			observed := s.contributions[earlier]
			for i, live := range observed.Live {
				if live != nil {
					continue
				}
				absent := observed.Output.Objects[i]
				if mayRead(stage, map[string][][]string{earlier: pathsOf(earlier, absent)}) {
					return fmt.Sprintf("; %s of stage %q does not exist, so test for it before you read it", absent.Ref, earlier)
				}
			}
		}
	}
	return ""
}

// valuePaths returns the paths at which a stage may give values that are no objects.
func valuePaths(stage *compiler.Stage) (paths [][]string) {
	if stage.Remote {
		return [][]string{{"values"}}
	}
	if giver, ok := stage.Program.(inspect.Giver); ok {
		for _, key := range giver.ValueKeys() {
			paths = append(paths, []string{"values", key})
		}
	}
	return paths
}

// observe passes on a stage's live children, and applies nothing. The render gives their order, and the
// stage's values. If it fails, observe returns its problem, and the children are passed on all the same.
func (s *scheduler) observe(ctx context.Context, stage *compiler.Stage) (*diag.Diagnostic, error) {
	output, problem := s.renderer.Render(ctx, render.Request{Stage: stage, Scope: scopeOf(stage.Ancestors, s.contributions), Purpose: render.ForLookAhead})
	switch {
	case problem != nil && problem.Requeue.Soon:
		return nil, kube.Stale(problem)
	case problem != nil:
		output = &render.Output{}
	}
	contribution := render.Contribution{Stage: stage.Name, Output: output, Live: make([]*kube.Object, len(output.Objects))}
	places := map[kube.Ref]int{}
	for i, object := range output.Objects {
		places[object.Ref] = i
		if isShared(object) || s.input.Inventory.Entry(object.Ref).JobMayExpire() {
			contribution.Live[i] = s.target.Current(ctx, stage.Name, object)
		}
	}
	// The children of a stage that has left the Composition go with the last one that is still there.
	isLast := !stage.OnDelete && (stage.Index+1 == len(s.program.Stages) || s.program.Stages[stage.Index+1].OnDelete)
	declared := slices.Concat(s.program.StageNames(), s.input.Inventory.OnDelete().Stages)
	for _, entry := range s.input.Inventory.Entries(func(entry plan.Entry) bool {
		return !entry.Hook && (entry.Stage == stage.Name || isLast && !slices.Contains(declared, entry.Stage))
	}) {
		// A cache miss could make a stage's condition false, and so skip the backup.
		live, err := s.input.Repairer.FindChild(ctx, entry)
		if err != nil {
			return nil, fmt.Errorf("reading %s for the onDelete stages: %w", entry.Ref, err)
		}
		if i, rendered := places[entry.Ref]; rendered && live != nil {
			contribution.Live[i] = live
		} else if live != nil {
			contribution.Live = append(contribution.Live, live)
		}
	}
	contribution.TeachSecrets(s.renderer.Secrets)
	s.contributions[stage.Name] = contribution
	return problem, nil
}

// runJobsOnce decides how the Jobs and Pods of an onDelete stage are applied. One that runs or has
// succeeded is left alone, even if a live value in its manifest changes. One that has failed or timed
// out is replaced when its manifest changes, so that a fix takes effect.
func (s *scheduler) runJobsOnce(ctx context.Context, stage *compiler.Stage, output *render.Output) {
	since := s.input.WaitingSince[stage.Name]
	timedOut := stage.Timeout > 0 && !since.IsZero() && !since.Add(stage.Timeout).After(s.input.Now)
	for _, object := range output.Objects {
		entry := s.input.Inventory.Entry(object.Ref)
		if !manifest.RunsOnce(object.GroupKind()) || object.Policy.KeepsLiveValues() || entry.Stage == "" {
			continue
		}
		live, _ := s.input.Repairer.FindChild(ctx, entry) // the apply reports an error
		state := health.Waiting
		if live != nil {
			state = s.health(ctx, object, live).State
		}
		switch {
		case state == health.Failed, state == health.Waiting && timedOut:
			object.Policy.Mode = manifest.Replace
		case live != nil, entry.HasSucceeded():
			object.Policy.Mode = manifest.Once
		}
	}
}
