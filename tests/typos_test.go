package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// stageOfType writes a stage of any type, with further fields such as "strict: true".
func stageOfType(name, kind, template string, fields ...string) string {
	text := fmt.Sprintf("- name: %s\n  type: %s\n", name, kind)
	for _, field := range fields {
		text += "  " + field + "\n"
	}
	return text + "  template: |\n" + indent(template, 4) + "\n"
}

// imageTemplate writes a ConfigMap whose line 6 shows a field of the facade's spec.
func imageTemplate(kind, field string) string {
	if kind == "cel" {
		return "resources:\n- name: app\n  definition:\n    apiVersion: v1\n    kind: ConfigMap\n" +
			"    data: {image: \"${facade.spec.?" + field + ".orValue('')}\"}\n    metadata: {name: app}"
	}
	return configMap("app", `image: "{{ facade.spec.`+field+` }}"`)
}

var _ = Describe("A misspelt field", func() {
	const (
		schema = "schema: {kind: $KIND, spec: {image: string}}"
		hint   = "spec.imgae is not in the schema (did you mean spec.image?)"
	)
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	DescribeTable("fails validation with its line and the nearest field, and blanks nothing", func(kind string) {
		s.compose(stages(stageOfType("web", kind, imageTemplate(kind, "image"))) + schema)
		facade := s.readyFacade("web", "image: one")

		composition := s.submit(stages(stageOfType("web", kind, imageTemplate(kind, "imgae"))) + schema)
		Eventually(composition.condition("Error")).Should(say("ValidationFailed", `stage "web": line 6`, hint))
		Expect(composition.value("status.stages.web.validationStatus")).To(Equal("failed"))

		facade.patch("metadata: {labels: {wake: up}}")
		s.configMap("app").patch("metadata: {labels: {wake: up}}")
		Consistently(s.configMap("app").field("data.image")).Should(Equal("one"))

		s.compose(stages(stageOfType("web", kind, imageTemplate(kind, "image"))) + schema)
		s.readyFacade("web", "image: two")
		Expect(s.configMap("app").value("data.image")).To(Equal("two"))
	}, Entry("in Jinja", "jinja2"), Entry("in CEL", "cel"))

	DescribeTable("is a warning with inputAPIGroup, unless the stage is strict", func(kind string) {
		const input = "inputAPIGroup: $PLURAL.facade.compositions.google.com"
		s.apply("{apiVersion: " + segueAPI + ", kind: Facade, metadata: {name: api}, spec: {facadeKind: $KIND, simpleSchema: {spec: {image: string}}}}").waitUntilReady()
		composition := s.compose(stages(stageOfType("web", kind, imageTemplate(kind, "imgae"))) + input)
		Expect(composition.ready().Message).To(SatisfyAll(ContainSubstring("warning"), ContainSubstring(hint)))
		Expect(composition.value("status.stages.web")).To(SatisfyAll(
			HaveKeyWithValue("validationStatus", "success"), HaveKeyWithValue("message", ContainSubstring(hint))))
		s.readyFacade("web", "image: one")

		s.submit(stages(stageOfType("web", kind, imageTemplate(kind, "imgae"), "strict: true")) + input)
		Eventually(composition.condition("Error")).Should(say("ValidationFailed", hint))
	}, Entry("in Jinja", "jinja2"), Entry("in CEL", "cel"))

	It("fails validation in a stage's when and in an output", func() {
		composition := s.submit(stages(stageOfType("web", "jinja2", configMap("app"), "when: has(facade.spec.imgae)")) +
			schema + "\noutputs: {image: '${facade.spec.imgae}'}")
		Eventually(composition.condition("Error")).Should(say("ValidationFailed", `stage "web": when: `, "outputs.image: ", hint))
	})
})

var _ = Describe("A strict stage", func() {
	It("fails in place of printing a field that is not set", func() {
		s := newScenario()
		s.compose(stages(stageOfType("web", "jinja2", imageTemplate("jinja2", "image"), "strict: true")) + "schema: {kind: $KIND, spec: {image: string}}")
		facade := s.readyFacade("web", "image: one")

		facade.patch("spec: {image: null}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed", `stage "web"`, "line 6", "facade.spec.image is undefined"))
		Expect(s.configMap("app").value("data.image")).To(Equal("one"))
	})
})

var _ = Describe("Numbers, and strings that look like other types,", func() {
	It("pass unchanged through CEL, a getter and tojson", func() {
		const written = `{million: 1000000, big: 9007199254740993, zeros: "007", word: "true", norway: "no", empty: "", emoji: "🙂"}`
		want := map[string]any{"million": int64(1000000), "big": int64(1<<53 + 1), "zeros": "007", "word": "true", "norway": "no", "empty": "", "emoji": "🙂"}
		var sources, byCEL, byJinja string
		for key := range want {
			sources += fmt.Sprintf("\n  - {path: .spec.%s, as: %[1]s}", key)
			byCEL += fmt.Sprintf("\n      %s: ${facade.spec.%[1]s}", key)
			byJinja += fmt.Sprintf("\n  %s: {{ values.got.%[1]s | tojson }}", key)
		}
		s := newScenario()
		s.widgetCRD()
		s.compose(stages(
			stageOfType("cel", "cel", "resources:\n- name: a\n  definition:\n"+indent(widget("cel"), 4)+"\n    spec:"+byCEL),
			stageOfType("get", "getter", "valuesFrom:\n- name: got\n  resourceRef: {group: $NS.example.com, kind: Widget, name: cel}\n  fieldRef:"+sources),
			stage("jinja", widget("each")+"\nspec:"+byJinja, widget("whole")+"\nspec: {{ values.got | tojson }}"),
		) + "readiness: [{group: $NS.example.com, kind: Widget, readyIf: 'true'}]")
		s.readyFacade("web", written)
		for _, name := range []string{"cel", "each", "whole"} {
			Expect(s.widget(name).value("spec")).To(Equal(want), name)
		}
	})
})
