package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
)

// scope is what earlier stages have passed on. It is never changed, only extended
// by copy, so an expander or a look ahead cannot disturb another.
type scope struct {
	values map[string]any
	stages map[string]any
	// givenBy names the stage that first gave each key of values.
	givenBy map[string]string
}

func newScope() scope {
	return scope{values: map[string]any{}, stages: map[string]any{}, givenBy: map[string]string{}}
}

// with adds a stage's values and live objects. Where names clash, the first stays.
func (s scope) with(stage string, values map[string]any, live []*kube.Object) scope {
	next := scope{values: maps.Clone(s.values), stages: maps.Clone(s.stages), givenBy: maps.Clone(s.givenBy)}
	for key, value := range values {
		next.values[key], next.givenBy[key] = value, stage
	}
	objects := make([]any, len(live))
	byKind := map[string]map[string]any{}
	for i, object := range live {
		objects[i] = object.Object
		key := kindKey(object.GetKind())
		if byKind[key] == nil {
			earlier, isMap := next.values[key].(map[string]any)
			byKind[key] = map[string]any{}
			maps.Copy(byKind[key], earlier)
			if _, taken := next.givenBy[key]; !taken {
				next.givenBy[key], isMap = stage, true
			}
			if isMap {
				next.values[key] = byKind[key]
			}
		}
		if _, taken := byKind[key][object.GetName()]; !taken {
			byKind[key][object.GetName()] = object.Object
		}
	}
	next.stages[stage] = objects
	return next
}

func kindKey(kind string) string { return strings.ToLower(kind) }

// clash returns a key of values that an earlier stage has given, and that stage.
func (s scope) clash(values map[string]any) (key, stage string, found bool) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if stage, taken := s.givenBy[key]; taken {
			return key, stage, true
		}
	}
	return "", "", false
}

func (p *pass) variables(s scope) expanders.Input {
	input := expanders.Input{Facade: p.Facade.Object, Values: s.values, Stages: s.stages, TakenOver: p.Inventory.TakenOver}
	if p.Context != nil {
		input.Context = p.Context.Object
	}
	return input
}

// overlap says whether one of the paths lies within one of the others, or holds it.
func overlap(paths, others [][]string) bool {
	return slices.ContainsFunc(paths, func(a []string) bool {
		return slices.ContainsFunc(others, func(b []string) bool {
			n := min(len(a), len(b))
			return slices.Equal(a[:n], b[:n])
		})
	})
}
