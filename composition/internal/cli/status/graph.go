package status

import "slices"

// graph is a facade's stages, in order. A stage depends only on earlier ones.
type graph []Stage

// isChain says whether every stage depends on all the earlier ones by default.
func (g graph) isChain() bool {
	return !slices.ContainsFunc(g, func(s Stage) bool { return s.DependsOn != nil })
}

// parents names the stages that the one at an index depends on directly. For a stage without
// dependsOn, they are the earlier stages on which no other earlier stage depends.
func (g graph) parents(index int) []string {
	stage := g[index]
	if stage.State == Pruning {
		return nil
	} else if stage.DependsOn != nil {
		return *stage.DependsOn
	}
	var leaves []string
	for _, earlier := range g[:index] {
		leaves = slices.DeleteFunc(leaves, func(name string) bool {
			return earlier.DependsOn == nil || slices.Contains(*earlier.DependsOn, name)
		})
		leaves = append(leaves, earlier.Name)
	}
	return leaves
}

// descendants names the stages that depend on one, directly or not.
func (g graph) descendants(name string) []string {
	reached := []string{name}
	for i, stage := range g {
		if slices.ContainsFunc(g.parents(i), func(parent string) bool { return slices.Contains(reached, parent) }) {
			reached = append(reached, stage.Name)
		}
	}
	return reached[1:]
}
