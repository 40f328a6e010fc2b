package compiler_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/expanders"
)

// builtIns is a Library of the built-in expanders, and of the type "opaque", which tells nothing
// of itself.
type builtIns struct{ compiler.Library }

func (builtIns) Expander(_ context.Context, name, version string) (compiler.Expander, error) {
	if name == "opaque" {
		return compiler.Expander{Expander: opaque{}}, nil
	}
	return builtin.Expander(name, version)
}

type opaque struct{ expanders.Program }

func (o opaque) Compile(context.Context, expanders.Config) (expanders.Program, error) { return o, nil }

// define resolves the spec of a Composition for the kind App.
func define(t *testing.T, text string) *compiler.Definition {
	t.Helper()
	var spec v1alpha1.CompositionSpec
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
	definition, err := compiler.Resolve(t.Context(), builtIns{}, spec, compiler.API{Resource: "apps"})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return definition
}

// stageWith writes the list of stages for one template. fields follow in that stage, or after
// the list.
func stageWith(language, template string, fields ...string) string {
	return fmt.Sprintf("expanders:\n- name: s\n  type: %s\n  template: %q\n%s", language, template, strings.Join(fields, "\n"))
}

func celWith(fields string) string {
	return stageWith("cel", "resources: [{name: r, "+fields+"}]")
}

func getterOf(ref string, fields ...string) string {
	return stageWith("getter", "valuesFrom: [{name: got, resourceRef: {"+ref+"}, fieldRef: [{path: .spec, as: spec}]}]", fields...)
}

func chartWith(template, fields string) string {
	return stageWith("helm", fmt.Sprintf("chart: {apiVersion: v2, name: c, version: 1.0.0}\ntemplates: [{name: a.yaml, template: %q}]\n%s", template, fields))
}

func TestMissingField(t *testing.T) {
	const (
		before = `schema: {kind: App, types: {Port: {number: integer, old: string}}, spec: {text: string, leg: string, legacy: string, db: {size: integer, old: string}, gone: {a: string}, count: integer, ports: "[]Port", named: "map[string]Port"}}` + "\n"
		after  = `schema: {kind: App, types: {Port: {number: integer}}, spec: {text: string, leg: string, db: {size: integer}, count: string, ports: "[]Port", named: "map[string]Port"}}` + "\n"
		first  = "spec.count"
		legacy = "spec.legacy"
	)
	crd, err := crdschema.ForComposition(define(t, after).Spec)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	shape, err := crdschema.ShapeOf(crd, "v1")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())

	for _, test := range []struct{ spec, want string }{
		{stageWith("jinja2", "{{ facade.metadata.name }}{{ facade.spec.text }}{{ facade.spec.leg }}{{ values.a.spec.legacy }}"), ""},
		{stageWith("jinja2", "{% set db = facade.spec.db %}{{ db.size }}"), ""},
		{stageWith("jinja2", "{% if facade.spec.legacy is defined %}{% endif %}"), legacy},
		{stageWith("jinja2", "{{ apps['spec']['legacy'] }}"), legacy},
		{stageWith("jinja2", "{{ facade.spec.gone.a }}"), "spec.gone"},
		{stageWith("jinja2", "{{ facade.spec.count }}"), "spec.count"},
		{stageWith("jinja2", "{{ facade.spec.db | tojson }}"), "spec.db.old"},
		{stageWith("jinja2", "{{ facade.spec.db[facade.spec.text] }}"), "spec.db.old"},
		{stageWith("jinja2", "{% for p in facade.spec.ports %}{{ p.old }}{% endfor %}"), "spec.ports[*].old"},
		{stageWith("jinja2", "{{ facade.spec.named.web.old }}"), "spec.named[*].old"},
		{stageWith("jinja2", "{% macro m(f) %}{{ f.spec.legacy }}{% endmacro %}{{ m(facade) }}"), first},
		{stageWith("jinja2", "{% for key in facade.spec %}{% endfor %}"), first},
		{stageWith("jinja2", "", "  when: has(facade.spec.legacy)"), legacy},
		{stageWith("jinja2", "", "  when: has(facade.spec.text)", "outputs: {a: '${facade.spec.text}'}"), ""},
		{stageWith("jinja2", "", "outputs: {a: '${facade.spec.?legacy}'}"), legacy},

		{stageWith("gotemplate", "{{ .facade.spec.text }}{{ .apps.spec.db.size }}"), ""},
		{stageWith("gotemplate", `{{ dig "spec" "legacy" "" .apps }}`), legacy},
		{stageWith("gotemplate", `{{ tpl .facade.spec.text . }}`), first},

		{celWith("definition: {a: '${facade.spec.text}'}"), ""},
		{celWith("definition: {'${apps.spec.legacy}': a}"), legacy},
		{celWith("when: has(facade.spec.legacy), definition: {a: b}"), legacy},
		{celWith("forEach: {in: facade.spec.ports}, definition: {a: '${item.old}'}"), "spec.ports[*].old"},
		{celWith("definition: {a: '${cel.bind(s, facade.spec, s.legacy)}'}"), first},

		{getterOf("kind: ConfigMap", "outputs: {a: '${values.got}'}"), ""},
		{getterOf("kind: ConfigMap, name: '${facade.spec.legacy}'"), legacy},
		{getterOf("kind: ConfigMap, selector: {matchLabels: {a: '${facade.spec.legacy}'}}"), legacy},

		{chartWith("{{ toYaml .Values }}", "values: {a: '${facade.spec.text}'}"), ""},
		{chartWith("", "values: {a: '${facade.spec.legacy}'}"), legacy},
		{chartWith("", "values: {a: '${facade.spec}'}"), first},
		{chartWith("{{ .Values.facade.spec.text }}{{ .Release.Name }}", ""), ""},
		{chartWith("", "releaseName: '${facade.spec.legacy}'"), legacy},
		{chartWith("{{ .Values.apps.spec.legacy }}", ""), legacy},
		{chartWith("{{ .Values.AsMap.facade.spec.legacy }}", ""), first},
		{chartWith("{{ toYaml .Values }}", ""), first},
		{chartWith(`{{ include (print .Template.BasePath "/b.yaml") . }}`, ""), first},

		{stageWith("opaque", ""), first},
		{getterOf("group: facade.compositions.google.com, kind: App", "outputs: {a: '${values.got}'}"), first},
		{stageWith("jinja2", "kind: {{ facade.kind }}", "outputs: {a: '${stages.s[0].spec.legacy}'}"), first},
		{stageWith("jinja2", "", "readiness: [{group: facade.compositions.google.com, kind: App, readyIf: has(spec.legacy)}]"), first},
		{stageWith("jinja2", "", "readiness: [{group: apps, kind: Deployment, readyIf: has(spec.legacy)}]"), ""},
	} {
		g := NewWithT(t)
		definition := define(t, before+test.spec)
		program, validation := compiler.Compile(t.Context(), definition)
		g.Expect(validation.Errors()).To(BeEmpty(), test.spec)
		stored := v1alpha1.CompositionRevisionSpec{Content: definition.Spec.Content}
		g.Expect(compiler.MissingField(stored, program, shape)).To(Equal(test.want), test.spec)
		g.Expect(compiler.MissingField(stored, nil, shape)).To(Equal(first))
	}
}
