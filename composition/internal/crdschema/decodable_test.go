package crdschema

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/config"
)

// awkward holds values at and beyond the edges of Go's types.
var awkward = []any{
	true, int64(1), int64(-1), int64(math.MaxInt32), int64(math.MaxInt32 + 1), int64(math.MinInt32 - 1), int64(math.MaxInt64), 1.5, 1e10, 1e19, -1e19,
	"", "text", "not base64!", "10%", "5m", "1d", "5 m", "999999h999999h", "9999999h", "999999h999999h999999h", "1." + strings.Repeat("9", 28) + "h",
	"2026-01-02", "2026-01-02T03:04:05Z", "2026-01-02T03:04:05.123Z", "2026-01-02T03:04:05.123456Z", "2026-01-02T03:04:05.123456789Z",
	"2026-01-02t03:04:05z", "2026-01-02t03:04:05.123456z", "2026-01-02T03:04:05x123456Z", "2026-01-02T03:04:05.123456+99:99",
	"2026-01-02T03:04:05ZT", "2026-13-02T03:04:05.123456Z", "2026-01-02T25:04:05.123456Z",
	[]any{}, []any{nil}, map[string]any{}, map[string]any{"key": nil},
}

// One stored object that does not decode would fail every list of its kind.
func TestWhatSeguesCRDsAcceptDecodes(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	texts, err := config.CRDs()
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal(text, &crd); err != nil {
			t.Fatal(err)
		}
		kind, accepted := v1alpha1.GroupVersion.WithKind(crd.Spec.Names.Kind), 0
		root := *crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		delete(root.Properties, "metadata") // the server decodes that itself
		tryFields(t, kind.Kind, root, func(path string, value, object any) {
			accepted++
			typed, err := scheme.New(kind)
			if err != nil {
				t.Fatal(err)
			}
			stored, _ := json.Marshal(object) // decoded JSON always encodes
			if err := utiljson.Unmarshal(stored, typed); err != nil {
				t.Errorf("%s accepts %#v, which does not decode: %v", path, value, err)
			}
		})
		if accepted == 0 {
			t.Errorf("%s accepts no value at all", kind.Kind)
		}
	}
}

// tryFields reports each awkward value that a field at any depth accepts, with an
// object that holds nothing else.
func tryFields(t *testing.T, path string, object apiextensionsv1.JSONSchemaProps, accepts func(path string, value, object any)) {
	t.Helper()
	for name, field := range object.Properties {
		path, wrap := path+"."+name, func(value any) any { return map[string]any{name: value} }
		if field.Format == "int32" {
			field.Format = "" // not every API server checks it
		}
		alone, err := newValidator(&apiextensionsv1.JSONSchemaProps{
			Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{name: field},
			XValidations: slices.DeleteFunc(slices.Clone(object.XValidations), func(r apiextensionsv1.ValidationRule) bool {
				return !strings.HasPrefix(r.Rule, "self."+name+".")
			}),
		}, false)
		if err != nil {
			t.Fatal(err)
		}
		for {
			for _, value := range awkward {
				if holder, _ := wrap(value).(map[string]any); len(alone.validate(holder)) == 0 {
					accepts(path, value, holder)
				}
			}
			if field.Items == nil && field.AdditionalProperties == nil {
				break
			}
			outer := wrap
			if field.Items != nil {
				field, wrap = *field.Items.Schema, func(value any) any { return outer([]any{value}) }
			} else {
				field, wrap = *field.AdditionalProperties.Schema, func(value any) any { return outer(map[string]any{"key": value}) }
			}
			path += each
		}
		tryFields(t, path, field, func(path string, value, inner any) { accepts(path, value, wrap(inner)) })
	}
}
