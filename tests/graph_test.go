package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// withFields adds fields, such as "dependsOn: []", to what stage has written.
func withFields(stage string, fields ...string) string {
	name, rest, _ := strings.Cut(stage, "\n")
	return name + "\n" + indent(strings.Join(fields, "\n"), 2) + "\n" + rest
}

// gated writes a ConfigMap that is healthy while someone has given it the key healthy.
func gated(name string) string {
	return annotated(configMap(name, "kind: gated"), `compositions.google.com/ready-if: "has(self.data.healthy)"`)
}

var _ = Describe("Stages as a graph", func() {
	const independent = "dependsOn: []"
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	recovers := func(name string) {
		GinkgoHelper()
		Eventually(s.configMap(name).exists).Should(BeTrue())
		s.configMap(name).patch(`data: {healthy: "true"}`)
	}
	fallsIll := func(name string) { s.configMap(name).patch(`data: {healthy: null}`) }
	app := configMap("app", "size: {{ facade.spec.size | quote }}")

	It("hold back only their descendants, and show every blocker", func() {
		s.compose(stages(
			withFields(stage("database", gated("database")), independent),
			withFields(stage("cache", gated("cache")), independent),
			withFields(stage("migrate", configMap("migrate")), "dependsOn: [database]"),
			stage("serve", app)))
		facade, plan := s.facade("web", "size: 1"), s.plan("web")

		Eventually(facade.ready).Should(say("WaitingForAppliedResources", `stage "database"`, `stage "cache"`))
		Expect(facade.value("status.composition.stage")).To(Equal("database"))
		Expect(plan.value("status.blockers")).To(HaveExactElements(
			SatisfyAll(HaveKeyWithValue("stage", "database"), HaveKeyWithValue("holdsBack", ConsistOf("migrate", "serve"))),
			SatisfyAll(HaveKeyWithValue("stage", "cache"), HaveKeyWithValue("holdsBack", ConsistOf("serve")))))
		Expect(plan.value("status.stages.migrate.dependsOn")).To(ConsistOf("database"))
		Expect(plan.value("inventory.stages[1].dependsOn")).To(Equal([]any{}))

		recovers("database")
		Eventually(s.configMap("migrate").exists).Should(BeTrue())
		Eventually(facade.field("status.composition.stage")).Should(Equal("cache"))
		Expect(s.configMap("app").exists()).To(BeFalse())

		recovers("cache")
		facade.waitUntilReady()
		Expect(plan.value("status.blockers")).To(BeNil())
	})

	It("are deleted along the graph, independent branches together", func() {
		s.compose(stages(
			withFields(stage("database", configMap("database")), independent),
			withFields(stage("cache", configMap("cache")), independent),
			withFields(stage("serve", app), "dependsOn: [database]")))
		facade := s.readyFacade("web", "size: 1")
		s.configMap("app").hold()
		s.configMap("cache").hold()

		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", `stage "serve"`, `stage "cache"`))
		s.configMap("cache").letGo()
		Eventually(s.plan("web").field("status.blockers")).Should(HaveLen(1))
		Expect(s.configMap("database").deleting()).To(BeFalse())
		Expect(s.configMap("database").exists()).To(BeTrue())

		s.configMap("app").letGo()
		Eventually(facade.exists).Should(BeFalse())
		Expect(s.configMap("database").exists()).To(BeFalse())
	})

	It("let an edit past a dip with the gate OnChange, also after a restart", sandboxOnly, func() {
		s.compose(stages(withFields(stage("cache", gated("cache")), "gate: OnChange"), stage("serve", app)))
		facade := s.facade("web", "size: 6")
		recovers("cache")
		facade.waitUntilReady()

		fallsIll("cache")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources", `stage "cache"`))
		controller.restart()
		facade.patch("spec: {size: 10}")
		Eventually(s.configMap("app").field("data.size")).Should(Equal("10"))
		Expect(facade.ready().Status).To(Equal("False"))
	})

	It("stall a facade at a timeout, and go on by themselves", func() {
		s.compose(stages(withFields(stage("slow", gated("slow")), "timeout: 2s"), stage("serve", app)))
		facade := s.facade("web", "size: 1")

		Eventually(facade.ready).Should(say("StageTimedOut", `stage "slow"`, "timeout of 2s", "ConfigMap "+s.namespace+"/slow"))
		Expect(facade.condition("Stalled")()).To(beTrue())
		recovers("slow")
		facade.waitUntilReady()
	})

	It("restore the children of a stage that is held back, and show what they cannot", sandboxOnly, func() {
		const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: token}\nstringData: {value: correct-horse}"
		s.compose(stages(stage("cache", gated("cache")), stage("serve", app, secret)))
		facade, token := s.facade("web", "size: 6"), s.child("v1", "Secret", "token")
		recovers("cache")
		facade.waitUntilReady()
		fallsIll("cache")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		facade.patch("spec: {size: 10}")
		Eventually(facade.field("status.observedGeneration")).Should(BeEquivalentTo(2))
		controller.restart()

		By("restoring what was last applied, and not the edit that is held back")
		uid := s.configMap("app").uid()
		s.configMap("app").delete()
		Eventually(s.configMap("app").field("metadata.uid")).Should(SatisfyAll(Not(BeNil()), Not(BeEquivalentTo(uid))))
		Expect(s.configMap("app").value("data.size")).To(Equal("6"))
		token.patch("stringData: {value: edited}")
		Eventually(token.field("data.value")).Should(Equal("Y29ycmVjdC1ob3JzZQ=="))

		By("showing a deleted Secret as missing, since nothing proves its content")
		token.delete()
		Eventually(s.plan("web").field("status.stages.serve.lastApplied")).Should(ContainElement(SatisfyAll(
			HaveKeyWithValue("name", "token"), HaveKeyWithValue("drift", "Missing"), HaveKeyWithValue("health", "Unhealthy"))))
		since := settle()
		Consistently(s.requests(since), "1s").Should(BeEmpty())

		recovers("cache")
		facade.waitUntilReady()
		Expect(token.exists()).To(BeTrue())
		Expect(s.configMap("app").value("data.size")).To(Equal("10"))
	})

	DescribeTable("report an error on the Composition, and touch nothing live", func(broken, message string) {
		first := stage("first", configMap("first"))
		composition := s.compose(stages(first, stage("serve", app)))
		facade := s.readyFacade("web", "size: 1")
		version := s.configMap("app").value("metadata.resourceVersion")

		s.submit(stages(first, broken, stage("last")))
		Eventually(composition.ready).Should(say("ValidationFailed", `stage "serve"`, message))
		settle()
		Expect(facade.ready()).To(beTrue())
		Expect(s.configMap("app").value("metadata.resourceVersion")).To(Equal(version))
	},
		Entry("an unknown stage", withFields(stage("serve"), "dependsOn: [frist]"), "did you mean first?"),
		Entry("a later stage", withFields(stage("serve"), "dependsOn: [last]"), "move it above this stage"),
		Entry("a read outside the ancestors", withFields(stage("serve", configMap("app", "a: {{ stages.first[0].kind }}")), independent), "add first to its dependsOn"),
		Entry("a bad duration", withFields(stage("serve"), "timeout: 10 minutes"), "write one such as 90s, 10m or 1h30m"),
	)
})
