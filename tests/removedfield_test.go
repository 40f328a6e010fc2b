package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/api/v1alpha1"
)

var _ = Describe("A field that leaves the schema during a canary", func() {
	const rollout = "\nrollout: {waves: [{name: canary, selector: {matchLabels: {ring: canary}}, soak: 24h}]}"
	var s *scenario
	var prod object
	var first string

	spec := func(fields, expanders string) string {
		return "\nschema: {kind: $KIND, spec: {" + fields + "}}" + rollout + expanders
	}
	text := configMap("{{ facade.metadata.name }}", "text: {{ facade.spec.text | quote }}")
	// remove starts the rollout that removes spec.legacy, and returns what diff has said of it.
	remove := func(before string) diffRun {
		GinkgoHelper()
		s.compose(spec("text: string | default=a, legacy: string", before))
		first = s.currentRevision()
		s.apply("{apiVersion: " + facadeAPI + ", kind: $KIND, metadata: {name: canary, labels: {ring: canary}}}").waitUntilReady()
		prod = s.readyFacade("prod", "{}")
		s.composition().annotate("allow-breaking-changes", "spec.legacy")

		after := spec("text: string | default=a", stages(stage("main", text)))
		allowed := "name: $PLURAL, annotations: {" + v1alpha1.AnnotationAllowBreakingChanges + ": spec.legacy}"
		predicted := s.diff(diffEdit(diffComposition(after), "name: $PLURAL", allowed))
		s.compose(after)
		Expect(s.currentRevision()).NotTo(Equal(first))
		return predicted
	}
	BeforeEach(func() { s = newScenario() })

	It("holds no facade of a revision that does not read it", func() {
		predicted := remove(stages(stage("main", text)))
		Expect(predicted.stderr).To(BeEmpty())
		Expect(s.composition().ready().Message).NotTo(ContainSubstring("warning"))

		run := s.diff(diffFacade("prod", "{text: hotfix}"))
		Expect(run.code).To(Equal(1), run.stdout)
		s.readyFacade("prod", "text: hotfix")
		Expect(s.configMap("prod").value("data.text")).To(Equal("hotfix"))
		late := s.readyFacade("late", "{}")
		Expect(prod.value("status.composition.installedRevision")).To(Equal(first))
		Expect(late.value("status.composition.installedRevision")).To(Equal(first))
	})

	It("holds those of a revision that may read it, as diff and the Composition say", func() {
		predicted := remove(stages(stage("main", text, when("facade.spec['leg' ~ 'acy']", configMap("old")))))
		Expect(predicted.stderr).To(SatisfyAll(ContainSubstring("warning"), ContainSubstring(first), ContainSubstring("spec.legacy")))
		Eventually(s.composition().ready).Should(say("Serving", "warning", first, "spec.legacy"))

		prod.patch("spec: {text: hotfix}")
		Eventually(prod.ready).Should(say("CompositionUnavailable", "spec.legacy"))
		Expect(s.configMap("prod").value("data.text")).To(Equal("a"))
	})
})
