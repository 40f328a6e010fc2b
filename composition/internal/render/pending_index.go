package render

import (
	"maps"
	"reflect"
	"slices"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// largestIndex is the largest index of an item that is awaited. Filling in an item makes all
// those before it.
const largestIndex = 255

var statusStep = fieldpath.Step{Key: "status"}

// absentField is a field in the status of a live object that the object does not have.
type absentField struct {
	object *kube.Object
	// field starts with status. The object has as many of its steps as present says.
	field   fieldpath.Path
	present int
}

// owner returns the last map that the object has on the way to the field, and the steps from there.
func (a absentField) owner() (map[string]any, fieldpath.Path) {
	for length := a.present; length > 0; length-- {
		value, _ := a.field[:length].Get(a.object.Object)
		if fields, ok := value.(map[string]any); ok {
			return fields, a.field[length:]
		}
	}
	return a.object.Object, a.field
}

// place is a path in a live object. The zero place is outside any.
type place struct {
	object *kube.Object
	at     fieldpath.Path
}

func (p place) then(step fieldpath.Step) place {
	return place{object: p.object, at: append(slices.Clip(p.at), step)}
}

// statusIndex leads from a part of a stage's input back to the live object that it belongs to.
// The input shares its maps with those objects, whatever variable or getter it has them by.
type statusIndex struct {
	// places has each object, and each map and list in its status.
	places []place
	// byAddress has those of the places that are maps.
	byAddress map[uintptr]place
}

func address(fields map[string]any) uintptr { return reflect.ValueOf(fields).Pointer() }

// indexStatuses indexes the objects that the stages of a scope have applied or fetched, other
// than the facade.
func indexStatuses(scope Scope, facade kube.Ref) *statusIndex {
	index := &statusIndex{byAddress: map[uintptr]place{}}
	for _, contribution := range scope.contributions {
		for _, object := range slices.Concat(contribution.Live, contribution.Output.fetched) {
			if object != nil && object.Ref() != facade {
				index.add(object.Object, place{object: object})
			}
		}
	}
	return index
}

func (s *statusIndex) add(value any, here place) {
	switch value := value.(type) {
	case map[string]any:
		s.places = append(s.places, here)
		s.byAddress[address(value)] = here
		for _, step := range stepsInto(value) {
			if len(here.at) > 0 || step == statusStep {
				s.add(value[step.Key], here.then(step))
			}
		}
	case []any:
		s.places = append(s.places, here)
		for _, step := range stepsInto(value) {
			s.add(value[step.Index], here.then(step))
		}
	}
}

// holds says whether a value is itself a live object, or a map in the status of one.
func (s *statusIndex) holds(value any) bool {
	fields, _ := value.(map[string]any)
	_, found := s.byAddress[address(fields)]
	return found
}

// absentInEqual follows steps from each place that has the same content as a map or list. A
// copy cannot be found by its address, and neither can an empty list.
func (s *statusIndex) absentInEqual(container any, steps fieldpath.Path) []absentField {
	var absent []absentField
	for _, here := range s.places {
		value, _ := here.at.Get(here.object.Object)
		if reflect.DeepEqual(value, container) {
			absent = append(absent, s.follow(value, here, steps)...)
		}
	}
	return absent
}

// absentOnPath follows one of the paths of cause.Details.Operands.
func (s *statusIndex) absentOnPath(input expanders.Input, path fieldpath.Path) []absentField {
	if len(path) < 2 || path[0].Key != cause.ComputedKey || path[1] != statusStep {
		return s.follow(map[string]any{"values": input.Values, "stages": input.Stages}, place{}, path)
	}
	var absent []absentField
	for _, here := range s.places {
		if len(here.at) == 0 {
			absent = append(absent, s.follow(here.object.Object, here, path[1:])...)
		}
	}
	return absent
}

// follow takes steps from a value, and returns each status field at which they break off. A
// computed step leads to every key or item.
func (s *statusIndex) follow(value any, here place, steps fieldpath.Path) []absentField {
	if len(steps) == 0 {
		return nil
	}
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	if known, ok := s.byAddress[address(fields)]; ok {
		here = known
	}

	step := steps[0]
	switch {
	case step.Key == cause.ComputedKey && isList && len(items) == 0:
		return here.lacks(slices.Concat(fieldpath.Path{{InList: true}}, steps[1:]))
	case step.Key == cause.ComputedKey:
		var absent []absentField
		for _, each := range stepsInto(value) {
			absent = append(absent, s.follow(value, here, slices.Concat(fieldpath.Path{each}, steps[1:]))...)
		}
		return absent
	case step.InList && 0 <= step.Index && step.Index < len(items):
		return s.follow(items[step.Index], here.then(step), steps[1:])
	case !step.InList && fields[step.Key] != nil:
		return s.follow(fields[step.Key], here.then(step), steps[1:])
	case step.InList && isList, !step.InList && isMap:
		return here.lacks(steps)
	default:
		return nil // The step does not fit the value's type, which waiting would not change.
	}
}

// stepsInto lists, in order, the steps to the entries of a map or the items of a list.
func stepsInto(value any) []fieldpath.Step {
	var steps []fieldpath.Step
	fields, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if key != cause.ComputedKey {
			steps = append(steps, fieldpath.Step{Key: key})
		}
	}
	items, _ := value.([]any)
	for i := range items {
		steps = append(steps, fieldpath.Step{Index: i, InList: true})
	}
	return steps
}

// lacks returns the field that steps lead to from a place which does not have the first of
// them, or nothing if that is not in a status. The field ends before any computed step.
func (p place) lacks(steps fieldpath.Path) []absentField {
	end := slices.IndexFunc(steps, func(step fieldpath.Step) bool {
		return step.Key == cause.ComputedKey || step.Index > largestIndex || step.Index < -largestIndex
	})
	if end >= 0 {
		steps = steps[:end]
	}
	field := slices.Concat(p.at, steps)
	if p.object == nil || len(steps) == 0 || field[0] != statusStep {
		return nil
	}
	return []absentField{{object: p.object, field: field, present: len(p.at)}}
}
