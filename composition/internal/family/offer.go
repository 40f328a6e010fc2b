package family

import (
	"context"
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Holder returns the facade whose child an object is, and those above it. There are none if no
// inventory proves that.
func (t Tree) Holder(ctx context.Context, live *kube.Object) (Lineage, error) {
	ref, named := apply.NamedFacade(live)
	if !named || live.Deleting() {
		return Lineage{}, nil
	}
	holder, err := t.Load(ctx, ref)
	if err != nil || holder.Inventory == nil || !apply.IsChildOf(holder.Inventory, live) {
		return Lineage{}, err
	}
	return t.Lineage(ctx, holder)
}

// Offer implements apply.Givers.
func (f *Family) Offer(ctx context.Context, live *kube.Object) (apply.Offer, error) {
	if !f.Exists(ctx) {
		return apply.Offer{}, nil
	}
	theirs, err := f.Holder(ctx, live)
	if err != nil || len(theirs.Members) == 0 {
		return apply.Offer{}, err
	}
	own, err := f.Lineage(ctx, f.Self)
	if err != nil {
		return apply.Offer{}, err
	}
	return decideOffer(live.Ref(), theirs, own), nil
}

// decideOffer says whether the first of own may take an object from the first of theirs.
func decideOffer(object kube.Ref, theirs, own Lineage) apply.Offer {
	holder := theirs.Members[0]
	switch {
	case own.index(object) >= 0, isLeaving(own, theirs):
		// A facade cannot hold itself, and one that is about to go would take the object with it.
		return apply.Offer{}
	case haveAgreed(theirs, own):
		return apply.Offer{From: holder.Inventory}
	case theirs.Root().Ref != own.Root().Ref:
		for _, unproved := range []*Member{own.Unproved, theirs.Unproved} {
			if unproved != nil {
				return apply.Offer{Awaited: fmt.Sprintf("%s has yet to record its nested facades", unproved.Ref)}
			}
		}
		return apply.Offer{}
	case holder.Inventory.Entry(object).Offered, isLeaving(theirs, own):
		return apply.Offer{From: holder.Inventory}
	}
	// Only the holder and those above it can change what the holder renders.
	for _, m := range theirs.Members {
		if m.unrendered() {
			return apply.Offer{Awaited: hasYetToRender(m)}
		}
	}
	return apply.Offer{}
}

func hasYetToRender(m *Member) string {
	return fmt.Sprintf("%s has yet to render all its stages", m.Ref)
}

// isLeaving says whether the first facade of a lineage is about to go, in a way that those of
// another lineage are not.
func isLeaving(lineage, other Lineage) bool {
	for i, m := range lineage.Members {
		if other.index(m.Ref) >= 0 {
			break
		}
		if m.isDeleting() || i+1 < len(lineage.Members) && lineage.Members[i+1].Inventory.Entry(m.Ref).Offered {
			return true
		}
	}
	return false
}

// haveAgreed says whether a facade of one lineage hands its children over to one of the other.
func haveAgreed(givers, takers Lineage) bool {
	for _, giver := range givers.Members {
		at := takers.index(giver.relations().HandingOverTo)
		if at >= 0 && takers.Members[at].relations().TakingFrom == giver.Ref {
			return true
		}
	}
	return false
}

// FinishedJob implements apply.Givers.
func (f *Family) FinishedJob(ref kube.Ref) *v1alpha1.FinishedJob {
	if f.giver == nil {
		return nil
	}
	return f.giver.Inventory.Entry(ref).Finished
}
