package plan

import (
	"maps"
	"slices"

	"github.com/segue-project/segue/composition/internal/manifest"
)

// SetPredicted has the Plan that is first stored also name objects which its stages are expected to
// render. They are no entries in memory. If Record is then given just such objects, nothing has to
// be stored before they are applied. With nil, the next write leaves out those that are still predicted.
func (inv *Inventory) SetPredicted(entries []Entry) {
	inv.changed = inv.changed || len(inv.predicted)+len(entries) > 0
	inv.predicted = entries
}

// isStoredAhead says whether the stored Plan has a stage's objects already.
func (inv *Inventory) isStoredAhead(stage string, objects []*manifest.Object) bool {
	inStage := slices.DeleteFunc(slices.Clone(inv.predicted), func(entry Entry) bool { return entry.Stage != stage })
	isNew := func(object *manifest.Object) bool {
		return object.Policy.Mode != manifest.Shared && (inv.entries[object.Ref] != nil ||
			!slices.Contains(inStage, Entry{Ref: object.Ref, Version: object.Kind.Version, Stage: stage}))
	}
	return !inv.changed && len(inStage) > 0 && !slices.Contains(inv.order, stage) && !slices.ContainsFunc(objects, isNew)
}

// withPredicted returns the inventory as it is stored.
func (inv *Inventory) withPredicted() *Inventory {
	if len(inv.predicted) == 0 {
		return inv
	}
	stored := *inv
	stored.entries, stored.edges, stored.order = maps.Clone(inv.entries), maps.Clone(inv.edges), slices.Clone(inv.order)
	for _, entry := range inv.predicted {
		if stored.entries[entry.Ref] == nil && !slices.Contains(inv.order, entry.Stage) {
			stored.Add(entry)
		}
	}
	return &stored
}
