// Package pipeline is the stage loop. It compiles a Composition, takes a facade
// through its stages, and tears the stages down in reverse.
//
// It reaches a cluster only through the Cluster interface. Waiting and a stage's
// faults are outcomes, not errors.
package pipeline

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/expanders"
)

// Cluster is where a pass reads, and where its objects go.
type Cluster interface {
	Remover
	expanders.Cluster

	// Kind finds a kind, or returns a *kube.UnknownKindError.
	Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error)
	// Fetch returns any object, or nil.
	Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	// Select returns the objects that match, sorted by name.
	Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error)
	// Child returns a child of any facade as far as it is known without asking, or nil.
	Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	// Record stores the Plan, if its inventory has changed.
	Record(ctx context.Context) error
	// Apply applies objects that are recorded, and returns a result for each.
	Apply(ctx context.Context, stage string, objects []*manifest.Object) []apply.Result
	// Current returns the live object if Apply would leave it as it is, else nil.
	Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object
	// IsFacade says whether the objects of a kind are facades.
	IsFacade(kind kube.Kind) bool
	// FacadeHealth judges a child that is itself a facade.
	FacadeHealth(ctx context.Context, kind kube.Kind, live *kube.Object) health.Verdict
}

// Remover is the part of a Cluster that deletion needs.
type Remover interface {
	// Remove deletes or releases objects, and takes those that are done out of the Plan.
	Remove(ctx context.Context, entries []plan.Entry, how apply.DeleteMode) []apply.Removal
}

// ContextName is the name of the Context that a namespace's facades see.
const ContextName = "context"

// Input is what a pass starts from.
type Input struct {
	Facade *kube.Object
	// Context is the Context of the facade's namespace, or nil.
	Context *kube.Object
	// Inventory is the facade's Plan, which the pass changes.
	Inventory *plan.Inventory
	// Gate is nil if no change needs approval.
	Gate *Gate
	// Rehearsal is nil where there is a cluster.
	Rehearsal Rehearsal
	// Meter may be nil.
	Meter Meter
}

// Meter is told how long each call of an expander takes.
type Meter interface {
	Rendered(expander string, took time.Duration)
}

// pass is one run of a Program over one facade.
type pass struct {
	*Program
	Input
	Outcome

	cluster Cluster
	scope   scope
	// secrets holds every value that is to be hidden. upstream holds only those
	// that the stages so far have passed on, which are the same in every pass.
	secrets, upstream redact.Secrets
	// texts holds the stages whose text goes into the Plan.
	texts []*stageText
	// wanted holds each object rendered so far.
	wanted map[kube.Ref]claim
	// removed holds what this pass has already tried to prune.
	removed map[kube.Ref]apply.Removal
}

// claim says who renders an object.
type claim struct {
	stage  string
	shared bool
}

// Run takes a facade through the stages, up to the first that waits or fails.
func (p *Program) Run(ctx context.Context, cluster Cluster, input Input) Outcome {
	pass := &pass{
		Program: p, Input: input, cluster: cluster, scope: newScope(),
		Outcome: Outcome{Stages: map[string]v1alpha1.StageStatus{}},
		wanted:  map[kube.Ref]claim{}, removed: map[kube.Ref]apply.Removal{},
	}
	input.Inventory.DeclareStages(p.Stages())
	pass.learnOwnSecrets(ctx)
	if input.Gate != nil {
		input.Inventory.ExpireApproved(input.Gate.Basis)
	}
	for i, stage := range p.stages {
		if pass.Halt = pass.runStage(ctx, i); pass.Halt != nil {
			pass.Halt.Stage = stage.name
			break
		}
	}
	if halt := pass.evaluateOutputs(ctx); pass.Halt == nil {
		pass.Halt = halt
	}
	pass.notePending()
	if pass.Halt == nil && len(pass.Pending) == 0 {
		input.Inventory.ExpireApproved("")
	}
	if pass.Halt == nil && input.Gate != nil && input.Gate.Always {
		input.Inventory.RecordFullyApplied(input.Gate.Basis)
	}
	pass.writeTexts()
	pass.redact(&pass.secrets)
	return pass.Outcome
}

// runStage is one turn of the loop: expand, record, apply, check, pass on, prune.
// The prune needs the values to look ahead; the next stage starts only after it.
func (p *pass) runStage(ctx context.Context, index int) *Halt {
	stage := p.stages[index]
	render, halt := p.expand(ctx, stage)
	if halt != nil {
		return halt
	}
	if halt := p.approveStage(ctx, index, render); halt != nil {
		return halt
	}
	if halt := p.record(ctx, stage, render); halt != nil {
		return halt
	}
	results := p.cluster.Apply(ctx, stage.name, render.objects)
	halt = p.check(ctx, stage, render, results)
	// Outputs show the objects of a stage that is not healthy. No stage sees them.
	p.passOn(stage, render, results)
	if halt != nil {
		return halt
	}
	return p.prune(ctx, index)
}

// passOn adds a stage's values and live objects to the scope, if all are there.
func (p *pass) passOn(stage *stage, render *render, results []apply.Result) {
	live := make([]*kube.Object, len(results))
	for i, result := range results {
		live[i] = result.Live
	}
	if len(render.unplaced) == 0 && !slices.Contains(live, nil) {
		p.scope = p.scope.with(stage.name, render.values, live)
	}
}

// record stores a stage's objects before any of them is applied, so that no crash
// can leave one that the Plan does not know.
func (p *pass) record(ctx context.Context, stage *stage, render *render) *Halt {
	// What is made once may differ in every render, which is no reason to write.
	if stage.about.Repeatable || !slices.ContainsFunc(render.objects, madeOnce) || !p.Inventory.HasText(stage.name) || p.changes(ctx, stage, render) {
		p.texts = append(p.texts, &stageText{stage: stage.name, render: render})
	}
	p.writeTexts()
	// An object is not applied until it is watched. If it never can be, its entry
	// would keep the facade from being deleted.
	p.Inventory.Record(stage.name, slices.DeleteFunc(slices.Clone(render.objects), func(object *manifest.Object) bool {
		if object.Policy.Mode == manifest.Shared || p.Inventory.Entry(object.Ref).Stage != "" {
			return false
		}
		_, err := p.cluster.Child(ctx, object.Kind, object.Namespace, object.Name)
		return err != nil
	}))
	if err := p.cluster.Record(ctx); err != nil {
		return Failure(v1alpha1.ReasonApplyFailed, err)
	}
	return nil
}

func madeOnce(object *manifest.Object) bool {
	return object.Policy.Mode == manifest.Once || object.Policy.Mode == manifest.Shared
}

// changes says whether a render differs from what is live.
func (p *pass) changes(ctx context.Context, stage *stage, render *render) bool {
	children := 0
	for _, object := range render.objects {
		if p.cluster.Current(ctx, stage.name, object) == nil {
			return true
		}
		if object.Policy.Mode != manifest.Shared {
			children++
		}
	}
	return len(render.unplaced) > 0 || len(p.Inventory.InStage(stage.name)) != children
}
