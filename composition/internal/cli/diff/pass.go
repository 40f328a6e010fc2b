package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// pass is the pipeline's Cluster and Rehearsal for one dry run over one facade, and
// the Cache of its apply.Set.
type pass struct {
	*subject

	set     apply.Set
	pending definitions
	// direct says to read children one by one, since the lists have proved stale.
	direct bool
	// guide and vary are set in a probe: the pass that it repeats, and what it does
	// to the values that cannot be known.
	guide *pass
	vary  variation

	stages []*stageRun
	// effects holds what the pass would leave of each object that it handles, and
	// foreign the same for the facades above and below it.
	effects, foreign map[kube.Ref]*effect
	changes          []*change
	nested           []*finding
	waits            []report.Remark
	outcome          pipeline.Result
	// cascaded says that a nested facade is deleted.
	cascaded bool
	// outputsKnown says that the outcome's outputs are those that a real pass would give.
	outputsKnown bool
	// err ends the command.
	err error

	mu sync.Mutex
	// met holds each object as the server first showed it during an apply.
	met map[kube.Ref]*kube.Object
}

// effect is an object after its stage.
type effect struct {
	// live is nil for an object that is deleted.
	live   *kube.Object
	object *manifest.Object
	stage  *stageRun
	// changed says that the object or what it stands for is not left as it is.
	changed bool
	// fresh says that the server has yet to give it a UID and the like.
	fresh bool
	// moving says that its status is yet to change, and lacking that it will have
	// fields which it has not now.
	moving, lacking bool
	// nested is the finding for a child that is a facade, if it has one.
	nested *finding
	// unready says that such a child is not Ready now.
	unready bool
}

func (s *subject) newPass(pending definitions) *pass {
	p := &pass{subject: s, pending: pending, effects: map[kube.Ref]*effect{}, foreign: map[kube.Ref]*effect{}, met: map[kube.Ref]*kube.Object{}}
	if s.parent != nil {
		maps.Copy(p.foreign, s.parent.foreign)
		maps.Copy(p.foreign, s.parent.effects)
	}
	for i, name := range s.program.StageNames() {
		p.stages = append(p.stages, &stageRun{name: name, index: i})
	}
	return p
}

func (p *pass) run(ctx context.Context) error {
	if err := p.open(ctx); err != nil {
		return err
	}
	facade := p.facade
	if p.guide != nil && p.live == nil {
		facade = p.vary.of(&effect{live: facade, fresh: true})
	}
	input := pipeline.Input{Facade: facade, Context: p.context, Inventory: p.set.Inventory, Simulator: p}
	if p.lacks != "" {
		input.Approval = &pipeline.ApprovalPolicy{Always: true, Previewer: p.set, Refusal: fmt.Sprintf(
			"the revision %s changes nothing, since the schema no longer has its field %s: move the facade to a newer revision", p.revision.Name, p.lacks)}
	}
	p.outcome = pipeline.Run(ctx, p.program, p, input)
	return cmp.Or(context.Cause(ctx), p.err)
}

// Kind implements pipeline.Target.
func (p *pass) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	return p.kindWith(ctx, p.pending, gvk)
}

// KindRemoved implements apply.Cache, for a kind that discovery does not have.
func (p *pass) KindRemoved(context.Context, schema.GroupKind) (bool, error) { return true, nil }

// Child implements pipeline.Target.
func (p *pass) Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	if stored, exists, _ := p.Forecast.stored(ctx, kind); exists && p.direct { // the list reports a fault
		return p.client.Get(ctx, stored, namespace, name)
	}
	return p.listed(ctx, kind, namespace, name, plan.MemberLabel)
}

// RecordChildWrite implements apply.Cache.
func (p *pass) RecordChildWrite(_ kube.Kind, object *kube.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.met[object.Ref()] == nil {
		p.met[object.Ref()] = object
	}
}

// InvalidateChild implements apply.Cache. No request has changed anything.
func (p *pass) InvalidateChild(kube.Kind, kube.Ref) {}

// effectOn returns nil for an object that would be left alone.
func (p *pass) effectOn(ref kube.Ref) *effect { return cmp.Or(p.effects[ref], p.foreign[ref]) }

// FetchAs implements apply.Cache.
func (p *pass) FetchAs(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	if e := p.effectOn(ref); e != nil {
		return p.vary.of(e), nil
	} else if ref == p.facade.Ref() {
		return p.facade, nil
	} else if e := p.edits[ref]; e != nil && e.used.Load() {
		return e.after, nil
	}
	return p.get(ctx, client, kind, namespace, name)
}

// Fetch implements pipeline.Target.
func (p *pass) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, err := p.FetchAs(ctx, p.set.Actor(), kind, namespace, name)
	p.learn(object)
	return object, err
}

// Select implements pipeline.Target.
func (p *pass) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	listed, err := p.list(ctx, p.set.Actor(), kind, namespace, selector.String())
	objects := map[kube.Ref]*kube.Object{}
	maps.Copy(objects, listed)
	for _, effects := range []map[kube.Ref]*effect{p.foreign, p.effects} {
		for ref, e := range effects {
			if ref == kind.Ref(namespace, ref.Name) {
				objects[ref] = p.vary.of(e)
			}
		}
	}
	var selected []*kube.Object
	for _, ref := range slices.SortedFunc(maps.Keys(objects), func(a, b kube.Ref) int { return cmp.Compare(a.Name, b.Name) }) {
		if object := objects[ref]; object != nil && selector.Matches(labels.Set(object.GetLabels())) {
			p.learn(object)
			selected = append(selected, object)
		}
	}
	return selected, err
}

// StoreInventory implements pipeline.Target. The Plan is kept nowhere.
func (p *pass) StoreInventory(context.Context) error { return nil }

// Current implements pipeline.Target.
func (p *pass) Current(ctx context.Context, stage string, object *manifest.Object) *kube.Object {
	return p.set.Current(ctx, stage, object)
}

// IsFacade implements pipeline.Target.
func (p *pass) IsFacade(kind kube.Kind) bool { return p.compositions[crdName(kind)] != nil }

// FacadeHealth implements pipeline.Target. Apply has read the Plan.
func (p *pass) FacadeHealth(_ context.Context, _ kube.Kind, live *kube.Object) health.Verdict {
	if e := p.effects[live.Ref()]; e != nil && e.unready {
		return health.Verdict{State: health.Waiting, Message: "it is not Ready"}
	}
	return health.Verdict{State: health.Ready}
}

// Health implements pipeline.Simulator. What changes is taken to become healthy, and
// so is what is not healthy now, or the forecast for an edit would end there.
func (p *pass) Health(object *manifest.Object, verdict health.Verdict) health.Verdict {
	e, ready := p.effects[object.Ref], health.Verdict{State: health.Ready}
	switch {
	case e == nil: // a look ahead
		return verdict
	case p.guide != nil:
		return ready
	case e.nested != nil && e.nested.Failure != nil && !e.nested.Failure.Already:
		return health.Verdict{State: health.Failed, Message: e.nested.Failure.String()}
	case e.changed, verdict.State == health.Ready:
		return ready
	case !p.moved && !p.anyEffect(func(e *effect) bool { return e.changed }):
		return verdict
	}
	e.moving, e.lacking = true, true
	p.waits = append(p.waits, report.Remark{Stage: e.stage.name, Message: object.String() + " is not healthy now, which holds up the stage's prunes and the later stages: " + verdict.Message})
	return ready
}

func (p *pass) anyEffect(match func(*effect) bool) bool {
	return slices.ContainsFunc(slices.AppendSeq(slices.Collect(maps.Values(p.effects)), maps.Values(p.foreign)), match)
}
