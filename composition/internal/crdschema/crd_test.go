package crdschema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// composed makes the CRD of a schema with these fields besides its kind.
func composed(t *testing.T, fields string) (*apiextensionsv1.CustomResourceDefinition, error) {
	t.Helper()
	return ForComposition(parse[v1alpha1.CompositionSpec](t, "schema: {kind: App, "+fields+"}"))
}

func mustCompose(t *testing.T, fields string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	crd, err := composed(t, fields)
	if err != nil {
		t.Fatal(err)
	}
	return crd
}

func rootOf(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.JSONSchemaProps {
	return crd.Spec.Versions[0].Schema.OpenAPIV3Schema
}

func wantJSON(t *testing.T, got any, want string) {
	t.Helper()
	encoded, err := json.Marshal(got)
	if err != nil {
		t.Fatal(err)
	}
	if kube.Digest(parse[any](t, string(encoded))) != kube.Digest(parse[any](t, want)) {
		t.Errorf("got %s, want %s", encoded, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if part == "" && err != nil || part != "" && (err == nil || !strings.Contains(err.Error(), part)) {
		t.Errorf("got the error %v, want %q", err, part)
	}
}

func TestCRDName(t *testing.T) {
	for spec, want := range map[string]string{
		"schema: {kind: Policy}":                                "policies.facade.compositions.google.com",
		"schema: {kind: Redis, plural: rs, group: example.com}": "rs.example.com",
		"{inputAPIGroup: as.example.com, schema: {kind: B}}":    "as.example.com",
	} {
		parsed := parse[v1alpha1.CompositionSpec](t, spec)
		if got := CRDName(parsed); got != want {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
		if crd, err := ForComposition(parsed); err != nil || Defines(parsed) != (crd.Name == want) {
			t.Errorf("%s: Defines is %t, and the CRD is %v, %v", spec, Defines(parsed), crd, err)
		}
	}
}

func TestNamesAndColumns(t *testing.T) {
	crd := mustCompose(t, `scope: Cluster, apiVersion: v2, plural: appz, shortNames: [ap], additionalPrinterColumns: [
		{name: Size, type: integer, jsonPath: .spec.size}, {name: STAGE, type: string, jsonPath: .spec.stage}]`)
	wantJSON(t, crd.Spec.Names, "{kind: App, listKind: AppList, plural: appz, singular: app, shortNames: [ap], categories: [facade, facades]}")
	var columns []string
	for _, column := range crd.Spec.Versions[0].AdditionalPrinterColumns {
		columns = append(columns, column.Name)
	}
	wantJSON(t, []any{crd.Spec.Scope, crd.Spec.Versions[0].Name, columns}, "[Cluster, v2, [Ready, STAGE, Reason, Message, Size, Age]]")
	wantJSON(t, mustCompose(t, "").Spec.Scope, "Namespaced")
}

func TestSpec(t *testing.T) {
	for _, test := range []struct {
		name, fields, want string
		required           bool
	}{
		{"none", "", "{type: object, default: {}, x-kubernetes-preserve-unknown-fields: true}", false},
		{"required", "spec: {a: string | required=true}", "{type: object, required: [a], properties: {a: {type: string}}}", true},
		{"quote in a default", `spec: {a: 'string | default="x\"y"'}`, `{type: object, default: {}, properties: {a: {type: string, default: 'x"y'}}}`, false},
		{
			"types", `types: {Name: string | required=true, Port: {name: Name | required=true maxLength=5}}, spec: {a: "map[string][]Port"}`,
			`{type: object, default: {}, properties: {a: {type: object, additionalProperties: {type: array, items:
				{type: object, required: [name], properties: {name: {type: string, maxLength: 5}}}}}}}`, false,
		},
		{
			"rule that the defaults meet", "spec: {a: integer | default=2}, validation: [self.a < 5]",
			"{type: object, default: {a: 2}, properties: {a: {type: integer, default: 2}}, x-kubernetes-validations: [{rule: self.a < 5}]}", false,
		},
		{
			"rule that the defaults fail", "spec: {a: integer | default=2}, validation: [self.a > 5]",
			"{type: object, properties: {a: {type: integer, default: 2}}, x-kubernetes-validations: [{rule: self.a > 5}]}", true,
		},
		{
			"rule that an empty spec meets", "spec: {a: integer}, validation: ['!has(self.a)']",
			"{type: object, default: {}, properties: {a: {type: integer}}, x-kubernetes-validations: [{rule: '!has(self.a)'}]}", false,
		},
		{
			"rule on a field with defaults", `types: {T: {b: integer | default=1}}, spec: {a: 'T | validation="self.b > 0"'}`,
			`{type: object, default: {}, properties: {a: {type: object, default: {b: 1}, properties: {b: {type: integer, default: 1}},
				x-kubernetes-validations: [{rule: self.b > 0, message: validation failed}]}}}`, false,
		},
		{"OpenAPI", "openAPIV3Schema: {nullable: true, minProperties: 1}", "{type: object, minProperties: 1}", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := rootOf(mustCompose(t, test.fields))
			spec := root.Properties["spec"]
			spec.Description = ""
			wantJSON(t, spec, test.want)
			if slices.Contains(root.Required, "spec") != test.required {
				t.Errorf("the facade requires %v", root.Required)
			}
		})
	}
}

func TestBadSchema(t *testing.T) {
	doubling := "T0: string"
	for i := range 60 {
		doubling += fmt.Sprintf(", T%d: {a: T%d, b: T%d}", i+1, i, i)
	}
	for fields, want := range map[string]string{
		"spec: {z: nope, a: {b: strnig}}":                     "schema.spec.a.b: unknown type: strnig; write one of string,",
		"spec: {a: 1}":                                        "schema.spec.a: write a type",
		"spec: {a: ''}":                                       `schema.spec.a: "" is not valid`,
		"spec: {a: string | colour=red}":                      "unknown marker: colour",
		"spec: {a: '[]string | default=[x]'}":                 "schema.spec.a: the default [x] is not JSON",
		"spec: [a]":                                           "schema.spec is not a map",
		"types: {A: integer}, spec: {a: A | minLength=1}":     "schema.spec.a: \"A | minLength=1\" is not valid",
		"types: {A: A}":                                       "schema.types.A: the type A contains itself (A -> A)",
		"types: {A: {b: '[]B'}, B: {a: 'map[string]A'}}":      "schema.types.A.b: the type B contains itself (B -> A -> B)",
		"types: {A: {b: Missing}}":                            "schema.types.A.b: unknown type: Missing",
		"types: {A: null}":                                    "schema.types.A: write a type",
		"types: {string: integer}":                            `"string" is a built-in type`,
		"types: {" + doubling + "}":                           "more than 10000 fields",
		"status: {conditions: string}":                        "schema.status.conditions: this field of the status is Segue's own",
		"status: {url: '${values.a}'}":                        "the expression in outputs",
		"spec: {a: string}, openAPIV3Schema: {type: object}":  "not both",
		"openAPIV3Schema: {type: string}":                     "schema.openAPIV3Schema.type is string",
		"openAPIV3Schema: {type: object, propertiez: {a: 1}}": "propertiez",
	} {
		_, err := composed(t, fields)
		wantError(t, err, want)
	}
}

func TestForFacade(t *testing.T) {
	for _, test := range []struct{ fields, required, wantErr string }{
		{fields: "simpleSchema: {spec: {a: integer | default=1, b: string}, required: [b, b]}", required: "[b]"},
		{fields: "openAPIV3Schema: {required: [c], properties: {c: {type: string}}}, simpleSchema: {spec: {a: bad}}", required: "[c]"},
		{fields: "", required: "null"},
		{fields: "simpleSchema: {spec: {a: string}, required: [b]}", wantErr: `spec has no field "b"; it has a`},
		{fields: "simpleSchema: {status: {a: bad}}", wantErr: "simpleSchema.status.a"},
	} {
		spec := parse[v1alpha1.FacadeSpec](t, "{facadeKind: App, "+test.fields+"}")
		crd, err := ForFacade(spec)
		if wantError(t, err, test.wantErr); err == nil {
			wantJSON(t, []any{crd.Name, rootOf(crd).Properties["spec"].Required}, "["+FacadeCRDName(spec)+", "+test.required+"]")
		}
	}
}

func TestReadVersion(t *testing.T) {
	for stored, want := range map[string]string{"v1alpha1": "v1alpha1", "v2": "v1"} {
		var crd apiextensionsv1.CustomResourceDefinition
		for _, name := range []string{"v1alpha1", "v1", "v1beta1", "v2"} {
			crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: name, Served: name != "v2", Storage: name == stored})
		}
		if got, _ := ReadVersion(&crd); got.Name != want {
			t.Errorf("stored as %s: got %s, want %s", stored, got.Name, want)
		}
	}
}

func TestUpdated(t *testing.T) {
	live := mustCompose(t, "apiVersion: v1beta1")
	live.Labels["team"] = "platform"
	live.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
	for _, test := range []struct{ fields, versions, wantErr string }{
		{fields: "apiVersion: v1beta1", versions: "[[v1beta1, true, true]]"},
		{fields: "apiVersion: v1", versions: "[[v1beta1, true, false], [v1, true, true]]"},
		{fields: "scope: Cluster", wantErr: "schema.scope is Cluster, but the CRD apps.facade.compositions.google.com has the scope Namespaced"},
	} {
		desired := mustCompose(t, test.fields)
		next, err := Updated(live, desired)
		if wantError(t, err, test.wantErr); err != nil {
			continue
		}
		var versions [][]any
		for _, v := range next.Spec.Versions {
			versions = append(versions, []any{v.Name, v.Served, v.Storage})
		}
		wantJSON(t, versions, test.versions)
		read, _ := ReadVersion(next)
		wantJSON(t, []any{next.Labels["team"], next.Spec.Conversion.Strategy, read.Name}, "[platform, Webhook, "+desired.Spec.Versions[0].Name+"]")
	}

	other := live.DeepCopy()
	other.Spec.Names.Kind = "APP"
	_, err := Updated(live, other)
	wantError(t, err, "schema.kind is APP")
}
