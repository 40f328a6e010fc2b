// Package patch applies a stage's patches to the text that it has rendered. It makes no request.
//
// A patch is a value, so no string of the input can change its shape. No error quotes a rendered
// object, which may hold a Secret's value.
package patch

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/limits"
)

// Check says what is wrong with a patch as it is written, or returns nil.
func Check(patch v1alpha1.Patch) error {
	ways := slices.DeleteFunc([]bool{patch.Merge != nil, len(patch.JSON) > 0, patch.Drop}, func(set bool) bool { return !set })
	if len(ways) != 1 {
		return errors.New("a patch needs exactly one of merge, json and drop")
	}
	return nil
}

// Apply returns a render's text with the patches applied. Their expressions have been evaluated.
// Documents that no patch changes keep their text.
func Apply(text []byte, patches []v1alpha1.Patch) ([]byte, error) {
	documents, err := manifest.Parse(text)
	if err != nil {
		return text, nil //nolint:nilerr // the engine parses the text again, and reports the error with its line
	}
	changed := make([]bool, len(documents))
	for i, patch := range patches {
		name := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(patch.Target.Name), `\*`, ".*") + "$")
		matched := false
		for d := range documents {
			for o, content := range documents[d].Objects {
				object := kube.NewObject(content)
				if content == nil || object.GetKind() != patch.Target.Kind || patch.Target.Name != "" && !name.MatchString(object.GetName()) {
					continue
				}
				matched, changed[d] = true, true
				documents[d].Objects[o], err = patchObject(object, patch)
				if err != nil {
					return nil, fmt.Errorf("patches[%d] does not fit %s %s: %w", i, object.GetKind(), object.GetName(), err)
				}
			}
		}
		if !matched && !patch.Optional {
			return nil, fmt.Errorf("patches[%d] matches nothing, since the stage renders no %s: correct its target, or set optional",
				i, strings.TrimSpace(patch.Target.Kind+" "+patch.Target.Name))
		}
	}
	return join(documents, changed)
}

func join(documents []manifest.Document, changed []bool) (text []byte, _ error) {
	for d, document := range documents {
		if !changed[d] {
			text = append(text, document.Text...)
			continue
		}
		for _, object := range document.Objects {
			encoded, err := yaml.Marshal(object)
			if err != nil {
				return nil, errors.New("a patched object cannot be written as YAML")
			}
			if object != nil {
				text = append(append(text, "---\n"...), encoded...)
			}
		}
		if len(text) > limits.RenderBytes {
			return nil, limits.ErrOutput
		}
	}
	return text, nil
}

// patchObject returns nil for an object that is dropped.
func patchObject(object *kube.Object, patch v1alpha1.Patch) (map[string]any, error) {
	switch {
	case patch.Merge != nil:
		return merge(object, patch.Merge.Raw)
	case len(patch.JSON) > 0:
		return applyOperations(object.Object, patch.JSON)
	case patch.Drop:
		return nil, nil
	}
	return object.Object, nil // its merge was one expression, which gave an absent optional
}

func merge(object *kube.Object, text []byte) (map[string]any, error) {
	var patch map[string]any
	if json.Unmarshal(text, &patch) != nil {
		return nil, errors.New("merge must be a map")
	}
	goType := kube.BuiltInTypes()[object.GroupVersionKind()]
	if goType == nil {
		return kube.Merge(object.Object, patch), nil
	}
	merged, err := strategicpatch.StrategicMergeMapPatch(runtime.DeepCopyJSON(object.Object), patch, reflect.New(goType).Interface())
	if err == nil {
		return merged, nil
	}
	if _, key, found := strings.Cut(err.Error(), "does not contain declared merge key: "); found {
		return nil, fmt.Errorf("an item of a list lacks %s, by which that list is merged", key[strings.LastIndex(key, " ")+1:])
	}
	return nil, fmt.Errorf("merge has a field or a directive that a %s cannot have: compare it with the output of segue render", object.GetKind())
}

func applyOperations(object map[string]any, operations []v1alpha1.PatchOperation) (patched map[string]any, _ error) {
	text, _ := json.Marshal(object) // decoded JSON always encodes
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = limits.DocumentBytes
	for i, operation := range operations {
		encoded, _ := json.Marshal([]v1alpha1.PatchOperation{operation})
		step, err := jsonpatch.DecodePatch(encoded)
		if err != nil {
			return nil, fmt.Errorf("json[%d] lacks the value or the from that %s needs", i, operation.Op)
		}
		text, err = step.ApplyWithOptions(text, options)
		switch {
		case errors.Is(err, jsonpatch.ErrTestFailed):
			return nil, fmt.Errorf("json[%d] finds another value at %s", i, operation.Path)
		case err != nil:
			return nil, fmt.Errorf("json[%d] cannot %s %s, since the object has no such place: compare it with the output of segue render", i, operation.Op, operation.Path)
		case len(text) > limits.RenderBytes:
			return nil, limits.ErrOutput
		}
	}
	if json.Unmarshal(text, &patched) != nil || patched == nil {
		return nil, errors.New("the result is no object")
	}
	return patched, nil
}
