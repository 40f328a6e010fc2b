package facadeschema

import (
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const webApp = `{"type": "object", "properties": {"metadata": {"type": "object"}, "spec": {"type": "object", "properties": {
	"image": {"type": "string"},
	"port": {"x-kubernetes-int-or-string": true},
	"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"db": {"type": "object", "properties": {"size": {"type": "integer"}}}}},
	"any": {"x-kubernetes-preserve-unknown-fields": true},
	"loose": {"type": "array", "x-kubernetes-preserve-unknown-fields": true, "items": {"type": "object"}},
	"empty": {"type": "object", "additionalProperties": false},
	"all": {"type": "object", "additionalProperties": true},
	"pod": {"type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true},
	"users": {"type": "array", "items": {"type": "object", "properties": {"name": {"type": "string"}, "max-age": {"type": "number"}}}},
	"zones": {"type": "object", "additionalProperties": {"type": "object", "properties": {"weight": {"type": "integer"}}}}}}}}`

// steps reads keys with spaces between them; 0 is an item and * a dynamic step.
func steps(text string) []Step {
	var path []Step
	for word := range strings.FieldsSeq(text) {
		switch word {
		case "0":
			path = append(path, Item())
		case "*":
			path = append(path, Dynamic())
		default:
			path = append(path, Key(word))
		}
	}
	return path
}

func TestCheck(t *testing.T) {
	facade, err := Parse([]byte(webApp))
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"":                           "",
		"kind":                       "",
		"spec image":                 "",
		"spec image 0":               "",
		"spec * whatever":            "",
		"spec free a 0 b":            "",
		"spec any a":                 "",
		"spec all a b":               "",
		"spec loose 0 a":             "",
		"spec pod spec a":            "",
		"spec users 0 max-age":       "",
		"spec zones a weight":        "",
		"metadata labels a.b/c":      "",
		"spec imgae tag":             "spec.imgae is not in the schema (did you mean spec.image?)",
		"spec IMAGE":                 "spec.IMAGE is not in the schema (did you mean spec.image?)",
		"spec imageName":             "spec.imageName is not in the schema (did you mean spec.image?)",
		"image":                      "image is not in the schema (did you mean spec.image?)",
		"status":                     "status is not in the schema (the facade has apiVersion, kind, metadata, spec)",
		"spec qqqqqq":                "spec.qqqqqq is not in the schema (spec has all, any, empty, free, image, loose, pod, port, ...)",
		"spec image tag":             "spec.image.tag is not in the schema (spec.image is a string)",
		"spec port name":             "spec.port.name is not in the schema (spec.port is an integer or a string)",
		"spec users name":            "spec.users.name is not in the schema (spec.users is a list)",
		"spec 0":                     "spec[*] is not in the schema (spec is an object)",
		"spec empty a.b":             `spec.empty["a.b"] is not in the schema (spec.empty has no fields)`,
		"spec free db sise":          "spec.free.db.sise is not in the schema (did you mean spec.free.db.size?)",
		"spec users * naem":          "spec.users[*].naem is not in the schema (did you mean spec.users[*].name?)",
		"spec users 0 max_age":       "spec.users[*].max_age is not in the schema (did you mean spec.users[*].max-age?)",
		"spec zones * wieght":        "spec.zones[*].wieght is not in the schema (did you mean spec.zones[*].weight?)",
		"metadata naem":              "metadata.naem is not in the schema (did you mean metadata.name?)",
		"spec pod metadata label ab": "spec.pod.metadata.label is not in the schema (did you mean spec.pod.metadata.labels?)",
	} {
		got := ""
		if err := facade.Check(steps(path)...); err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func TestUnknownSchemaAllowsEverything(t *testing.T) {
	facade, err := Parse(nil)
	if err != nil || facade.Check(steps("metadata naem 0")...) != nil || facade.Type() != Unknown {
		t.Errorf("got %v, %v", facade, err)
	}
	if _, err := Parse([]byte("[")); err == nil {
		t.Error("bad JSON was accepted")
	}
}

func TestMetadataHasEveryFieldOfObjectMeta(t *testing.T) {
	for field := range reflect.TypeFor[metav1.ObjectMeta]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); objectMeta.Properties[name] == nil {
			t.Errorf("metadata lacks %s", name)
		}
	}
}

func TestCalledNamesOnlyTheTopLevel(t *testing.T) {
	root, err := Parse([]byte(`{"type": "object", "properties": {"spec": {"type": "object"}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for want, path := range map[string][]Step{
		"zzz is not in the schema (the object has apiVersion, kind, metadata, spec)": {Key("zzz")},
		"spec.zzz is not in the schema (spec has no fields)":                         {Key("spec"), Key("zzz")},
	} {
		if err := root.Called("the object").Check(path...); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
