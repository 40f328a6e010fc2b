package crdschema

import (
	"errors"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func shapeOf(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition) *Shape {
	t.Helper()
	shape, err := ShapeOf(crd, "v1")
	if err != nil {
		t.Fatal(err)
	}
	return shape
}

func TestStored(t *testing.T) {
	const status = "{url: x, conditions: [{type: Ready}]}"
	for _, test := range []struct {
		schema, subresources, want string
		keepsConditions            bool
	}{
		{"{type: object, x-kubernetes-preserve-unknown-fields: true}", "{status: {}}", status, true},
		{"{type: object, x-kubernetes-preserve-unknown-fields: true}", "{}", status, false},
		{"{type: object, properties: {url: {type: string}}}", "{status: {}}", "{url: x}", false},
		{"{type: object, x-kubernetes-preserve-unknown-fields: true, properties: {a: {type: integer, default: 1}}}", "{status: {}}", "{a: 1, url: x, conditions: [{type: Ready}]}", true},
	} {
		shape := shapeOf(t, parse[*apiextensionsv1.CustomResourceDefinition](t,
			"spec: {versions: [{name: v1, subresources: "+test.subresources+", schema: {openAPIV3Schema: {type: object, properties: {status: "+test.schema+"}}}}]}"))
		wantJSON(t, shape.Stored(parse[map[string]any](t, status)), test.want)
		if shape.KeepsConditions() != test.keepsConditions {
			t.Errorf("%s with %s: KeepsConditions is not %t", test.schema, test.subresources, test.keepsConditions)
		}
	}
	_, err := ShapeOf(mustCompose(t, ""), "v2")
	wantError(t, err, "has no version v2")
}

func TestCheckOutput(t *testing.T) {
	shape := shapeOf(t, mustCompose(t, `status: {port: 'integer | validation="self != 22"', tags: '[]string | uniqueItems=true', db: {host: string | required=true default=x}}`))
	for _, test := range []struct {
		name  string
		value any
		want  string
	}{
		{"port", int64(80), ""},
		{"port", "80", "status.port"},
		{"port", int64(22), "validation failed"},
		{"tags", []any{"a", "a"}, "Duplicate"},
		{"db", map[string]any{}, ""},
		{"undeclared", true, ""},
	} {
		wantError(t, shape.CheckOutput(test.name, test.value), test.want)
	}
}

func TestDefaulted(t *testing.T) {
	cached := facade(t, "web", "spec: {a: 5}")
	completed := shapeOf(t, mustCompose(t, "spec: {a: integer | default=1, b: {c: string | default=x}}")).Read(cached)
	wantJSON(t, []any{cached.Object["spec"], completed.Object["spec"]}, "[{a: 5}, {a: 5, b: {c: x}}]")
}

func TestRefusal(t *testing.T) {
	spec := field.NewPath("spec", "validation", "openAPIV3Schema", "properties").Key("spec")
	for _, test := range []struct {
		err  error
		want string
	}{
		{errors.New("no causes"), "no causes"},
		{
			apierrors.NewInvalid(runtimeschema.GroupKind{}, "apps", field.ErrorList{
				field.Required(spec.Child("x-kubernetes-validations").Index(0).Child("rule"), "b"),
				field.Required(spec.Child("properties").Key("size").Child("type"), "a"),
			}),
			"the API server refuses the schema: spec.size.type: Required value: a; spec.validation[0].rule: Required value: b",
		},
	} {
		wantError(t, Refusal(test.err), test.want)
	}
}
