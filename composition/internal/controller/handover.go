package controller

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// A facade's label says which shard is to serve it, and its Plan's which one does. Only
// the holder of that shard's lease writes for the facade, and its last write is the
// one that changes the Plan's label. So no two processes write for a facade at a time.

var errElsewhere = kube.Stale(errors.New("another shard has yet to hand the facade over"))

// runsFleet says whether this process runs the Compositions and their rollouts.
func (e *engine) runsFleet() bool { return e.shard == shard.Default }

// selector picks what this process caches of a kind that it reads whole. To run the
// fleet takes every facade and Plan.
func (e *engine) selector(kind kube.Kind) string {
	if e.runsFleet() || kind == kube.Contexts || kind == expanderVersionKind {
		return ""
	}
	return e.shard.Selector()
}

// trimForeign keeps of another shard's Plan what counts and rollouts read.
func (e *engine) trimForeign(stored *v1alpha1.Plan) {
	if shard.Of(stored) != e.shard && stored.Inventory != nil {
		stored.Spec.Stages, stored.Inventory.Stages, stored.Approved = nil, nil, nil
		stored.Status.Stages, stored.Status.Outputs, stored.Status.LastPruned = nil, nil, nil
	}
}

// takeCharge says whether the rest of the pass is this process's to run.
func (p *facadePass) takeCharge(ctx context.Context) (inCharge bool, err error) {
	holder, wanted := p.shards()
	switch {
	case holder != p.shard:
		p.Trim()
		return false, p.watchOver(ctx, holder, wanted)
	case p.facade != nil && wanted == p.shard, p.facade == nil && (p.runsFleet() || p.kind.Resource == ""):
		return true, nil
	}
	// To a shard's cache, a facade that has left looks deleted.
	moved, err := p.handOver(ctx)
	if err == nil && !moved && p.facade != nil {
		err = kube.ErrStale
	}
	return !moved && err == nil, err
}

// shards returns the one that serves the facade, and the one that is to.
func (p *facadePass) shards() (holder, wanted shard.Name) {
	switch {
	case p.stored == nil:
		return shard.Of(p.facade), shard.Of(p.facade)
	case p.facade == nil:
		// Any process can tear down what a facade has left behind.
		return shard.Of(p.stored), shard.Default
	}
	return shard.Of(p.stored), shard.Of(p.facade)
}

// handOver gives the Plan to the shard that the stored facade names, if that is another.
func (p *facadePass) handOver(ctx context.Context) (moved bool, err error) {
	var live *kube.Object
	if p.kind.Resource != "" {
		if live, err = p.kube.Get(ctx, p.kind, p.ref.Namespace, p.ref.Name); err != nil {
			return false, fmt.Errorf("reading the facade's shard: %w", err)
		}
	}
	from, to := shard.Of(p.stored), p.shard
	if live != nil {
		to = shard.Of(live)
	}
	if to == from {
		return false, nil
	}
	next := p.stored.DeepCopy()
	delete(next.Labels, v1alpha1.LabelShard)
	if to != shard.Default {
		metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.LabelShard, string(to))
	}
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.AnnotationMoved, "true")
	if err := p.plans.patch(ctx, p.turn, p.stored, next); err != nil {
		return false, err
	}
	p.notes.edit(p.ref, func(n *note) { n.drain = nil })
	log.FromContext(ctx).Info("Handed the facade over", "from", string(from), "to", string(to))
	if p.runsFleet() {
		p.facadeQueue.reader(p.ref).Enqueue() // to serve it, or to watch over it
	}
	return true, nil
}

// watchOver is the fleet's pass over another shard's facade. If that is kept waiting
// by a shard that no process serves, it stands in: to hand it over, or else to say so.
func (p *facadePass) watchOver(ctx context.Context, holder, wanted shard.Name) error {
	var do func(context.Context) error
	switch {
	case !p.runsFleet():
		return nil
	case holder != wanted:
		do = func(ctx context.Context) error {
			moved, err := p.handOver(ctx)
			if err == nil && !moved {
				return kube.ErrStale
			}
			return err
		}
	case p.awaitsShard():
		do = func(ctx context.Context) error { return p.reportUnserved(ctx, holder) }
	default:
		return nil
	}
	stood, err := p.leases.StandIn(ctx, holder, do)
	if !stood {
		p.after = shard.Recheck
	}
	return err
}

// awaitsShard says whether the facade has work for its shard, and has not been told yet
// that none is done.
func (p *facadePass) awaitsShard() bool {
	if p.served == nil {
		return false
	}
	if p.notes.of(p.ref).unserved == p.facade.GetResourceVersion() {
		return false
	}
	_, ready := findCondition(conditionsOf(p.facade), v1alpha1.ConditionReady)
	if observed, stated := ready["observedGeneration"]; ready["reason"] == v1alpha1.ReasonShardUnavailable && (!stated || observed == p.facade.GetGeneration()) {
		return false
	}
	if p.stored == nil || !plan.Describes(p.stored, p.facade) || p.facade.Deleting() {
		return true
	}
	// A paused facade keeps the annotation.
	return p.stored.Annotations[v1alpha1.AnnotationMoved] != "" && pipeline.PauseOf(p.facade) == "" && !p.served.operation.Paused
}

func (p *facadePass) reportUnserved(ctx context.Context, name shard.Name) error {
	message := fmt.Sprintf("no process serves %s: start segue controller --shard %s, or change the label %s", name, string(name), v1alpha1.LabelShard)
	if err := name.Check(); err != nil {
		message = fmt.Sprintf("the label %s: %v", v1alpha1.LabelShard, err)
	}
	state := wrong(v1alpha1.ReasonShardUnavailable, message)
	if err := p.writeFacadeStatus(ctx, state, v1alpha1.PlanStatus{}, nil); err != nil {
		return err
	}
	// The event is all that a facade gets whose CRD keeps no conditions.
	p.events.record(p.subject(), state.notice())
	p.notes.edit(p.ref, func(n *note) { n.unserved = p.facade.GetResourceVersion() })
	return nil
}

// leaveTo ends the pass if the server shows the facade's Plan in another shard.
func (p *facadePass) leaveTo(live *v1alpha1.Plan) error {
	if p.elsewhere = shard.Of(live) != p.shard; p.elsewhere {
		return errElsewhere
	}
	return nil
}
