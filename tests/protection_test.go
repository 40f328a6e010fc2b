package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/api/v1alpha1"
)

func (o object) protect()   { o.patch(`metadata: {labels: {` + v1alpha1.LabelProtected + `: "true"}}`) }
func (o object) unprotect() { o.patch(`metadata: {labels: {` + v1alpha1.LabelProtected + `: null}}`) }

func (o object) isProtected() bool { return o.get().GetLabels()[v1alpha1.LabelProtected] != "" }

var _ = Describe("The label protected", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	refusal := MatchError(ContainSubstring(v1alpha1.LabelProtected))
	database := stages(stage("database", when("not facade.spec.empty", configMap("data", "labels: '{{ facade.metadata.labels | default({}) | length }}'"))))

	It("makes the API server refuse to delete a facade, and is hidden from its templates", func() {
		s.compose(database)
		facade := s.readyFacade("web", "{}")
		facade.protect()
		Eventually(facade.tryDelete).Should(refusal)
		s.readyFacade("web", "edited: true")
		Expect(s.configMap("data").value("data.labels")).To(Equal("0"))

		facade.unprotect()
		facade.deleteAndWait()
	})

	It("on a child holds its prune and its facade's deletion", func() {
		s.compose(database)
		facade, data := s.readyFacade("web", "{}"), s.configMap("data")
		data.protect()
		Eventually(data.tryDelete).Should(refusal)
		s.readyFacade("web", "empty: true")
		Eventually(func() string { return fmt.Sprint(s.plan("web").value("status.pendingPrune")) }).Should(ContainSubstring(v1alpha1.LabelProtected))

		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "ConfigMap", v1alpha1.LabelProtected))
		Expect(data.deleting()).To(BeFalse())
		data.unprotect()
		Eventually(facade.get).Should(BeNil())
		Expect(data.exists()).To(BeFalse())
	})

	It("holds the teardown of a facade whose CRD is deleted", func() {
		s.compose(database)
		facade := s.readyFacade("web", "{}")
		facade.protect()
		s.crd().delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", v1alpha1.LabelProtected))
		Expect(s.configMap("data").exists()).To(BeTrue())

		facade.unprotect()
		Eventually(s.configMap("data").exists).Should(BeFalse())
	})

	It("follows protectIf, which removes only a label that it has set", func() {
		s.compose(database + `protectIf: facade.spec.tier == "production"`)
		facade := s.readyFacade("web", "tier: production")
		Expect(facade.isProtected()).To(BeTrue())
		facade.unprotect()
		Eventually(facade.isProtected).Should(BeTrue())
		s.readyFacade("web", "tier: test")
		Expect(facade.isProtected()).To(BeFalse())

		By("a condition that cannot be evaluated")
		s.readyFacade("web", "other: field")
		Expect(facade.isProtected()).To(BeTrue())
		Eventually(facade.events()).Should(ContainElement(ContainSubstring("ProtectIfFailed")))
		s.readyFacade("web", "tier: test")

		By("someone's own label")
		facade.protect()
		s.readyFacade("web", "tier: production")
		s.readyFacade("web", "tier: test")
		Expect(facade.isProtected()).To(BeTrue())
		facade.unprotect()
	})
})

var _ = Describe("A getter with protect", func() {
	var s *scenario
	BeforeEach(func() {
		s = newScenario()
		s.compose(stages(stage("own", configMap("{{ facade.metadata.name }}")), `- name: read
  type: getter
  when: has(facade.spec.reads)
  template: |
    valuesFrom:
    - name: source
      resourceRef: {group: facade.compositions.google.com, version: v1, kind: $KIND, resource: $PLURAL, name: "${facade.spec.reads}", protect: true}
      fieldRef: [{path: .metadata.uid, as: uid}]
`))
	})

	It("holds the source's deletion until its readers are gone or have stopped reading", func() {
		source := s.readyFacade("db", "{}")
		first := s.readyFacade("first", "reads: db")
		s.readyFacade("second", "reads: db")
		source.delete()
		Eventually(source.ready).Should(say("DeletionBlocked", "first", "second"))
		Expect(s.cli("status $PLURAL/db -n $NS").Wait("20s").Out.Contents()).To(ContainSubstring("second"))

		first.deleteAndWait()
		Eventually(source.ready).Should(And(say("DeletionBlocked", "second"), Not(say("DeletionBlocked", "first"))))
		Expect(s.configMap("db").exists()).To(BeTrue())
		s.readyFacade("second", "stopped: true")
		Eventually(source.get).Should(BeNil())
	})

	It("does not deadlock facades that read each other", func() {
		s.readyFacade("left", "{}")
		right := s.readyFacade("right", "reads: left")
		left := s.readyFacade("left", "reads: right")
		left.delete()
		Eventually(left.ready).Should(say("DeletionBlocked", "right"))
		right.deleteAndWait()
		Eventually(left.get).Should(BeNil())
	})
})

var _ = Describe("Approval of data loss", func() {
	It("lets a Job be replaced and a ConfigMap be pruned, and holds the prune of a Secret", func() {
		s := newScenario()
		migration := annotated(job("migrate", "succeed"), "compositions.google.com/apply: replace") + "\n      hostname: v{{ facade.spec.v }}"
		s.compose(stages(stage("only", migration, when("facade.spec.v < 2", configMap("settings")), when("facade.spec.v < 3", secret))) + "approval: DataLoss")
		s.readyFacade("web", "v: 1")
		run := s.child("batch/v1", "Job", "migrate").uid()
		s.readyFacade("web", "v: 2")
		Expect(s.child("batch/v1", "Job", "migrate").uid()).NotTo(Equal(run))
		Expect(s.configMap("settings").exists()).To(BeFalse())

		facade, key := s.facade("web", "v: 3"), s.child("v1", "Secret", "key")
		Eventually(facade.ready).Should(say(v1alpha1.ReasonWaitingForApproval))
		Expect(key.exists()).To(BeTrue())
		s.approval("yes-delete", s.plan("web").value("status.pendingApproval.digest"))
		facade.waitUntilReady()
		Eventually(key.exists).Should(BeFalse())
	})
})
