package offline

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/inspect"
)

// lack is a value that a stage may read, and that its input does not have.
type lack struct {
	// path starts with a variable. Its first present steps are there.
	path    fieldpath.Path
	present int
	// object is the stand-in that the path leads into, and field the rest of the path.
	object *kube.Object
	field  fieldpath.Path
}

func (l lack) String() string {
	return fmt.Sprintf("%s of %s is not known without a cluster", l.field, l.object.Ref())
}

func variablesOf(input expanders.Input) map[string]any {
	return map[string]any{"facade": input.Facade, "context": input.Context, "values": input.Values, "stages": input.Stages}
}

// lacks follows paths through the input, and returns each place where one breaks
// off within an object that only stands in. The longest come first.
func (r *rehearsal) lacks(input expanders.Input, paths [][]string) (lacks []lack) {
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
			if l := r.newLack(input, at, present); l != nil && !seen[at.String()] {
				seen[at.String()], lacks = true, append(lacks, *l)
			}
		}
	}
	for _, path := range paths {
		follow(variablesOf(input), nil, path)
	}
	slices.SortStableFunc(lacks, func(a, b lack) int { return len(b.field) - len(a.field) })
	return lacks
}

// newLack returns nil unless a cluster might have the value.
func (r *rehearsal) newLack(input expanders.Input, path fieldpath.Path, present int) *lack {
	if len(path) == 3 && path[0].Key == "facade" && path[1].Key == "metadata" && slices.Contains(serverFields, path[2].Key) {
		return &lack{path, present, r.facade, path[1:]}
	}
	for length := 1; length <= present; length++ {
		value, _ := path[:length].Get(variablesOf(input))
		if content, isMap := value.(map[string]any); isMap && r.partial[address(content)] != nil {
			return &lack{path, present, r.partial[address(content)], path[length:]}
		}
	}
	return nil
}

// lackAt returns the lack at a path that ends in its first missing step, or nil.
// The message quotes the expression, where the path may go on.
func (r *rehearsal) lackAt(input expanders.Input, text, message string) *lack {
	path, err := fieldpath.Parse(text)
	if err != nil || len(path) == 0 {
		return nil
	}
	present := len(path) - 1
	if match := regexp.MustCompile(regexp.QuoteMeta(text) + `(\.\w+\b|\[\d\])+[^(]`).FindString(message); match != "" {
		if whole, err := fieldpath.Parse(match[:len(match)-1]); err == nil {
			path = whole
		}
	}
	if _, known := variablesOf(input)[path[0].Key]; !known {
		path[0].Key = map[string]string{"fetched": "values", r.composition.kind.Resource: "facade"}[path[0].Key]
	}
	return r.newLack(input, path, present)
}

// madeUp stands for a string that is not known.
const madeUp = "only-a-cluster-knows"

// fill returns an input that has a value at the path.
func (l lack) fill(input expanders.Input) expanders.Input {
	var value any = madeUp
	for _, step := range slices.Backward(l.path[l.present+1:]) {
		if step.InList {
			value = []any{value}
		} else {
			value = map[string]any{step.Key: value}
		}
	}
	filled, _ := l.path[:l.present+1].With(variablesOf(input), value)
	input.Facade, _ = filled["facade"].(map[string]any)
	input.Context, _ = filled["context"].(map[string]any)
	input.Values, _ = filled["values"].(map[string]any)
	input.Stages, _ = filled["stages"].(map[string]any)
	return input
}

var awaitedField = regexp.MustCompile(`^waiting for .* have (\S+)$`)

// awaited explains a stage that waits, which without a cluster it would for ever.
func (r *rehearsal) awaited(source stageSource, halt *diag.Diagnostic) diag.Diagnostic {
	problem := faultAt(source.stage, "%s", halt)
	problem.Code, problem.Remedy = diag.MissingValue, r.anyRemedy()
	if match := awaitedField.FindStringSubmatch(halt.Message); match != nil && r.sought != nil && strings.Contains(halt.Message, r.sought.GetName()) {
		if field, err := fieldpath.Parse(match[1]); err == nil {
			problem.Remedy = r.remedy(r.sought, field)
		}
	}
	return problem
}

func (w *world) anyRemedy() string {
	return fmt.Sprintf("If a cluster would have it, put the object that holds it in %s.", w.ObservedIn)
}

// remedy shows the least observed state that has a field.
func (w *world) remedy(object *kube.Object, field fieldpath.Path) string {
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
		w.ObservedIn, apiVersion, object.GetKind(), fields)
}
