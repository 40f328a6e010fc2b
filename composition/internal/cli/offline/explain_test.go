package offline

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyAMissingContextGetsTheAdviceToAddOne(t *testing.T) {
	const context = "---\n{apiVersion: composition.google.com/v1alpha1, kind: Context, metadata: {name: context}, spec: {project: p}}"
	withField := strings.Replace(composition, "note: string", "context: {spec: {a: string}}\n      build: object | default={}", 1)
	when := func(condition string) string { return stage("s", "jinja2", service) + "    when: " + condition + "\n" }
	for _, test := range []struct {
		stage, more string
		advised     bool
	}{
		{stage: printing("cel", "${context.spec.project}"), advised: true},
		{stage: printing("jinja2", "{{ context.spec.project }}"), advised: true},
		{stage: printing("gotemplate", "{{ $.context.spec.project }}"), advised: true},
		{stage: when("context.spec.project == 'a'"), advised: true},

		{stage: printing("cel", "${facade.spec.context.spec.a}")},
		{stage: printing("jinja2", "{{ facade.spec.context.spec.a }}")},
		{stage: printing("jinja2", "{% for context in [facade.spec.build] %}{{ context.spec.a }}{% endfor %}")},
		{stage: printing("gotemplate", "{{ with .facade.spec }}{{ .context.spec.a }}{{ end }}")},
		{stage: printing("gotemplate", "{{ .context.spec.values.a.b }}"), more: context},
		{stage: when("facade.spec.context.spec.a == 'a'")},
	} {
		t.Run(test.stage, func(t *testing.T) {
			g := NewWithT(t)
			_, problems := renderFiles(t, withField+test.stage+facade+test.more, "")
			g.Expect(problems).To(HaveLen(1))
			g.Expect(strings.HasPrefix(problems[0].Remedy, "Add the Context")).To(Equal(test.advised), "%s", Format(problems...))
		})
	}
}
