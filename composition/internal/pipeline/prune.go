package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// prune removes what has left the stages up to this one, unless a later stage
// renders it or might. What is left now is looked at again after each later stage.
// The objects of stages that the Composition no longer has go after the last, and
// so do Namespaces and CRDs, which may hold what a later stage has yet to prune.
func (p *pass) prune(ctx context.Context, index int) *Halt {
	leftovers := p.withoutAliases(p.leftovers(ctx, index, index+1))
	if halt := p.approvePrune(ctx, p.stages[index].name, leftovers); halt != nil {
		return halt
	}
	if halt := p.remove(ctx, leftovers); halt != nil {
		return halt
	}
	if index == len(p.stages)-1 {
		p.Inventory.DropUndeclared()
	}
	return nil
}

// leftovers returns what is certain to be pruned after a stage. The scope has the
// values of the stages before from.
func (p *pass) leftovers(ctx context.Context, index, from int) []plan.Entry {
	last := index == len(p.stages)-1
	passed := p.Program.Stages()[:index+1]
	leftovers := p.Inventory.Entries(func(entry plan.Entry) bool {
		_, wanted := p.wanted[entry.Ref]
		_, tried := p.removed[entry.Ref]
		return !wanted && !tried && (last || slices.Contains(passed, entry.Stage) && !manifest.RankOf(entry.Ref).HoldsObjects())
	})
	if len(leftovers) > 0 && !last {
		claimed, certain := p.lookAhead(ctx, from, p.scope)
		leftovers = slices.DeleteFunc(leftovers, func(entry plan.Entry) bool { return !certain || claimed[entry.Ref] })
	}
	return leftovers
}

// withoutAliases forgets the entries that are a wanted object under another name.
// Two API groups can serve the same objects.
func (p *pass) withoutAliases(leftovers []plan.Entry) []plan.Entry {
	if len(leftovers) == 0 {
		return nil
	}
	wanted := make(map[types.UID]bool, len(p.wanted))
	for ref := range p.wanted {
		wanted[p.Inventory.Entry(ref).UID] = true
	}
	return slices.DeleteFunc(leftovers, func(entry plan.Entry) bool {
		alias := entry.UID != "" && wanted[entry.UID]
		if alias {
			p.Inventory.Forget(entry.Ref)
		}
		return alias
	})
}

// remove prunes stage by stage, in reverse.
func (p *pass) remove(ctx context.Context, leftovers []plan.Entry) *Halt {
	if len(leftovers) == 0 {
		return nil
	}
	for _, stage := range slices.Backward(p.Inventory.Stages()) {
		entries := slices.DeleteFunc(slices.Clone(leftovers), func(e plan.Entry) bool { return e.Stage != stage })
		if entries = p.withoutOccupied(entries); len(entries) == 0 {
			continue
		}
		var halts []*Halt
		for _, removal := range p.cluster.Remove(ctx, entries, apply.Prune) {
			p.removed[removal.Ref] = removal
			p.Retry = p.Retry || removal.Result == apply.Terminating && removal.Unwatched
			if removal.Err != nil {
				halts = append(halts, Failure(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot prune %s: %w", removal.Ref, removal.Err)))
			} else if removal.Acted {
				p.notePruned(removal)
			}
		}
		if len(halts) > 0 {
			return merge(halts)
		}
	}
	return nil
}

// withoutOccupied queues the Namespaces and CRDs while anything that was pruned before
// them is still there: what they hold for good can be judged only once it has gone.
func (p *pass) withoutOccupied(entries []plan.Entry) []plan.Entry {
	for _, earlier := range p.removed {
		if earlier.Done() {
			continue
		}
		return slices.DeleteFunc(entries, func(entry plan.Entry) bool {
			holds := manifest.RankOf(entry.Ref).HoldsObjects()
			if holds {
				p.removed[entry.Ref] = apply.Removal{Entry: entry, Result: apply.Queued}
			}
			return holds
		})
	}
	return entries
}

func (p *pass) notePruned(removal apply.Removal) {
	status, notice := "Deleted", Event{Reason: "Pruned", Message: fmt.Sprintf("Deleted %s, which stage %q no longer renders", removal.Ref, removal.Stage)}
	if removal.Result == apply.Released {
		status, notice = "Released: "+removal.Reason, released(removal)
	}
	p.Pruned = append(p.Pruned, v1alpha1.ChildStatus{ObjectReference: plan.Reference(removal.Ref, removal.Version), Status: status})
	p.Events = append(p.Events, notice)
	p.trace(removal.Stage, "%s", notice.Message)
}

func released(removal apply.Removal) Event {
	return Event{Reason: "Released", Message: fmt.Sprintf("Left %s in place: %s", removal.Ref, removal.Reason)}
}

// notePending lists what has left a stage that was applied, or whose stage has left
// the Composition, and is still in the inventory.
func (p *pass) notePending() {
	declared := p.Program.Stages()
	for _, entry := range p.Inventory.Entries(func(entry plan.Entry) bool {
		_, wanted := p.wanted[entry.Ref]
		_, applied := p.Outcome.Stages[entry.Stage]
		return !wanted && (applied || !slices.Contains(declared, entry.Stage))
	}) {
		status := "waiting until it is certain that no stage renders it"
		if removal, tried := p.removed[entry.Ref]; tried {
			status = describeRemoval(removal)
		}
		p.Pending = append(p.Pending, v1alpha1.ChildStatus{ObjectReference: plan.Reference(entry.Ref, entry.Version), Status: status})
	}
}

// describeRemoval says why an object is still there.
func describeRemoval(removal apply.Removal) string {
	switch {
	case removal.Err != nil:
		return removal.Err.Error()
	case removal.Result == apply.Queued:
		return "waiting for other objects to go first"
	case len(removal.Finalizers) > 0:
		return "waiting for its finalizers: " + strings.Join(removal.Finalizers, ", ")
	default:
		return "waiting for it to terminate"
	}
}
