package conversion_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// schema has a rename, a swap, a string that becomes an object, a lossy rule, a rule that can fail, a field
// that is dropped, and fields that only the current version has, also in a list.
const schema = `
kind: App
group: example.com
apiVersion: v2
types: {Port: {name: string, number: integer, protocol: string}}
spec:
  replicas: integer
  ingress: {host: string, tls: boolean, class: string}
  cpu: integer
  timeout: integer
  left: string
  right: integer
  ports: "[]Port"
  backup: {schedule: string}
  extra: object
status: {url: string}
previousVersions:
- name: v1
  types: {Port: {name: string, number: integer}}
  spec: {size: integer, host: string, tier: string, timeout: string, legacy: string, left: integer, right: string, ports: "[]Port", extra: object}
  status: {address: string}
  conversions:
  - {from: spec.size, to: spec.replicas}
  - {from: spec.host, to: spec.ingress, up: "{'host': self, 'tls': false}", down: self.host}
  - {from: spec.tier, to: spec.cpu, up: "self == 'large' ? 8 : 1", down: "self > 4 ? 'large' : 'small'"}
  - {from: spec.timeout, to: spec.timeout, up: int(self), down: string(self)}
  - {from: spec.left, to: spec.right}
  - {from: spec.right, to: spec.left}
  - {from: spec.legacy, drop: true}
  - {from: status.address, to: status.url}
- name: v1alpha1
  spec: {pods: {count: integer}, note: string}
  conversions:
  - {from: spec.pods.count, to: spec.replicas}
  - {from: spec.note, drop: true}
`

// withDefaults is the schema with defaults, some of which differ between the versions.
var withDefaults = strings.NewReplacer(
	"replicas: integer", "replicas: integer | default=1", "size: integer", "size: integer | default=3", "timeout: integer", "timeout: integer | default=30",
	"class: string", "class: string | default=public", "protocol: string", "protocol: string | default=TCP", "legacy: string", "legacy: string | default=old",
	"tier: string", "tier: string | default=small",
).Replace(schema)

func crdOf(t *testing.T, text string) *apiextensionsv1.CustomResourceDefinition {
	t.Helper()
	g := NewWithT(t)
	var spec v1alpha1.CompositionSpec
	g.Expect(yaml.UnmarshalStrict([]byte(text), &spec.Schema)).To(Succeed())
	crd, err := crdschema.ForComposition(spec)
	g.Expect(err).NotTo(HaveOccurred())
	return crd
}

func converterOf(t *testing.T, text string) *conversion.Converter {
	t.Helper()
	converter, err := conversion.New(crdOf(t, text))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return converter
}

// serverOf returns a function that gives an object its defaults, as the API server does.
func serverOf(t *testing.T, text string) func(map[string]any) map[string]any {
	t.Helper()
	shape, err := crdschema.ShapeOf(crdOf(t, text), "v2")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return func(object map[string]any) map[string]any { return shape.Read(kube.NewObject(object)).Object }
}

func decode(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	NewWithT(t).Expect(yaml.Unmarshal([]byte(text), &object)).To(Succeed())
	return object
}

func facade(version string, spec map[string]any) map[string]any {
	return map[string]any{"apiVersion": "example.com/" + version, "kind": "App", "metadata": map[string]any{"name": "a"}, "spec": spec}
}

func convert(t *testing.T, c *conversion.Converter, object map[string]any, to string) map[string]any {
	t.Helper()
	before := runtime.DeepCopyJSON(object)
	result, err := c.Convert(object, to)
	NewWithT(t).Expect(object, err).To(Equal(before))
	return result.Object
}

func TestAnEditThroughAnotherVersion(t *testing.T) {
	c := converterOf(t, schema)
	for name, test := range map[string]struct{ from, spec, via, edited, want string }{
		"keeps what that version lacks":  {"v2", "{replicas: 1, backup: {schedule: daily}}", "v1", "{size: 2}", "{replicas: 2, backup: {schedule: daily}}"},
		"keeps a sibling of the field":   {"v2", "ingress: {host: a, tls: true}", "v1", "host: b", "ingress: {host: b, tls: true}"},
		"removes it with its parent":     {"v2", "ingress: {host: a, tls: true, class: x}", "v1", "{}", "{}"},
		"keeps an exact value":           {"v2", "cpu: 6", "v1", "{tier: large, size: 1}", "{cpu: 6, replicas: 1}"},
		"unless its counterpart changes": {"v2", "cpu: 6", "v1", "tier: small", "cpu: 1"},
		"keeps a dropped field":          {"v1", "legacy: x", "v2", "replicas: 2", "{legacy: x, size: 2}"},
		"and one of a third version":     {"v1alpha1", "{note: x, pods: {count: 1}}", "v1", "size: 2", "{note: x, pods: {count: 2}}"},
		"follows an item by its name": {
			"v2", "ports: [{name: a, number: 1, protocol: UDP}, {name: b}]", "v1", "ports: [{name: new}, {name: a, number: 2}]",
			"ports: [{name: new}, {name: a, number: 2, protocol: UDP}]",
		},
		"gives nothing to another item": {"v2", "ports: [{number: 1, protocol: UDP}]", "v1", "ports: [{number: 2}]", "ports: [{number: 2}]"},
	} {
		t.Run(name, func(t *testing.T) {
			viewed := convert(t, c, facade(test.from, decode(t, test.spec)), test.via)
			viewed["spec"] = decode(t, test.edited)
			NewWithT(t).Expect(convert(t, c, viewed, test.from)["spec"]).To(Equal(decode(t, test.want)))
		})
	}
}

func TestNothingIsSavedIfNothingIsLost(t *testing.T) {
	old := facade("v1", decode(t, "{size: 2, host: a, left: 1, right: b}"))
	old["status"] = decode(t, "{address: x, observedGeneration: 1}")
	want := facade("v2", decode(t, "{replicas: 2, ingress: {host: a, tls: false}, left: b, right: 1}"))
	want["status"] = decode(t, "{url: x, observedGeneration: 1}")
	NewWithT(t).Expect(convert(t, converterOf(t, schema), old, "v2")).To(Equal(want))
}

func TestAValueWhoseRuleFailsIsKeptAndReported(t *testing.T) {
	g := NewWithT(t)
	c := converterOf(t, schema)
	stored := convert(t, c, facade("v1", decode(t, "{timeout: soon, size: 1}")), "v2")
	g.Expect(stored["spec"]).To(Equal(decode(t, "replicas: 1")))
	g.Expect(c.Unconverted(stored)).To(MatchError(HavePrefix("spec.timeout does not convert to v2")))
	corrected := converterOf(t, strings.Replace(schema, "up: int(self)", "up: size(self)", 1))
	g.Expect(corrected.Unconverted(stored)).To(MatchError(ContainSubstring("failed when it was written")))
	healed := convert(t, corrected, convert(t, corrected, stored, "v1"), "v2")
	g.Expect(healed["spec"]).To(Equal(decode(t, "{replicas: 1, timeout: 4}")))
	g.Expect(corrected.Unconverted(healed)).To(Succeed())
	g.Expect(c.Unconverted(convert(t, c, convert(t, c, stored, "v1"), "v2"))).To(HaveOccurred())
	stored["spec"] = decode(t, "timeout: 5")
	g.Expect(c.Unconverted(stored)).To(Succeed())
}

func TestADefaultDoesNotHideAFailure(t *testing.T) {
	c := converterOf(t, withDefaults)
	converted := convert(t, c, facade("v1", decode(t, "timeout: soon")), "v2")
	NewWithT(t).Expect(converted["spec"]).To(BeEmpty())
	stored := serverOf(t, withDefaults)(converted)
	NewWithT(t).Expect(c.Unconverted(stored)).To(MatchError(HavePrefix("spec.timeout does not convert")))
	corrected := converterOf(t, strings.Replace(withDefaults, "up: int(self)", "up: size(self)", 1))
	NewWithT(t).Expect(convert(t, corrected, convert(t, corrected, stored, "v1"), "v2")["spec"]).To(HaveKeyWithValue("timeout", int64(4)))
}

func TestARuleHasACostLimit(t *testing.T) {
	c := converterOf(t, strings.Replace(schema, "up: int(self)", `up: "self.split('').map(a, self.split('').map(b, self.split('').map(c, 1).size()).size()).size()"`, 1))
	result, err := c.Convert(facade("v1", map[string]any{"timeout": strings.Repeat("x", 500)}), "v2")
	NewWithT(t).Expect(result.Failures, err).To(ConsistOf(MatchError(ContainSubstring("cost budget"))))
}

func TestTheAnnotationIsUntrusted(t *testing.T) {
	c := converterOf(t, schema)
	for _, text := range []string{"", "null", "[", `{"v2": null}`, `{"v9": {"value": 1}}`, `{"v2": {"fields": {"replicas": null, "x": {"instead": "unset", "value": 1}}, "items": [{"index": -1}]}}`} {
		old := facade("v1", decode(t, "size: 1"))
		old["metadata"] = map[string]any{"annotations": map[string]any{v1alpha1.AnnotationConversionData: text}}
		NewWithT(t).Expect(c.Unconverted(old)).To(Succeed())
		converted := convert(t, c, old, "v2")
		NewWithT(t).Expect([]any{converted["spec"], converted["metadata"]}).To(Equal([]any{decode(t, "replicas: 1"), map[string]any{}}), text)
	}
}

func TestWhatDoesNotFitIntoTheAnnotationIsRefused(t *testing.T) {
	_, err := converterOf(t, schema).Convert(facade("v1", map[string]any{"legacy": strings.Repeat("x", 300_000)}), "v2")
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("256 KiB")))
}

func TestConvertFields(t *testing.T) {
	fields := &metav1.FieldsV1{}
	g := NewWithT(t)
	g.Expect(json.Unmarshal([]byte(`{"f:spec": {"f:size": {}, "f:host": {}, "f:legacy": {}, "f:ports": {}}}`), fields)).To(Succeed())
	converted := converterOf(t, schema).ConvertFields(fields, "v1", facade("v2", decode(t, "ingress: {host: a}")))
	g.Expect(json.Marshal(converted)).To(MatchJSON(`{"f:spec": {"f:replicas": {}, "f:ingress": {"f:host": {}}, "f:ports": {}}}`))
}

// randomValue fills a shape, in which a map has optional fields and a list has one example.
func randomValue(random *rand.Rand, shape any) any {
	switch shape := shape.(type) {
	case map[string]any:
		object := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(shape)) {
			if random.IntN(4) > 0 {
				object[key] = randomValue(random, shape[key])
			}
		}
		return object
	case []any:
		items := make([]any, random.IntN(4))
		for i := range items {
			items[i] = randomValue(random, shape[0])
		}
		return items
	case int64:
		return []int64{0, 1, 5, 8, -3, 1 << 60}[random.IntN(6)]
	case bool:
		return random.IntN(2) == 0
	}
	return []string{"", "a", "large", "small", "7", "007", "<é\">"}[random.IntN(7)]
}

func TestRandomFacadesSurviveARoundTrip(t *testing.T) {
	t.Run("without defaults", func(t *testing.T) { testRoundTrips(t, schema) })
	t.Run("with defaults", func(t *testing.T) { testRoundTrips(t, withDefaults) })
}

func testRoundTrips(t *testing.T, text string) {
	t.Helper()
	c, read := converterOf(t, text), serverOf(t, text)
	shapes := decode(t, `
v1alpha1: {pods: {count: 1}, note: s}
v1: {size: 1, host: s, tier: s, timeout: s, legacy: s, left: 1, right: s, ports: [{name: s, number: 1}], extra: {a: [s]}}
v2: {replicas: 1, ingress: {host: s, tls: true, class: s}, cpu: 1, timeout: 1, left: s, right: 1,
  ports: [{name: s, number: 1, protocol: s}], backup: {schedule: s}, extra: {a: {b: 1}}}`)
	versions := []string{"v1alpha1", "v1", "v2"}
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		home := versions[seed%3]
		original := read(facade(home, randomValue(random, shapes[home]).(map[string]any)))
		object, route := original, home
		for range 1 + random.IntN(3) {
			next := versions[random.IntN(3)]
			encoded, _ := json.Marshal(convert(t, c, object, next))
			object, route = read(decode(t, string(encoded))), fmt.Sprint(route, " ", next)
		}
		NewWithT(t).Expect(read(convert(t, c, object, home))["spec"]).To(Equal(original["spec"]), "seed %d, through %s", seed, route)
	}
}
