package offline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/inspect"
)

// missingValue is a value that a stage may read, that its input does not have, and that a
// real cluster might.
type missingValue struct {
	// path starts with a variable. The input has as many of its steps as present says.
	path    fieldpath.Path
	present int
	// object is the simulated object that the path leads into, and field the rest of the path.
	object *kube.Object
	field  fieldpath.Path
}

func (m missingValue) String() string {
	return fmt.Sprintf("%s of %s is not known without a cluster", m.field, m.object.Ref())
}

func variablesOf(input expanders.Input) map[string]any {
	return map[string]any{"facade": input.Facade, "context": input.Context, "values": input.Values, "stages": input.Stages}
}

// missingValues follows paths through the input, and returns each place where one breaks off
// within a simulated object. Those with the longest fields come first.
func (s *simulation) missingValues(input expanders.Input, paths [][]string) []missingValue {
	var all []missingValue
	seen := map[string]bool{}
	var follow func(value any, at fieldpath.Path, rest []string)
	follow = func(value any, at fieldpath.Path, rest []string) {
		if len(rest) == 0 {
			return
		}
		fields, isMap := value.(map[string]any)
		items, _ := value.([]any)
		switch {
		case rest[0] == inspect.Any:
			for i, item := range items {
				follow(item, at.Index(i), rest[1:])
			}
			for _, key := range slices.Sorted(maps.Keys(fields)) {
				follow(fields[key], at.Key(key), rest[1:])
			}
		case fields[rest[0]] != nil:
			follow(fields[rest[0]], at.Key(rest[0]), rest[1:])
		case isMap:
			present := len(at)
			for _, key := range rest {
				if key == inspect.Any {
					at = at.Index(0)
				} else {
					at = at.Key(key)
				}
			}
			missing := s.missingAt(input, at, present)
			if missing != nil && !seen[at.String()] {
				seen[at.String()] = true
				all = append(all, *missing)
			}
		}
	}
	for _, path := range paths {
		follow(variablesOf(input), nil, path)
	}
	slices.SortStableFunc(all, func(a, b missingValue) int { return len(b.field) - len(a.field) })
	return all
}

// missingAt returns the missing value at a path, of whose steps the input has the given number.
// It returns nil unless a cluster might have the value.
func (s *simulation) missingAt(input expanders.Input, path fieldpath.Path, present int) *missingValue {
	if len(path) == 3 && path[0].Key == "facade" && path[1].Key == "metadata" && (slices.Contains(serverFields, path[2].Key) || s.inOnDelete && path[2].Key == deletionField) {
		return &missingValue{path: path, present: present, object: s.facade, field: path[1:]}
	}
	for length := 1; length <= present; length++ {
		value, _ := path[:length].Get(variablesOf(input))
		content, isMap := value.(map[string]any)
		object := s.cluster.partial[address(content)]
		if isMap && object != nil {
			return &missingValue{path: path, present: present, object: object, field: path[length:]}
		}
	}
	return nil
}

// missingInExpression is missingAt for the value that a CEL expression has failed on.
func (s *simulation) missingInExpression(input expanders.Input, missing *cause.Missing) *missingValue {
	if len(missing.Path) == 0 {
		return nil
	}
	path := slices.Clone(missing.Whole)
	if _, ok := variablesOf(input)[path[0].Key]; !ok {
		aliases := map[string]string{"fetched": "values", s.composition.kind.Resource: "facade"}
		path[0].Key = aliases[path[0].Key]
	}
	return s.missingAt(input, path, len(missing.Path)-1)
}

// madeUp is the placeholder for a string that is not known.
const madeUp = "only-a-cluster-knows"

// fill returns a copy of the input that has a placeholder for the value.
func (m missingValue) fill(input expanders.Input) expanders.Input {
	var value any = madeUp
	for _, step := range slices.Backward(m.path[m.present+1:]) {
		if step.InList {
			value = []any{value}
		} else {
			value = map[string]any{step.Key: value}
		}
	}
	filled, _ := m.path[:m.present+1].With(variablesOf(input), value)
	input.Facade, _ = filled["facade"].(map[string]any)
	input.Context, _ = filled["context"].(map[string]any)
	input.Values, _ = filled["values"].(map[string]any)
	input.Stages, _ = filled["stages"].(map[string]any)
	return input
}

// generalRemedy says how to supply a value whose object is not known.
func (o Options) generalRemedy() string {
	return fmt.Sprintf("If a cluster would have it, put the object that holds it in %s.", o.ObservedIn)
}

// remedyFor shows the shortest observed state that has a field of an object.
func (o Options) remedyFor(object *kube.Object, field fieldpath.Path) string {
	value := "VALUE"
	for _, step := range slices.Backward(field[1:]) {
		if step.InList {
			value = "[" + strings.Repeat("{}, ", step.Index) + value + "]"
		} else {
			value = fmt.Sprintf("{%s: %s}", step.Key, value)
		}
	}
	fields := fmt.Sprintf("metadata: {name: %s}, %s: %s", object.GetName(), field[0].Key, value)
	if field[0].Key == "metadata" && strings.HasPrefix(value, "{") {
		fields = fmt.Sprintf("metadata: {name: %s, %s", object.GetName(), value[1:])
	}
	// A getter need not name a version.
	apiVersion := object.GetAPIVersion()
	if strings.HasSuffix(apiVersion, "/") {
		apiVersion += "v1"
	}
	return fmt.Sprintf("Put the object in %s, as kubectl get -o yaml prints it or as short as this:\n    {apiVersion: %s, kind: %s, %s}",
		o.ObservedIn, apiVersion, object.GetKind(), fields)
}
