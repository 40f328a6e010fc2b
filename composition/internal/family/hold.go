package family

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// HoldPrunes says which of some entries must not be pruned yet, and why. All wait while a relative has
// yet to render a change. After that, an entry waits until the relative that renders it has taken it.
// A nested facade waits in the same way for its own children. claimed holds the objects that this
// facade's later stages will render, which its inventory may not show yet.
func (f *Family) HoldPrunes(ctx context.Context, due []plan.Entry, claimed map[kube.Ref]bool) (map[kube.Ref]string, error) {
	if !f.Exists(ctx) {
		return nil, nil
	}
	members, behind, err := f.members(ctx, due)
	if err == nil && behind == nil {
		behind, err = f.firstBehind(ctx, members)
	}
	if err != nil {
		return nil, err
	}
	if behind != nil {
		return holdAll(due, hasYetToRender(behind)+", and may take it over"), nil
	}
	for _, m := range members {
		if m.Ref != f.Self.Ref {
			continue
		}
		if giver := m.giverAbove(); giver != nil {
			return holdAll(due, fmt.Sprintf("%s is handing its children over, and the taker may render it", giver.Ref)), nil
		}
		m.claimed = claimed
	}
	return f.wanted(ctx, due, members, members)
}

func holdAll(entries []plan.Entry, reason string) map[kube.Ref]string {
	held := map[kube.Ref]string{}
	for _, entry := range entries {
		held[entry.Ref] = "waiting, since " + reason
	}
	return held
}

// giverAbove returns a facade above this one whose hand-over is under way, or nil.
func (m *Member) giverAbove() *Member {
	for above := m.parent; above != nil; above = above.parent {
		if relations := above.relations(); relations.HandingOverTo.Name != "" && !relations.HandedOver {
			return above
		}
	}
	return nil
}

// HoldTeardown says why the children of a facade that is being deleted must not go yet, or returns "".
// It is for a facade that has taken a child, which may have happened just as a relative wanted it back.
func (f *Family) HoldTeardown(ctx context.Context) (string, error) {
	if !f.Self.relations().Received || !f.Exists(ctx) {
		return "", nil
	}
	members, _, err := f.members(ctx, nil)
	if err != nil {
		return "", err
	}
	return f.firstWanted(ctx, members, members)
}

// members returns the whole family, or else the facade that keeps it from being known. due lists the
// entries that are about to go.
func (f *Family) members(ctx context.Context, due []plan.Entry) (members []*Member, unproved *Member, _ error) {
	lineage, err := f.Lineage(ctx, f.Self)
	if err != nil || lineage.Unproved != nil {
		return nil, lineage.Unproved, err
	}
	root, err := f.Load(ctx, lineage.Root().Ref)
	if err != nil {
		return nil, nil, err
	}
	members, err = f.descendants(ctx, root)
	for _, m := range members {
		isDue := slices.ContainsFunc(due, func(entry plan.Entry) bool { return entry.Ref == m.Ref })
		m.leaving = m.leaving || isDue || m.parent != nil && m.parent.leaving
	}
	return members, nil, err
}

// firstBehind returns a member that stays and may yet render something new, or nil.
func (f *Family) firstBehind(ctx context.Context, members []*Member) (*Member, error) {
	others := slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return m.leaving || m.Ref == f.Self.Ref })
	at := slices.IndexFunc(others, (*Member).unrendered)
	if at >= 0 {
		return others[at], nil
	}
	return f.controller.Behind(ctx, others)
}

// firstWanted returns the reason for which a taker holds back one of the facade's entries, or "".
func (f *Family) firstWanted(ctx context.Context, givers, takers []*Member) (string, error) {
	entries := f.Self.Inventory.All()
	held, err := f.wanted(ctx, entries, givers, takers)
	for _, entry := range entries {
		if held[entry.Ref] != "" {
			return held[entry.Ref], nil
		}
	}
	return "", err
}

// wanted returns those of the facade's entries whose deletion would lose an object that one of the
// takers renders. givers includes the facades that are nested in this one.
func (f *Family) wanted(ctx context.Context, entries []plan.Entry, givers, takers []*Member) (map[kube.Ref]string, error) {
	held := map[kube.Ref]string{}
	check := func(holder *Member, object plan.Entry, goesWith kube.Ref) error {
		at := slices.IndexFunc(takers, func(m *Member) bool { return m.Ref != holder.Ref && m.renders(object.Ref) })
		if at < 0 || held[goesWith] != "" {
			return nil
		}
		live, err := f.controller.Object(ctx, object)
		if live != nil && !live.Deleting() && apply.IsChildOf(holder.Inventory, live) {
			held[goesWith] = fmt.Sprintf("waiting for %s to take over %s", takers[at].Ref, object.Ref)
		}
		return err
	}
	for _, entry := range entries {
		if err := check(f.Self, entry, entry.Ref); err != nil {
			return nil, err
		}
		for _, m := range givers {
			if m.Inventory == nil || !m.isWithin(entry.Ref, f.Self.Ref) {
				continue
			}
			for _, object := range m.Inventory.All() {
				if err := check(m, object, entry.Ref); err != nil {
					return nil, err
				}
			}
		}
	}
	return held, nil
}

// renders says whether a facade stays, and wants an object.
func (m *Member) renders(object kube.Ref) bool {
	if m.leaving || m.Inventory == nil {
		return false
	}
	entry := m.Inventory.Entry(object)
	return entry.Stage != "" && !entry.Offered || m.claimed[object]
}

// isWithin says whether a facade is a certain child of another, or is nested in that child.
func (m *Member) isWithin(child, of kube.Ref) bool {
	return m.parent != nil && (m.Ref == child && m.parent.Ref == of || m.parent.isWithin(child, of))
}
