package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Input that is printed safely", func() {
	DescribeTable("is applied whatever its keys and values, and is still refused where it is printed bare", func(expander, rule, paths, bare string, wrap func(string) string) {
		const (
			query   = `sum by (pod) (rate(errors{code=~"5.."}[5m])) > 0`
			summary = "name: {{ $labels.pod }}\n---\nkind: down"
			spec    = `{rule: {expr: '` + query + `', summary: "name: {{ $labels.pod }}\n---\nkind: down"}, paths: 'C:\temp,name: b', bare: `
		)
		s := newScenario()
		s.compose(stages(typedStage(expander, wrap(
			configMap("rule", rule)+"\n---\n"+configMap("paths", paths)+"\n---\n"+
				"{apiVersion: v1, kind: ConfigMap, metadata: {name: bare}, data: {key: "+bare+", is: east}}"))))

		s.readyFacade("web", "{rule: {expr: up}, paths: a, bare: zone}")
		Expect(s.configMap("rule").value("data.expr")).To(Equal("up"))

		s.readyFacade("web", spec+"zone}")
		Expect(s.configMap("rule").value("data")).To(Equal(map[string]any{"expr": query, "summary": summary}))
		Expect(s.configMap("paths").value("data")).To(Equal(map[string]any{"p0": `C:\temp`, "p1": "name: b"}))

		Eventually(s.facade("web", spec+"'zone, extra: key'}").ready).Should(say("EvaluateStatusFailed", "facade.spec.bare"))
		Expect(s.configMap("bare").value("data")).NotTo(HaveKey("extra"))
	},
		Entry("in Jinja", "jinja2", "{{ facade.spec.rule | toyaml | indent(2) }}",
			"{% for p in facade.spec.paths.split(',') %}\np{{ loop.index0 }}: {{ p | quote }}\n{% endfor %}",
			"{{ facade.spec.bare }}", func(text string) string { return text }),
		Entry("in a Go template", "gotemplate", "{{- .facade.spec.rule | toYaml | nindent 2 }}",
			"{{- range $i, $p := splitList \",\" .facade.spec.paths }}\np{{ $i }}: {{ quote $p }}\n{{- end }}",
			"{{ .facade.spec.bare }}", func(text string) string { return text }),
		Entry("in a chart", "helm", "{{- .Values.facade.spec.rule | toYaml | nindent 2 }}",
			"{{- range $i, $p := splitList \",\" .Values.facade.spec.paths }}\np{{ $i }}: {{ quote $p }}\n{{- end }}",
			"{{ .Values.facade.spec.bare }}", chartOf),
	)
})
