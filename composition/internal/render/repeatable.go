package render

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/fieldpath"
)

const randomCause = "the template calls a random or clock function"

// checkRepeatable renders again, and refuses a stage that would be applied without end.
func (r *Renderer) checkRepeatable(ctx context.Context, request Request, output *Output) *diag.Diagnostic {
	next, problem := r.renderAfter(ctx, request, output)
	if problem != nil {
		return problem
	}
	err := compareRenders(request.Stage, output, next)
	if err != nil && request.Stage.LooksUp() {
		// A checksum of a new password may be right only once the chart finds that password.
		last, problem := r.renderAfter(ctx, request, next)
		if problem != nil {
			return problem
		}
		if slices.EqualFunc(output.Objects, next.Objects, func(a, b *manifest.Object) bool { return a.Ref == b.Ref }) {
			err = compareRenders(request.Stage, next, last)
			*output = *next
		}
	}
	if err != nil {
		return diag.Terminal(diag.NotRepeatable, v1alpha1.ReasonEvaluateFailed, err)
	}
	return nil
}

// renderAfter renders a stage as if an earlier render had been applied. Only lookup can tell.
func (r *Renderer) renderAfter(ctx context.Context, request Request, earlier *Output) (*Output, *diag.Diagnostic) {
	snapshot := r.snapshot()
	before := snapshot.assumed
	snapshot.assumed = earlier.Objects
	next, problem := r.render(ctx, request.forValidation())
	// A chart may render an object only while it does not exist. The further checks need that object.
	if len(next.Objects) != len(earlier.Objects) {
		snapshot.assumed = before
	}
	return next, problem
}

// UnrepeatableError says that an object's content differs between two renders of the same input.
type UnrepeatableError struct {
	Ref    kube.Ref
	Fields []fieldpath.Path
	// AllGenerated is set for a Secret or a ConfigMap all of whose keys differ.
	AllGenerated bool

	// suggestsLookup is set for a chart that does not have lookup yet.
	suggestsLookup bool
}

// Error never advises freezing a field that is not generated, which would then miss every later change.
func (e *UnrepeatableError) Error() string {
	remedy := fmt.Sprintf("to keep the field's first value, name it in the annotation %s", v1alpha1.AnnotationIgnoreFields)
	if e.AllGenerated {
		remedy = fmt.Sprintf("to keep its first values, annotate it with %s: fill", v1alpha1.AnnotationApply)
	}
	if e.suggestsLookup {
		remedy = "set lookup: true if the chart looks its generated values up; or, " + remedy
	}
	return fmt.Sprintf("%s differs between two renders of the same input, at %s: %s; %s", e.Ref, e.Fields[0], randomCause, remedy)
}

func compareRenders(stage *compiler.Stage, first, second *Output) error {
	objects := first.Objects
	if stage.LooksUp() {
		// Such an object is released once it is no longer rendered, and lookup goes on finding it.
		objects = slices.DeleteFunc(slices.Clone(objects), func(object *manifest.Object) bool {
			return object.Policy.Keep && !slices.ContainsFunc(second.Objects, func(other *manifest.Object) bool { return other.Ref == object.Ref })
		})
	}
	switch {
	case len(objects) > len(second.Objects) && stage.LooksUp():
		return fmt.Errorf("the chart renders an object only while lookup does not find it, so it would be pruned and created without end: annotate it with %s: keep", v1alpha1.AnnotationOnDelete)
	case len(objects) != len(second.Objects):
		return errors.New("two renders of the same input give different objects: " + randomCause + "; remove the call")
	}
	for i, object := range objects {
		other := second.Objects[i]
		if object.Ref != other.Ref {
			return fmt.Errorf("the name of a %s differs between two renders of the same input: %s; derive the name from the facade", object.Ref.Kind, randomCause)
		}
		if object.Policy.KeepsLiveValues() {
			continue
		}
		if fields := differences(nil, object.WithoutIgnored().Content, other.WithoutIgnored().Content); len(fields) > 0 {
			return &UnrepeatableError{Ref: object.Ref, Fields: fields, AllGenerated: allKeysDiffer(object, fields), suggestsLookup: stage.Chart != nil && !stage.LooksUp()}
		}
	}
	return nil
}

// allKeysDiffer says whether an object is a Secret or a ConfigMap with keys, and each key is among the fields.
func allKeysDiffer(object *manifest.Object, fields []fieldpath.Path) bool {
	if object.Group != "" || object.Ref.Kind != "Secret" && object.Ref.Kind != "ConfigMap" {
		return false
	}
	keys := 0
	for _, section := range []string{"data", "binaryData"} {
		values, _ := object.Content[section].(map[string]any)
		for key := range values {
			keys++
			if !slices.ContainsFunc(fields, func(field fieldpath.Path) bool {
				return len(field) == 2 && field[0].Key == section && field[1].Key == key
			}) {
				return false
			}
		}
	}
	return keys > 0
}

// differences lists the places at or below a path where two values differ.
func differences(at fieldpath.Path, a, b any) (paths []fieldpath.Path) {
	if reflect.DeepEqual(a, b) {
		return nil
	}
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	listA, _ := a.([]any)
	listB, _ := b.([]any)
	switch {
	case isMapA && isMapB:
		both := maps.Clone(mapA)
		maps.Copy(both, mapB)
		for _, key := range slices.Sorted(maps.Keys(both)) {
			paths = append(paths, differences(at.Key(key), mapA[key], mapB[key])...)
		}
	case len(listA) > 0 && len(listA) == len(listB):
		for i := range listA {
			paths = append(paths, differences(at.Index(i), listA[i], listB[i])...)
		}
	default:
		paths = append(paths, at)
	}
	return paths
}
