package offline

import (
	"cmp"
	"maps"
	"math"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

const (
	// maxVariants bounds the facades that are made up for one Composition.
	maxVariants = 300
	// largeNumber is past most thresholds, and still short as the length of a loop.
	largeNumber = 100
	// madeUpName is the name of those facades. Unlike madeUp, nothing is substituted for it.
	madeUpName = madeUp + "-it"
)

// variants makes facades that take the branches which the examples may not: one with
// every field set, that one with each other choice in turn, and one with no field that
// may be left out. Strings come from the first example, except in the last facade.
func (c *Composition) variants(examples []*unstructured.Unstructured) (facades []*unstructured.Unstructured, complete bool) {
	seed := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{}}}
	seed.SetGroupVersionKind(c.kind.GroupVersionKind)
	if len(examples) > 0 {
		seed = examples[0]
	} else if c.kind.Namespaced {
		seed.SetNamespace(metav1.NamespaceDefault)
	}
	specs := []any{seed.Object["spec"]}
	complete = true
	if c.definition != nil {
		spec := c.specSchema()
		specs = choices(spec, seed.Object["spec"])
		complete = len(specs) <= maxVariants
		specs = append(specs[:min(len(specs), maxVariants)], choices(spec, nil)[0])
	}
	for _, spec := range specs {
		facade := seed.DeepCopy()
		facade.SetName(madeUpName)
		facade.Object["spec"] = runtime.DeepCopyJSONValue(spec)
		if c.definition != nil {
			c.definition.admitInPlace(facade) // for the defaults
		}
		facades = append(facades, facade)
	}
	return facades, complete
}

// choices returns values of a schema. The first is the fullest, and each other differs
// from it in one place.
func choices(props apiextensionsv1.JSONSchemaProps, seed any) (values []any) {
	for _, allowed := range props.Enum {
		var value any
		if json.Unmarshal(allowed.Raw, &value) == nil {
			values = append(values, value)
		}
	}
	if len(values) > 0 {
		return values
	}
	switch props.Type {
	case "object":
		return objectChoices(props, seed)
	case "array":
		if props.Items == nil || props.Items.Schema == nil {
			return []any{[]any{}}
		}
		items, _ := seed.([]any)
		for _, item := range choices(*props.Items.Schema, append(slices.Clone(items), nil)[0]) {
			values = append(values, []any{item})
		}
		return append(values, []any{})
	case "boolean":
		return []any{true, false}
	case "integer", "number":
		least, most := 0.0, float64(largeNumber)
		if props.Minimum != nil {
			least = math.Ceil(*props.Minimum)
		}
		if props.Maximum != nil {
			most = min(most, math.Floor(*props.Maximum))
		}
		return slices.Compact([]any{int64(max(least, min(2, most))), int64(min(least, most)), int64(max(least, most))})
	}
	if seed == nil || seed == "" {
		seed = madeUpName
	}
	return []any{seed}
}

func objectChoices(props apiextensionsv1.JSONSchemaProps, seed any) []any {
	given, _ := seed.(map[string]any)
	fields := props.Properties
	extra := props.AdditionalProperties
	if extra != nil && extra.Schema != nil {
		key := cmp.Or(append(slices.Sorted(maps.Keys(given)), madeUpName)...)
		fields = map[string]apiextensionsv1.JSONSchemaProps{key: *extra.Schema}
	}
	full := map[string]any{}
	bare := map[string]any{}
	others := map[string][]any{}
	maps.Copy(full, given)
	for name, field := range fields {
		values := choices(field, given[name])
		full[name] = values[0]
		others[name] = values[1:]
		if slices.Contains(props.Required, name) {
			bare[name] = values[0]
		}
	}
	values := []any{full, bare}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		for _, value := range others[name] {
			variant := maps.Clone(full)
			variant[name] = value
			values = append(values, variant)
		}
	}
	return values
}
