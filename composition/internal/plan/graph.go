package plan

import (
	"slices"
)

// The inventory has the edges of the graph of stages, because a deletion has nothing else to
// go by. They describe the live objects, which may be older than the Composition.

// DeclareEdges gives the ancestors of each declared stage that has dependsOn. Any other
// depends on every earlier stage. A stage keeps its old edges as well until CompleteStage,
// because its live objects may still need what they depended on.
func (inv *Inventory) DeclareEdges(ancestors map[string][]string) {
	inv.declaredEdges = ancestors
	for _, stage := range inv.declared {
		old, hadEdges := inv.edges[stage]
		declared, hasEdges := ancestors[stage]
		if !hadEdges {
			continue
		}
		if !hasEdges {
			inv.setEdges(stage, nil)
			continue
		}
		both := slices.DeleteFunc(slices.Clone(declared), func(name string) bool { return slices.Contains(old, name) })
		inv.setEdges(stage, new(append(slices.Clone(old), both...)))
	}
}

// CompleteStage records that a stage's objects are applied and pruned as it is declared, so
// that only its declared edges hold.
func (inv *Inventory) CompleteStage(stage string) {
	if declared, ok := inv.declaredEdges[stage]; ok {
		inv.setEdges(stage, &declared)
	} else {
		inv.setEdges(stage, nil)
	}
}

// setEdges sets a stage's ancestors. With nil, they are all the earlier stages.
func (inv *Inventory) setEdges(stage string, ancestors *[]string) {
	old, had := inv.edges[stage]
	if ancestors == nil {
		inv.changed = inv.changed || had
		delete(inv.edges, stage)
		return
	}
	inv.changed = inv.changed || !had || !slices.Equal(old, *ancestors)
	inv.edges[stage] = append([]string{}, *ancestors...)
}

// DependsOn says whether the objects of a stage may depend on those of an earlier one.
func (inv *Inventory) DependsOn(stage, earlier string) bool {
	ancestors, hasEdges := inv.edges[stage]
	return !hasEdges || slices.Contains(ancestors, earlier)
}

// HealthyWith returns the digest of the manifests with which a stage was last healthy, or "".
func (inv *Inventory) HealthyWith(stage string) string { return inv.healthyWith[stage] }

// SetHealthyWith records that digest, or with "" that there is none.
func (inv *Inventory) SetHealthyWith(stage, digest string) {
	inv.changed = inv.changed || inv.healthyWith[stage] != digest
	if digest == "" {
		delete(inv.healthyWith, stage)
	} else {
		inv.healthyWith[stage] = digest
	}
}
