package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func (s *scenario) approval(name string, digest any) object {
	GinkgoHelper()
	return s.apply(fmt.Sprintf("{apiVersion: %s, kind: Approval, metadata: {name: %s}, spec: {plan: $PLURAL-web, digest: '%v'}}", segueAPI, name, digest))
}

var _ = Describe("Approval", func() {
	var s *scenario
	digest := func() any { return s.plan("web").value("status.pendingApproval.digest") }
	BeforeEach(func() { s = newScenario() })

	It("of destructive changes holds their stage untouched, and lets them through once", func() {
		s.compose(stages(stage("only", configMap("steady", "v: v{{ facade.spec.v }}"), when("facade.spec.db", configMap("database")))) + "approval: Destructive")
		s.readyFacade("web", "{v: 1, db: true}")
		s.readyFacade("web", "{v: 2, db: true}")
		facade := s.facade("web", "{v: 3, db: false}")
		Eventually(facade.ready).Should(say("WaitingForApproval", "delete ConfigMap "+s.namespace+"/database"))
		Expect(s.plan("web").value("status.pendingApproval.changes")).To(ConsistOf(SatisfyAll(HaveKeyWithValue("action", "Delete"), HaveKeyWithValue("name", "database"))))
		Expect(s.configMap("steady").value("data.v")).To(Equal("v2"))

		Eventually(s.approval("wrong", "0123").field("status.phase")).Should(Equal("NoMatch"))
		first := digest()
		onSandbox(controller.restart)
		right := s.approval("right", first)
		facade.waitUntilReady()
		Expect(s.configMap("database").exists()).To(BeFalse())
		Eventually(right.field("status.phase")).Should(Equal("Used"))

		s.readyFacade("web", "{v: 3, db: true}")
		s.facade("web", "{v: 3, db: false}")
		Eventually(s.approval("again", first).field("status.phase")).Should(Equal("NoMatch"))
		Eventually(facade.ready).Should(say("WaitingForApproval"))
		Expect(s.configMap("database").exists()).To(BeTrue())

		facade.deleteAndWait()
	})

	It("covers a replacement, also while the old object lingers", func() {
		s.compose(stages(stage("only", annotated(configMap("frozen", "v: v{{ facade.spec.v }}"), applyReplace)+"\nimmutable: true")) + "approval: Destructive")
		s.readyFacade("web", "v: 1")
		s.configMap("frozen").hold()
		facade := s.facade("web", "v: 2")
		Eventually(facade.ready).Should(say("WaitingForApproval", "replace ConfigMap"))
		Expect(s.configMap("frozen").deleting()).To(BeFalse())

		s.approval("ok", digest())
		Eventually(s.configMap("frozen").deleting).Should(BeTrue())
		s.configMap("frozen").letGo()
		facade.waitUntilReady()
		Expect(s.configMap("frozen").value("data.v")).To(Equal("v2"))
	})

	It("is asked for a prune that becomes certain only later", func() {
		s.compose(stages(stage("first", configMap("source", "v: v{{ facade.spec.v }}"), when("facade.spec.v == 1", configMap("old"))),
			stage("second", configMap("user", "v: {{ values.configmap.source.data.v }}"))) + "approval: Destructive")
		s.readyFacade("web", "v: 1")
		facade := s.facade("web", "v: 2")
		Eventually(facade.ready).Should(say("WaitingForApproval", "/old"))
		Expect(s.configMap("old").exists()).To(BeTrue())
		s.approval("ok", digest())
		facade.waitUntilReady()
		Expect(s.configMap("old").exists()).To(BeFalse())
	})

	It("of all changes covers what was shown and nothing newer, and is not asked for a repair", func() {
		s.compose(stages(stage("only", configMap("c", "v: v{{ facade.spec.v }}"), generatedSecret("{{ password(20) }}"))) + "approval: Always")
		facade := s.facade("web", "v: 1")
		Eventually(facade.ready).Should(say("WaitingForApproval", "create Secret", "create ConfigMap"))
		Expect(s.plan("web").value("status.pendingApproval.manifest")).To(SatisfyAll(ContainSubstring("v: v1"), ContainSubstring("[redacted]")))
		outdated := digest()
		Eventually(s.facade("web", "v: 2").ready).Should(say("WaitingForApproval"))
		Eventually(s.approval("outdated", outdated).field("status.phase")).Should(Equal("NoMatch"))
		Expect(s.configMap("c").exists()).To(BeFalse())

		s.approval("ok", digest())
		facade.waitUntilReady()
		s.configMap("c").patch("data: {v: edited}")
		Eventually(s.configMap("c").field("data.v")).Should(Equal("v2"))
		s.configMap("c").delete()
		Eventually(s.configMap("c").exists).Should(BeTrue())
		Eventually(s.facade("web", "v: 3").ready).Should(say("WaitingForApproval", "update ConfigMap"))

		By("and deleting the child is no way round it")
		s.configMap("c").hold()
		s.configMap("c").delete()
		settle()
		s.configMap("c").letGo()
		Eventually(facade.ready).Should(say("WaitingForApproval", "create ConfigMap"))
	})
})
