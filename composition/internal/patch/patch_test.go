package patch

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
)

func TestApply(t *testing.T) {
	const (
		service = "{apiVersion: v1, kind: Service, metadata: {name: db-primary}, spec: {ports: [{port: 1, name: a}, {port: 2, name: b}]}}"
		widget  = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {ports: [{port: 1}], size: 9007199254740993}}"
		head    = "{apiVersion: v1, kind: Service, metadata: {name: db-primary}, "
	)
	for name, test := range map[string]struct{ text, patches, want, problem string }{
		"a built-in kind merges lists by key": {service, "[{target: {kind: Service}, merge: {spec: {ports: [{port: 2, name: c}]}}}]", head + "spec: {ports: [{port: 1, name: a}, {port: 2, name: c}]}}", ""},
		"null removes a field":                {service, "[{target: {kind: Service, name: '*-primary'}, merge: {spec: null}}]", head + "}", ""},
		"another kind replaces lists":         {widget, "[{target: {kind: Widget}, merge: {spec: {ports: []}}}]", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {ports: [], size: 9007199254740993}}", ""},
		"operations apply in order":           {service, "[{target: {kind: Service}, json: [{op: remove, path: /spec/ports/0}, {op: move, from: /spec/ports/0, path: /spec}]}]", head + "spec: {port: 2, name: b}}", ""},
		"an item of a List is dropped":        {"{apiVersion: v1, kind: List, items: [" + service + ", " + widget + "]}", "[{target: {kind: Widget}, drop: true}]", service, ""},
		"an optional target":                  {service, "[{target: {kind: Widget}, drop: true, optional: true}]", service, ""},
		"a name is matched whole":             {service, "[{target: {kind: Service, name: db}, drop: true}]", "", "patches[0] matches nothing, since the stage renders no Service db"},
		"what is dropped matches no more":     {service, "[{target: {kind: Service}, drop: true}, {target: {kind: Service}, drop: true}]", "", "patches[1] matches nothing"},
		"an item without its key":             {service, "[{target: {kind: Service}, merge: {spec: {ports: [{name: c}]}}}]", "", "an item of a list lacks port"},
		"a path that is not there":            {service, "[{target: {kind: Service}, json: [{op: replace, path: /spec/type, value: x}]}]", "", "json[0] cannot replace /spec/type"},
		"a test that fails":                   {service, "[{target: {kind: Service}, json: [{op: test, path: /kind, value: Pod}]}]", "", "json[0] finds another value at /kind"},
		"a merge that is no map":              {service, "[{target: {kind: Service}, merge: [a]}]", "", "merge must be a map"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var patches []v1alpha1.Patch
			g.Expect(yaml.UnmarshalStrict([]byte(test.patches), &patches)).To(Succeed())
			got, err := Apply([]byte(test.text), patches)
			if test.problem != "" {
				g.Expect(err).To(MatchError(ContainSubstring(test.problem)))
				return
			}
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(got).To(MatchYAML(test.want))
		})
	}
}
