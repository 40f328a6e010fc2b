package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

// copyLabels puts one object's labels on another, as some controllers do.
func copyLabels(from, to object) {
	GinkgoHelper()
	labels, err := yaml.Marshal(map[string]any{"metadata": map[string]any{"labels": from.get().GetLabels()}})
	Expect(err).NotTo(HaveOccurred())
	to.patch(string(labels))
}

var _ = Describe("Ownership", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("leaves an existing object untouched, also when the facade is deleted", func() {
		theirs := s.apply(configMap("taken", "whose: theirs"))
		before := theirs.yaml()
		s.compose(stages(stage("only", configMap("taken", "whose: ours"))))
		facade := s.facade("web", "{}")

		Eventually(facade.ready).Should(say("OwnershipConflict", "ConfigMap "+s.namespace+"/taken", `"tester"`))
		facade.deleteAndWait()
		Expect(theirs.yaml()).To(Equal(before))
	})

	It("comes by itself once the other object has gone", func() {
		theirs := s.apply(configMap("taken"))
		s.compose(stages(stage("only", configMap("taken"))))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("OwnershipConflict"))

		theirs.delete()
		facade.waitUntilReady()
	})

	It("goes to one of two facades that render an object at once, and then to the other", sandboxOnly, func() {
		s.compose(stages(stage("only", configMap("contested", "whose: {{ facade.metadata.name }}"))))
		controller.stop()
		facades := map[any]object{"left": s.facade("left", "{}"), "right": s.facade("right", "{}")}
		controller.start()

		whose := s.configMap("contested").field("data.whose")
		Eventually(whose).ShouldNot(BeNil())
		winner := facades[whose()]
		loser := facades[map[string]string{"left": "right", "right": "left"}[winner.name]]
		winner.waitUntilReady()
		Eventually(loser.ready).Should(say("OwnershipConflict", "belongs to the facade", s.namespace+"/"+winner.name))

		winner.deleteAndWait()
		loser.waitUntilReady()
		Expect(whose()).To(Equal(loser.name))
	})

	It("does not come from copied labels", func() {
		s.compose(stages(stage("only", configMap("ours"), when("facade.spec.more", configMap("copy")))))
		facade := s.readyFacade("web", "more: false")
		copied := s.apply(configMap("copy"))
		copyLabels(s.configMap("ours"), copied)

		s.facade("web", "more: true")
		Eventually(facade.ready).Should(say("OwnershipConflict"))
		s.readyFacade("web", "more: false")
		facade.deleteAndWait()
		Expect(copied.exists()).To(BeTrue())
	})

	It("does not pass to another object of a child's name", sandboxOnly, func() {
		s.compose(stages(stage("only", configMap("other"), when("facade.spec.wanted", configMap("name")))))
		s.readyFacade("web", "wanted: true")

		controller.stop()
		s.configMap("name").deleteAndWait()
		theirs := s.apply(configMap("name"))
		copyLabels(s.configMap("other"), theirs)
		facade := s.facade("web", "wanted: false")
		controller.start()

		facade.waitUntilReady()
		Expect(theirs.exists()).To(BeTrue())
		Expect(s.plan("web").value("inventory.stages[0].objects")).To(HaveLen(1))
	})

	It("survives the loss of a child's labels", sandboxOnly, func() {
		s.compose(stages(stage("only", configMap("a"))))
		facade := s.readyFacade("web", "{}")
		child := s.configMap("a")
		uid := child.uid()

		child.patch("metadata: {labels: null, annotations: null}")
		Eventually(child.field("metadata.labels")).Should(HaveKey("applyset.kubernetes.io/part-of"))
		Expect(child.uid()).To(Equal(uid))

		controller.stop()
		child.patch("metadata: {labels: null, annotations: null}")
		facade.delete()
		controller.start()
		Eventually(facade.get).Should(BeNil())
		Expect(child.exists()).To(BeFalse())
	})

	It("is recorded before an object is created", sandboxOnly, func() {
		s.compose(stages(stage("first", configMap("a")), stage("second", configMap("b"))))
		since := markAudit()
		s.readyFacade("web", "{}")

		var steps []string
		for _, r := range only(s.requests(since)(), func(r request) bool { return r.resource == "plans" || r.resource == "configmaps" }) {
			steps = append(steps, r.verb+" "+r.resource)
		}
		Expect(steps).To(Equal([]string{"create plans", "patch configmaps", "update plans", "patch configmaps"}))
	})
})
