package compiler_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/revision"
)

const appsCRD = "apps.example.com"

func catalogOf(revisions ...*v1alpha1.CompositionRevision) *revision.Catalog {
	return revision.NewCatalog(&v1alpha1.Composition{ObjectMeta: metav1.ObjectMeta{Name: "app"}}, appsCRD, revisions)
}

func widgetsAtV1(gvk schema.GroupVersionKind) []string {
	if gvk.Kind == "Widget" {
		return []string{"v1"}
	}
	return nil
}

func TestReviewWarnsOfUnknownNames(t *testing.T) {
	rule := func(match string) string { return stageWith("jinja2", "", "readiness: [{"+match+", readyIf: 'true'}]") }
	for _, test := range []struct{ spec, want string }{
		{stageWith("jinja2", "{% if facdae %}{% endif %}"), `stage "s": line 1, column 7: unknown variable "facdae" (did you mean facade?)`},
		{stageWith("gotemplate", "{{ if .facdae }}{{ end }}"), `unknown variable "facdae"`},
		{celWith("when: true || facdae || facdae, definition: {a: b}"), `unknown variable "facdae"`},
		{getterOf("kind: ConfigMap, name: '${facdae.spec.a}'"), `unknown variable "facdae"`},
		{chartWith("", "values: {a: '${facdae}'}"), `unknown variable "facdae"`},
		{stageWith("jinja2", "", "  when: facdae"), `stage "s": when: `},
		{stageWith("jinja2", "", "outputs: {a: '${facdae}'}"), `outputs.a: `},
		{stageWith("jinja2", "{{ stages.db.a }}{{ stages.db.b }}"), `stage "s" reads stages.db`},
		{stageWith("jinja2", "{% if extra is defined %}{% endif %}", "  strict: true"), `unknown variable "extra"`},
		{stageWith("jinja2", "{{ extra | default(1) }}", "  strict: true"), `unknown variable "extra"`},
		{stageWith("jinja2", "{% if facade.spec == null %}{% endif %}", "  strict: true"), `unknown variable "null"`},
		{rule("group: apps, kind: Deploymnet"), "did you mean Deployment"},
		{rule("group: example.com, version: v2, kind: Widget"), "use version v1"},

		{rule("group: example.com, kind: Widget"), ""},
		{rule("group: example.com, kind: Later"), ""},
		{stageWith("jinja2", "{% for a, b in apps.spec.items() if a %}{{ loop.index }}{{ b }}{% endfor %}{{ range(2) }}{{ namespace(a=1).a }}"), ""},
		{stageWith("jinja2", "{% macro m(a) %}{{ caller(a) }}{{ varargs }}{{ kwargs }}{{ late }}{% endmacro %}{% set late = 1 %}{% call(x) m(1) %}{{ x }}{% endcall %}"), ""},
		{stageWith("jinja2", "{% if context is defined %}{% set a = 1 %}{% endif %}{{ a }}{% for name, all in stages.items() %}{% endfor %}{{ stages.get('a') }}"), ""},
		{stageWith("jinja2", "{% for a in [1] %}{% block b scoped %}{{ a }}{{ loop.index }}{% endblock %}{% endfor %}"), ""},
		{stageWith("gotemplate", `{{ define "d" }}{{ .name }}{{ end }}{{ template "d" .facade.metadata }}{{ include "d" (dict "name" 1) }}`), ""},
		{stageWith("gotemplate", `{{ $_ := set . "own" 1 }}{{ .own }}{{ range .facade.spec.ports }}{{ .number }}{{ end }}`), ""},
		{celWith("forEach: {in: '[1]', keyAs: i}, definition: {a: '${[item, i].map(x, x)}'}"), ""},
	} {
		t.Run(test.spec, func(t *testing.T) {
			g := NewWithT(t)
			candidate := compiler.NewCandidate(t.Context(), "app", appsCRD, define(t, test.spec), catalogOf())
			g.Expect(candidate.Check(catalogOf())).To(Succeed())
			warnings := candidate.Review(catalogOf(), widgetsAtV1).Warnings()
			if test.want == "" {
				g.Expect(warnings).To(BeEmpty())
				return
			}
			g.Expect(warnings).To(ConsistOf(ContainSubstring(test.want)))
		})
	}
}

func TestAStrictStageIsRefusedUnlessItsRevisionIsStored(t *testing.T) {
	g := NewWithT(t)
	candidate := compiler.NewCandidate(t.Context(), "app", appsCRD, define(t, stageWith("jinja2", "{% if facdae %}{% endif %}", "  strict: true")), catalogOf())
	g.Expect(candidate.Check(catalogOf())).To(MatchError(ContainSubstring("facdae")))
	g.Expect(candidate.Review(catalogOf(), widgetsAtV1).Stages["s"].ValidationStatus).To(Equal(v1alpha1.ValidationFailed))

	stored := catalogOf(candidate.Revision)
	g.Expect(candidate.Check(stored)).To(Succeed())
	review := candidate.Review(stored, widgetsAtV1)
	g.Expect(review.Warnings()).To(ConsistOf(ContainSubstring("facdae")))
	g.Expect(review.Stages["s"].ValidationStatus).To(Equal(v1alpha1.ValidationSuccess))

	definition, err := compiler.ResolveRevision(t.Context(), builtIns{}, candidate.Revision.Spec, compiler.API{Resource: "apps"})
	g.Expect(err).NotTo(HaveOccurred())
	program, _ := compiler.Compile(t.Context(), definition)
	g.Expect(program).NotTo(BeNil())
}
