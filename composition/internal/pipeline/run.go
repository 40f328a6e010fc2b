// Package pipeline schedules the stages of one facade. For each stage it expands, records,
// applies, checks, prunes and passes on. RunOnDelete takes the onDelete stages, and Teardown deletes
// all stages in reverse.
//
// It knows no client, cache or shard, only a Target. The controller, segue diff and segue
// render run the same code against different targets, and read the same Result.
//
// Its invariants:
//   - A stage runs only after all its ancestors have passed their gates and are pruned, and
//     sees only their values.
//   - A stage that is held back is only ever restored to what was last applied.
//   - An object is in the stored inventory before it is applied.
//   - Nothing that some stage renders, or might render, is pruned. That includes the stages of related facades.
//   - Waiting and failing are results, not errors. Every stage has a result.
//   - No problem, child or output of a run, and no text of the Plan, holds a Secret's value.
package pipeline

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/render"
)

// ContextName is the name of the Context that a namespace's facades see.
const ContextName = "context"

// Input is what a run starts from.
type Input struct {
	Facade *kube.Object
	// Context is the Context of the facade's namespace, or nil.
	Context *kube.Object
	// Inventory is the facade's Plan in memory. The run changes it.
	Inventory *plan.Inventory
	// Approval is nil if no change needs approval.
	Approval *ApprovalPolicy
	// CheckOutput, if set, says why the facade's status would refuse an output's value.
	CheckOutput func(name string, value any) error
	// WaitingSince holds the last run's StageResult.WaitingSince, by the stage's name, and Now
	// is the time of this one.
	WaitingSince map[string]time.Time
	Now          time.Time
	// Repairer is nil if no hook is to run, and the children of stages that are held back are to
	// be left alone.
	Repairer Repairer
	// Family is nil if the run is to know of no other facade.
	Family Family
	// Simulator is nil for a target that really applies.
	Simulator Simulator
	// Meter may be nil.
	Meter render.Meter
	// Secrets, if set, takes the Secret values that the run meets, so that the caller can hide
	// them too.
	Secrets *redact.Secrets
	// Stored is the Plan as an earlier run has left it, or nil.
	Stored *v1alpha1.Plan
	// Renders and Predictions carry over what saves work in later runs. Each may be nil.
	Renders     *render.Cache
	Predictions *Predictions
}

// scheduler is the state of one run.
type scheduler struct {
	program  *compiler.Program
	target   Target
	input    Input
	renderer *render.Renderer
	texts    *planTexts
	quotes   *Quotes
	result   Result

	// rendered holds each object that a stage has rendered so far.
	rendered map[kube.Ref]claim
	// contributions holds what each stage has passed on, by the stage's name.
	contributions map[string]render.Contribution
	// completed holds the stages that have passed their gates and are pruned.
	completed map[string]bool
	// unsettled holds, for each stage that the gate OnChange has let through although it is not healthy,
	// the paths of the values that will change when it recovers.
	unsettled map[string][][]string
	// removals holds each object that the run has tried to prune.
	removals map[kube.Ref]apply.Removal
	// held says, of each object whose prune waits for a related facade, why it does.
	held map[kube.Ref]string
	// recorded holds the stages whose objects are in the inventory as this run renders them.
	recorded map[string]bool
	// visible holds the stages of which related facades can see all that this run renders.
	visible map[string]bool
	// protected lists the facades that this run's getters have read with protect.
	protected []kube.Ref
	// awaitsHandOver says that a stage has passed its gate with an object that is not the facade's yet.
	awaitsHandOver bool
}

// claim says which stage renders an object.
type claim struct {
	stage  string
	shared bool
	// leftByHook says that the stage does not render the object, which a hook of it has left.
	leftByHook bool
}

// Run takes a facade through the stages of a program, as far as they go now. It never waits:
// a stage that is not healthy yet holds back its descendants until a later run.
func Run(ctx context.Context, program *compiler.Program, target Target, input Input) Result {
	s := newScheduler(program, target, input)
	defer s.renderer.Close()
	input.Inventory.DeclareStages(program.StageNames())
	input.Inventory.DeclareEdges(program.Edges())
	input.Inventory.DeclareOnDelete(program.OnDeleteNames())
	if input.Approval != nil {
		input.Inventory.ExpireApproved(input.Approval.Basis)
	}
	s.quotes.LearnLiveSecrets(ctx, target)
	s.usePrediction(ctx)

	for _, stage := range program.Stages {
		result := StageResult{Name: stage.Name, State: Blocked, BlockedBy: s.blockersOf(stage)}
		if len(result.BlockedBy) == 0 {
			result = s.runStage(ctx, stage).withTimeout(stage.Timeout, input.WaitingSince[stage.Name], input.Now)
		}
		result.DependsOn = stage.DependsOn
		s.completed[stage.Name] = result.Completed
		s.result.Stages = append(s.result.Stages, result)
	}

	s.endPrediction()
	s.dropOldEdges()
	s.closeRelations()
	s.repairHeldBack(ctx)
	s.recordDigests(ctx)
	s.evaluateOutputs(ctx)
	s.result.PendingPrune = s.pendingPrune()
	s.closeApprovals()
	s.texts.write()
	s.result.redact(s.renderer.Secrets)
	s.checkOutputs()
	return s.result
}

func newScheduler(program *compiler.Program, target Target, input Input) *scheduler {
	secrets := cmp.Or(input.Secrets, &redact.Secrets{})
	s := &scheduler{
		program: program, target: target, input: input,
		renderer: &render.Renderer{
			Program: program, Cluster: target, Facade: input.Facade, Context: input.Context, TakenOver: input.Inventory.TakenOver,
			Secrets: secrets, Cache: input.Renders, Evaluator: input.Simulator, Meter: input.Meter, StoredRelease: input.Inventory.Release,
		},
		texts:         &planTexts{inventory: input.Inventory, secrets: secrets},
		quotes:        &Quotes{Secrets: secrets, Inventory: input.Inventory, Stored: input.Stored},
		rendered:      map[kube.Ref]claim{},
		contributions: map[string]render.Contribution{},
		completed:     map[string]bool{},
		unsettled:     map[string][][]string{},
		removals:      map[kube.Ref]apply.Removal{},
		held:          map[kube.Ref]string{},
		recorded:      map[string]bool{},
		visible:       map[string]bool{},
	}
	s.renderer.Child = s.findChild
	return s
}

// findChild returns nil unless an object is the facade's.
func (s *scheduler) findChild(ctx context.Context, ref kube.Ref) (*kube.Object, error) {
	entry := s.input.Inventory.Entry(ref)
	if entry.Stage == "" || s.input.Repairer == nil {
		return nil, nil
	}
	return s.input.Repairer.FindChild(ctx, entry)
}

// dropOldEdges leaves a stage only its declared edges, once all its objects are as it is declared.
func (s *scheduler) dropOldEdges() {
	for _, stage := range s.program.Stages {
		isLeftOver := func(entry plan.Entry) bool { return s.rendered[entry.Ref].stage != stage.Name }
		if s.completed[stage.Name] && !slices.ContainsFunc(s.input.Inventory.InStage(stage.Name), isLeftOver) {
			s.input.Inventory.CompleteStage(stage.Name)
		}
	}
}

// blockersOf names the ancestors that hold a stage back. It leaves out those that are only
// held back themselves.
func (s *scheduler) blockersOf(stage *compiler.Stage) []string {
	var blockers []string
	for _, earlier := range s.result.Stages {
		if !earlier.Completed && earlier.State != Blocked && slices.Contains(stage.Ancestors, earlier.Name) {
			blockers = append(blockers, earlier.Name)
		}
	}
	return blockers
}

// scopeOf returns the scope that holds the contributions of some stages.
func scopeOf(stages []string, contributions map[string]render.Contribution) render.Scope {
	var visible []render.Contribution
	for _, name := range stages {
		if contribution, ok := contributions[name]; ok {
			visible = append(visible, contribution)
		}
	}
	return render.NewScope(visible)
}

func isShared(object *manifest.Object) bool { return object.Policy.Mode == manifest.Shared }
