package crdschema

import (
	"fmt"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

func facade(t *testing.T, name, fields string) *kube.Object {
	t.Helper()
	var content map[string]any
	text := fmt.Sprintf("{apiVersion: example.com/v1, kind: App, metadata: {namespace: ns, name: %s}, %s}", name, fields)
	if err := utilyaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return kube.NewObject(content)
}

func evolution(t *testing.T, from, to string, allowed ...string) *Evolution {
	t.Helper()
	e, err := NewEvolution(mustCompose(t, from).Spec.Versions[0], mustCompose(t, to).Spec.Versions[0], allowed)
	if err != nil || e == nil {
		t.Fatalf("got %v, %v", e, err)
	}
	return e
}

// openAPI is a schema whose spec has the one field a.
func openAPI(a string) string { return "openAPIV3Schema: {properties: {a: {" + a + "}}}" }

func TestJudge(t *testing.T) {
	const item = "types: {P: {k: string | required=true, j: string | required=true}}, "
	// A path that ends in ? is refused as a precaution.
	for _, test := range []struct{ name, from, to, facade, want string }{
		{"added", "spec: {a: string}", "spec: {a: string, b: integer | default=1}", "spec: {a: x}", ""},
		{"read by an older schema", "spec: {a: string | default=x}", "spec: {a: string | required=true}", "spec: {gone: x}", ""},
		{"removed and set", "spec: {a: string, b: string}", "spec: {a: string}", "spec: {b: x}", "spec.b"},
		{"removed and unset", "spec: {a: string, b: string}", "spec: {a: string}", "spec: {}", "spec.b?"},
		{"removed with its fields", "spec: {a: string, b: {c: string}}", "spec: {a: string}", "spec: {b: {c: x}}", "spec.b"},
		{"removed in a list", "types: {P: {a: string, b: string}}, spec: {p: '[]P'}", "types: {P: {a: string}}, spec: {p: '[]P'}", "spec: {p: [{a: x}, {b: x}]}", "spec.p[*].b"},
		{"removed in a map", "types: {P: {a: string, b: string}}, spec: {p: 'map[string]P'}", "types: {P: {a: string}}, spec: {p: 'map[string]P'}", "spec: {p: {'x.y[0]': {b: x}}}", "spec.p[*].b"},
		{"retyped and set", "spec: {a: string}", "spec: {a: integer}", "spec: {a: x}", "spec.a"},
		{"retyped more widely", "spec: {a: integer}", "spec: {a: float}", "spec: {a: 1}", "spec.a?"},
		{"object retyped", "spec: {a: {b: string}}", "spec: {a: string}", "spec: {a: {b: x}}", "spec.a"},
		{"nested items retyped", "spec: {a: '[]map[string]string'}", "spec: {a: '[]map[string]boolean'}", "spec: {a: [{k: v}]}", "spec.a[*][*]"},
		{"integer or string narrowed", openAPI("x-kubernetes-int-or-string: true"), openAPI("type: string"), "spec: {a: x}", "spec.a?"},
		{"map closed", "spec: {a: 'map[string]string'}", "spec: {a: {k: string}}", "spec: {a: {j: x}}", "spec.a[*]"},
		{"fields become a map", "spec: {a: {k: string}}", "spec: {a: 'map[string]string'}", "spec: {a: {k: x}}", ""},
		{"object closed", "spec: {a: object}", "spec: {a: {b: string}}", "spec: {a: {c: x}}", "spec.a"},
		{"object becomes a map", "spec: {a: object}", "spec: {a: 'map[string]string'}", "spec: {a: {c: x}}", "spec.a[*]?"},
		{"spec closed", "", "spec: {a: string}", "spec: {a: x}", "spec?"},
		{"spec opened", "spec: {a: {b: '[]string'}}", "", "spec: {a: {b: [x]}}", ""},
		{"required and unset", "spec: {a: string}", "spec: {a: string | required=true}", "spec: {}", "spec.a"},
		{"required and set", "spec: {a: string}", "spec: {a: string | required=true}", "spec: {a: x}", ""},
		{"required with a default", "spec: {a: string}", "spec: {a: string, b: string | required=true default=x}", "spec: {}", ""},
		{"required in a list", "types: {P: {a: string}}, spec: {p: '[]P'}", "types: {P: {a: string | required=true}}, spec: {p: '[]P'}", "spec: {p: [{}]}", "spec.p[*].a"},
		{"enum narrowed", `spec: {a: 'string | enum="x,y"'}`, "spec: {a: string | enum=x}", "spec: {a: 'y'}", "spec.a"},
		{"enum narrowed harmlessly", `spec: {a: 'string | enum="x,y"'}`, "spec: {a: string | enum=x}", "spec: {a: x}", ""},
		{"bound", "spec: {a: integer}", "spec: {a: integer | maximum=5}", "spec: {a: 6}", "spec.a"},
		{"pattern", "spec: {a: string}", "spec: {a: string | pattern=^x}", "spec: {a: z}", "spec.a"},
		{"length in a map", "spec: {a: 'map[string]string'}", "types: {S: string | maxLength=1}, spec: {a: 'map[string]S'}", "spec: {a: {k.j: xx}}", "spec.a[*]"},
		{"rule in a map", "spec: {a: 'map[string]integer'}", `types: {I: 'integer | validation="self > 1"'}, spec: {a: 'map[string]I'}`, "spec: {a: {k.j: 1}}", "spec.a[*]"},
		{"rule failed", "spec: {a: integer}", "spec: {a: integer}, validation: [self.a < 5]", "spec: {a: 6}", "spec"},
		{"rule met", "spec: {a: integer}", "spec: {a: integer}, validation: [self.a < 5]", "spec: {a: 4}", ""},
		{"rule failed by a new default", "spec: {a: integer}", "spec: {a: integer, b: integer | default=3}, validation: [self.a < self.b]", "spec: {a: 4}", "spec"},
		{"made immutable", "spec: {a: integer}", "spec: {a: integer | immutable=true}", "spec: {a: 4}", ""},
		{"invalid already", "spec: {a: integer | maximum=1}", "spec: {a: integer | maximum=1, b: string}", "spec: {a: 4}", ""},
		{"set with duplicates", "spec: {a: '[]string'}", "spec: {a: '[]string | uniqueItems=true'}", "spec: {a: [x, x]}", "spec.a[*]"},
		{"set without", "spec: {a: '[]string'}", "spec: {a: '[]string | uniqueItems=true'}", "spec: {a: [x, z]}", ""},
		{"list keys", item + "spec: {a: '[]P | listType=map listMapKey=k'}", item + "spec: {a: '[]P | listType=map listMapKey=j'}", "spec: {}", "spec.a?"},
		{"null held", openAPI("type: string, nullable: true"), openAPI("type: string, default: x"), "spec: {a: null}", "spec.a"},
		{"null not held", openAPI("type: string, nullable: true"), openAPI("type: string"), "spec: {a: x}", ""},
		{"status declared", "", "status: {url: string}", "spec: {}, status: {url: x, other: 1}", ""},
		{"status declared wrongly", "", "status: {url: integer}", "spec: {}, status: {url: x}", "status.url"},
		{"status declared in part", "", "status: {db: {host: string}}", "spec: {}, status: {db: {host: x, port: 1}}", "status.db"},
		{"status undeclared", "status: {url: string}", "", "spec: {}, status: {url: x}", ""},
		{"status retyped", "status: {url: string}", "status: {url: integer}", "spec: {}", "status.url?"},
	} {
		t.Run(test.name, func(t *testing.T) {
			facades := []*kube.Object{facade(t, "web", test.facade)}
			before := kube.Digest(facades[0].Object)
			var got, paths []string
			for _, each := range evolution(t, test.from, test.to).Judge(facades).Breaks {
				got, paths = append(got, each.Path+map[bool]string{true: "?"}[each.Precaution]), append(paths, each.Path)
			}
			if strings.Join(got, ", ") != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if kube.Digest(facades[0].Object) != before {
				t.Error("the facade was changed")
			}
			if breaks := evolution(t, test.from, test.to).Judge(nil).Breaks; breaks != nil {
				t.Errorf("without facades: %v", breaks)
			}
			if breaks := evolution(t, test.from, test.to, paths...).Judge(facades).Breaks; breaks != nil {
				t.Errorf("with %v allowed: %v", paths, breaks)
			}
		})
	}
}

func TestJudgeDefaults(t *testing.T) {
	const from = "spec: {a: integer | default=1}"
	for _, test := range []struct {
		name, from, to, facade, allowed string
		want                            bool
	}{
		{"changed", from, "spec: {a: integer | default=2}", "spec: {a: 1}", "", true},
		{"removed", from, "spec: {a: integer}", "spec: {a: 1}", "", true},
		{"undeclared", from, "", "spec: {a: 1}", "", true},
		{"set otherwise", from, "spec: {a: integer | default=2}", "spec: {a: 3}", "", false},
		{"allowed", from, "spec: {a: integer | default=2}", "spec: {a: 1}", "spec.a", false},
		{"unchanged", from, "spec: {a: integer | default=1, b: string}", "spec: {a: 1}", "", false},
		{"of an object", "spec: {o: {a: integer | default=1}}", "spec: {o: {a: integer | default=1 required=true}}", "spec: {o: {a: 1}}", "", true},
		{"in a list", "types: {P: {a: integer | default=1}}, spec: {p: '[]P'}", "types: {P: {a: integer}}, spec: {p: '[]P'}", "spec: {p: [{a: 2}, {a: 1}]}", "", true},
	} {
		got := evolution(t, test.from, test.to, test.allowed).Judge([]*kube.Object{facade(t, "web", test.facade)})
		if (len(got.Defaulted) == 1) != test.want {
			t.Errorf("%s: got %+v", test.name, got)
		}
	}
}

func TestJudgeUnsoundRule(t *testing.T) {
	for rule, want := range map[string]bool{"self.a >": true, "self.b > 1": true, "self.a > 1": false} {
		got := evolution(t, "spec: {a: integer}", "spec: {a: integer}, validation: ["+rule+"]").Judge([]*kube.Object{facade(t, "web", "spec: {a: 1}")})
		if got.Unsound != want || len(got.Breaks) != 1 {
			t.Errorf("%s: got %+v", rule, got)
		}
	}
}

func TestTakeover(t *testing.T) {
	ours := mustCompose(t, "spec: {a: string | required=true, b: integer | default=1}").Spec.Versions[0]
	theirs := parse[apiextensionsv1.CustomResourceDefinitionVersion](t, `schema: {openAPIV3Schema: {type: object, properties: {
		spec: {type: object, required: [a], properties: {a: {type: string}, b: {type: integer, default: 1}}},
		status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}`)
	e, err := NewEvolution(theirs, ours, nil)
	if err != nil {
		t.Fatal(err)
	}
	got := e.Judge([]*kube.Object{facade(t, "web", "spec: {a: x, b: 1}, status: {old: 1, conditions: [{type: Ready, extra: x}]}")})
	if got.Breaks != nil || got.Defaulted != nil {
		t.Errorf("got %+v", got)
	}
	if e, err := NewEvolution(ours, ours, nil); e != nil || err != nil {
		t.Errorf("with no change: %v, %v", e, err)
	}
}

func TestBreaksMessage(t *testing.T) {
	facades := []*kube.Object{facade(t, "e", "spec: {a: 9}"), facade(t, "d", "spec: {a: 1}"), facade(t, "c", "spec: {a: 9}"), facade(t, "b", "spec: {}")}
	breaks := evolution(t, "spec: {a: integer, z: string}", "spec: {a: integer | maximum=5}", "spec").Judge(facades).Breaks
	wantError(t, breaks, `list "spec.a,spec.z" in the annotation compositions.google.com/allow-breaking-changes. `+
		"spec.a would be invalid (should be less than or equal to 5), which affects ns/c, ns/e; spec.z is removed, which could affect ns/b, ns/c, ns/d, others")
	if named := breaks.Named(); len(named) != 5 {
		t.Errorf("%d are named", len(named))
	}

	wantError(t, Abandonment("inputAPIGroup", "apps.example.com", facades[:1]), "inputAPIGroup would leave the facades of apps.example.com without a Composition, which affects ns/e")
	if breaks := Abandonment("inputAPIGroup", "apps.example.com", nil); breaks != nil {
		t.Errorf("without facades: %v", breaks)
	}
}

func TestAllowed(t *testing.T) {
	for text, want := range map[string]string{"": "[]", "spec.a ,,\n spec.b[*]": `[spec.a, "spec.b[*]"]`} {
		wantJSON(t, Allowed(map[string]string{v1alpha1.AnnotationAllowBreakingChanges: text}), want)
	}
}
