package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// drainTime is how long a teardown waits for Pods to go before it stores its progress
// and reports the wait. That takes three writes, for what is often over at once.
const drainTime = 5 * time.Second

// drain is a teardown's progress that its Plan does not show. Without it, as after a
// restart, the server is asked about each object again.
type drain struct {
	facade types.UID
	until  time.Time
	stage  string
	// awaited holds the workloads that are going, and gone what has left the inventory.
	awaited []plan.Entry
	gone    []kube.Ref
}

// drainOf returns the progress of a facade's teardown, or nil.
func (p *facadePass) drainOf(facade types.UID) *drain {
	if d := p.notes.of(p.ref).drain; d != nil && d.facade == facade {
		return d
	}
	return nil
}

// stillDraining says whether a pass has nothing to do but wait on.
func (p *facadePass) stillDraining(ctx context.Context) bool {
	d := p.drainOf(p.facade.GetUID())
	if d == nil || time.Until(d.until) <= 0 {
		return false
	}
	for _, entry := range d.awaited {
		kind, err := p.Kind(ctx, entry.GroupKind().WithVersion(entry.Version))
		if err != nil {
			return false
		}
		if live, _ := p.Child(ctx, kind, entry.Namespace, entry.Name); live != nil && live.Deleting() { // the teardown reports a fault
			p.after = max(time.Until(d.until), time.Millisecond)
			return true
		}
	}
	return false
}

// resumeDrain gives the draft what earlier passes have done, and returns their stage.
func (p *facadePass) resumeDrain() (stage string) {
	d := p.drainOf(p.draft.Facade.UID)
	if d == nil {
		return ""
	}
	for _, ref := range d.gone {
		p.draft.Forget(ref)
	}
	return d.stage
}

// drainQuietly keeps a halted teardown's progress in memory, and says whether that will do.
func (p *facadePass) drainQuietly(outcome pipeline.TeardownResult) bool {
	if len(outcome.AwaitingPods) == 0 || p.facade == nil || p.stored == nil || p.stored.Inventory == nil {
		return false
	}
	d := &drain{facade: p.facade.GetUID(), until: time.Now().Add(drainTime), stage: outcome.Blocker().Stage, awaited: outcome.AwaitingPods}
	if earlier := p.drainOf(d.facade); earlier != nil {
		d.until = earlier.until
	}
	left := time.Until(d.until)
	if left <= 0 || p.blockedAt() != "" {
		return false
	}
	for _, stage := range p.stored.Inventory.Stages {
		for _, object := range stage.Objects {
			if ref := plan.RefOf(object.ObjectReference); p.draft.Entry(ref).Stage == "" {
				d.gone = append(d.gone, ref)
			}
		}
	}
	p.notes.edit(p.ref, func(n *note) { n.drain = d })
	p.after = left
	return true
}
