package apply

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"
)

func TestFill(t *testing.T) {
	for name, test := range map[string]struct{ live, manifest, want, lacking string }{
		"a new key":                    {"data: {a: old}", "data: {a: new, b: new}", "data: {a: old, b: new}", "[data.b]"},
		"an empty value is a value":    {"data: {a: ''}", "data: {a: new, b: ''}", "data: {a: '', b: ''}", "[data.b]"},
		"a list is one value":          {"spec: {ports: [{port: 1}]}", "spec: {ports: [{port: 1, name: a}, {port: 2}]}", "spec: {ports: [{port: 1}]}", "[]"},
		"a value of another type":      {"spec: {a: text}", "spec: {a: {b: c}}", "spec: {a: text}", "[]"},
		"what a server leaves out":     {"spec: {a: 1}", "{spec: {b: false, c: [], d: {}, e: null}, status: {f: 1}}", "spec: {a: 1}", "[]"},
		"labels, but not the policies": {"metadata: {name: a}", "metadata: {finalizers: [f], labels: {l: v}, annotations: {compositions.google.com/apply: fill}}", "metadata: {name: a, labels: {l: v}}", "[metadata.labels.l]"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var live, manifest map[string]any
			g.Expect(yaml.Unmarshal([]byte(test.live), &live)).To(Succeed())
			g.Expect(yaml.Unmarshal([]byte(test.manifest), &manifest)).To(Succeed())
			filled, lacking := fill(live, manifest)
			g.Expect(yaml.Marshal(filled)).To(MatchYAML(test.want))
			g.Expect(fmt.Sprint(lacking)).To(Equal(test.lacking))
			g.Expect(yaml.Marshal(live)).To(MatchYAML(test.live))
		})
	}
}

func TestAnImmutableFieldIsOneLine(t *testing.T) {
	spec := field.NewPath("spec")
	for want, cause := range map[string]*field.Error{
		"spec.template: field is immutable":       field.Invalid(spec.Child("template"), map[string]any{"a": []any{"b: c"}}, "field is immutable"),
		"spec.clusterIP: may not change once set": field.Invalid(spec.Child("clusterIP"), "10.0.0.1", "may not change once set"),
		"spec.completions: field is immutable":    field.Invalid(spec.Child("completions"), 3, "field is immutable"),
		"spec: spec is immutable after creation":  field.Forbidden(spec, "spec is immutable after creation\n-old\n+new"),
	} {
		err := &immutableError{refusal: apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "a", field.ErrorList{cause}), remedy: "undo it"}
		NewWithT(t).Expect(err).To(MatchError("an immutable field would change (" + want + "): undo it"))
	}
}
