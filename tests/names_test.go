package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A name that nothing has", func() {
	const hint = `unknown variable "facdae" (did you mean facade?)`
	var s *scenario
	misspelt := when("facdae", configMap("app"))
	validate := func(spec string, code int) string {
		GinkgoHelper()
		command := cliCommand(binary, "validate", "-f", "-")
		command.Stdin = strings.NewReader(s.expand(diffComposition(spec)))
		return launchCLI(command).exits(code)
	}
	BeforeEach(func() { s = newScenario() })

	It("is a warning on the Composition, as in validate and diff", func() {
		spec := stages(
			stage("jinja", misspelt),
			stageOfType("go", "gotemplate", "{{ if .valeus }}{{ end }}{{ if .stages.jnija }}{{ end }}", "when: true || large"),
		) + "outputs: {url: '${true ? \"\" : host}'}\nreadiness: [{group: apps, kind: Deploymnet, readyIf: 'true'}]"
		validated := validate(spec, 0)
		predicted := s.diff(diffComposition(spec))
		composition := s.compose(spec)
		for _, warning := range []string{hint, `"valeus"`, "stages.jnija", `"large"`, `"host"`, "did you mean Deployment"} {
			Expect(validated).To(ContainSubstring(warning))
			Expect(composition.ready().Message).To(ContainSubstring(warning))
			Expect(predicted.stderr).To(ContainSubstring(warning))
		}
		Expect(composition.value("status.stages.jinja")).To(SatisfyAll(
			HaveKeyWithValue("validationStatus", "success"), HaveKeyWithValue("message", ContainSubstring(hint))))
	})

	It("is no warning once a readiness rule's kind is installed", func() {
		s.apply(strings.ReplaceAll(widgetCRD, "name: v2", "name: v3"))
		composition := s.compose(stages(stage("only")) + "readiness: [{group: $NS.example.com, version: v2, kind: Widget, readyIf: 'true'}]")
		Eventually(composition.ready).Should(say("Serving", "warning", "readiness[0]", "use version"))
		s.widgetCRD()
		Eventually(func() string { return composition.ready().Message }).ShouldNot(ContainSubstring("warning"))
	})

	It("is an error in a strict stage, and the edit reaches no facade", func() {
		s.compose(stages(stageOfType("web", "jinja2", when("facade", configMap("app")), "strict: true")))
		first := s.currentRevision()
		s.readyFacade("web", "{}")
		uid := s.configMap("app").uid()

		spec := stages(stageOfType("web", "jinja2", misspelt, "strict: true"))
		predicted := s.diff(diffComposition(spec))
		composition := s.submit(spec)
		Eventually(composition.field("status.observedGeneration")).Should(BeEquivalentTo(2))
		Expect(composition.condition("Error")()).To(say("ValidationFailed", `stage "web": line 1`, hint))
		Expect(composition.value("status.stages.web.validationStatus")).To(Equal("failed"))
		Expect(s.currentRevision()).To(Equal(first))
		s.readyFacade("web", "edited: true")
		Expect(s.configMap("app").uid()).To(Equal(uid))

		Expect(validate(spec, 1)).To(ContainSubstring("error: stage \"web\": " + hint))
		Expect(predicted.code).To(Equal(2))
		Expect(predicted.stdout).To(ContainSubstring(hint))
	})
})
