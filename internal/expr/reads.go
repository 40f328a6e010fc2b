package expr

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
)

// pathsOf returns, for each mention of a variable, its name and the constant keys that
// follow it. Whatever else the expression does, it does to what lies below such a path.
// A local variable only adds needless paths.
func pathsOf(root ast.Expr) [][]string {
	longest := map[int64][]string{}
	// An operand is visited before the selection that extends its path.
	ast.PostOrderVisit(root, ast.NewExprVisitor(func(node ast.Expr) {
		if node.Kind() == ast.IdentKind {
			longest[node.ID()] = []string{variableName(node)}
			return
		}
		access, ok := asAccess(node)
		if !ok || !access.constant || access.step.InList {
			return
		}
		if path, found := longest[access.operand.ID()]; found {
			delete(longest, access.operand.ID())
			longest[node.ID()] = append(path, access.step.Key)
		}
	}))
	return MergeReads(slices.Collect(maps.Values(longest)))
}

// readsAmong returns the paths under values and stages, with fetched written as values.
func readsAmong(paths [][]string) [][]string {
	var reads [][]string
	for _, path := range paths {
		switch path[0] {
		case valuesVar, stagesVar:
			reads = append(reads, path)
		case fetchedVar:
			reads = append(reads, append([]string{valuesVar}, path[1:]...))
		}
	}
	return MergeReads(reads)
}

// Paths returns all that Eval may read, as inspect.Reader defines it. The caller must not
// change it.
func (x *Expression) Paths() [][]string { return x.program.paths }

// Paths is like Expression.Paths.
func (c *Condition) Paths() [][]string { return c.expression.Paths() }

// Paths is like Expression.Paths.
func (t *Template) Paths() [][]string {
	var paths [][]string
	for _, code := range t.code {
		paths = append(paths, code.program.paths...)
	}
	return MergeReads(paths)
}

// MergeReads returns the union of lists of paths, sorted, and without any path
// that a shorter one covers.
func MergeReads(lists ...[][]string) [][]string {
	all := slices.Concat(lists...)
	slices.SortFunc(all, slices.Compare)
	var merged [][]string
	for _, path := range all {
		if len(merged) > 0 {
			if last := merged[len(merged)-1]; len(last) <= len(path) && slices.Equal(last, path[:len(last)]) {
				continue
			}
		}
		merged = append(merged, path)
	}
	return slices.Clip(merged)
}
