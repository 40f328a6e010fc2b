package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A prune", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("removes what left a stage, before the next stage is applied", sandboxOnly, func() {
		s.compose(stages(stage("first", configMap("first-{{ facade.spec.v }}")), stage("second", configMap("second", "v: v{{ facade.spec.v }}"))))
		facade := s.readyFacade("web", "v: 1")

		since := markAudit()
		s.readyFacade("web", "v: 2")
		var steps []string
		for _, r := range only(s.requests(since)(), func(r request) bool { return r.resource == "configmaps" }) {
			steps = append(steps, r.verb+" "+r.name)
		}
		Expect(steps).To(Equal([]string{"patch first-2", "delete first-1", "patch second"}))
		Expect(s.plan("web").value("status.lastPruned")).To(ConsistOf(HaveKeyWithValue("name", "first-1")))
		Expect(s.plan("web").value("inventory.stages[0].objects")).To(HaveLen(1))
		Eventually(facade.events()).Should(ContainElement(HavePrefix("Pruned: Deleted ConfigMap " + s.namespace + "/first-1")))
	})

	It("waits until the stage is healthy", func() {
		s.widgetCRD()
		s.compose(stages(stage("only", when("facade.spec.old", configMap("old")), when("not facade.spec.old", widget("new")))))
		facade := s.readyFacade("web", "old: true")

		s.facade("web", "old: false")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		Expect(s.configMap("old").exists()).To(BeTrue())

		s.widget("new").patchStatus(readyStatus)
		facade.waitUntilReady()
		Expect(s.configMap("old").exists()).To(BeFalse())
	})

	It("hands an object over when it moves or its stage is renamed", func() {
		layouts := [][]string{
			{stage("a", configMap("moving")), stage("b", configMap("fixed"))},
			{stage("a"), stage("b", configMap("fixed"), configMap("moving"))},
			{stage("a", configMap("moving")), stage("b", configMap("fixed"))},
			{stage("b", configMap("fixed")), stage("renamed", configMap("moving"))},
		}
		s.compose(stages(layouts[0]...))
		s.readyFacade("web", "{}")
		uid, since := s.configMap("moving").uid(), markAudit()

		for i, holder := range []string{"b", "a", "renamed"} {
			s.compose(stages(layouts[i+1]...))
			Eventually(s.configMap("moving").field(`metadata.labels["compositions.google.com/applier-stage"]`)).Should(Equal(holder))
		}
		Eventually(s.plan("web").field("spec.stages")).ShouldNot(HaveKey("a"))
		Expect(s.configMap("moving").uid()).To(Equal(uid))
		onSandbox(func() { Expect(s.deletions(since)).To(BeEmpty()) })
	})

	It("leaves an object that moves to another API version", func() {
		s.widgetCRD()
		rule := "readiness: [{group: $NS.example.com, kind: Widget, readyIf: 'true'}]"
		s.compose(stages(stage("only", strings.Replace(widget("db"), "/v1", "/{{ facade.spec.version }}", 1))) + rule)
		s.readyFacade("web", "version: v1")
		uid := s.widget("db").uid()

		s.readyFacade("web", "version: v2")
		Expect(s.widget("db").uid()).To(Equal(uid))
		Expect(s.plan("web").value("inventory.stages[0].objects")).To(ConsistOf(HaveKeyWithValue("version", "v2")))
	})

	It("is pending while a later stage might claim the object", func() {
		s.apply(configMap("source", "name: other"))
		s.compose(stages(
			stage("first", when("facade.spec.here", configMap("moving"))),
			getter("db", "ConfigMap", "source", ".data.name"),
			stage("last", configMap("{{ values.db.value }}"))))
		facade := s.readyFacade("web", "here: true")
		uid := s.configMap("moving").uid()

		s.configMap("source").delete()
		Eventually(facade.ready).Should(say("EvaluateStatusWait"))
		s.facade("web", "here: false")
		Eventually(s.plan("web").field("status.pendingPrune")).Should(ConsistOf(HaveKeyWithValue("name", "moving")))
		Expect(s.configMap("other").exists()).To(BeTrue())

		s.apply(configMap("source", "name: moving"))
		facade.waitUntilReady()
		Expect(s.configMap("moving").uid()).To(Equal(uid))
		Expect(s.configMap("other").exists()).To(BeFalse())
	})

	It("does not trust a value that a stage in between is about to change", func() {
		s.compose(stages(
			stage("first", when("facade.spec.name != 'moving'", configMap("moving"))),
			stage("middle", configMap("pointer", "name: {{ facade.spec.name }}")),
			stage("last", configMap("{{ values.configmap.pointer.data.name }}"))))
		s.readyFacade("web", "name: other")
		uid := s.configMap("moving").uid()

		s.readyFacade("web", "name: moving")
		Expect(s.configMap("moving").uid()).To(Equal(uid))
	})

	It("does not happen while a later stage fails to render", sandboxOnly, func() {
		s.compose(stages(stage("first", when("not facade.spec.broken", configMap("a"))), stage("second", when("facade.spec.broken", "{{ no.such }}"), configMap("b"))))
		facade := s.readyFacade("web", "broken: false")
		since := markAudit()

		s.facade("web", "broken: true")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed"))
		Expect(s.deletions(since)).To(BeEmpty())
	})

	It("happens when the last stage is a getter, and for a removed stage", func() {
		s.apply(configMap("source", "name: x"))
		last := getter("db", "ConfigMap", "source", ".data.name")
		s.compose(stages(stage("emptied", configMap("a")), stage("removed", configMap("b")), last))
		s.readyFacade("web", "{}")

		s.compose(stages(stage("emptied"), last))
		Eventually(s.configMap("a").exists).Should(BeFalse())
		Eventually(s.configMap("b").exists).Should(BeFalse())
		Eventually(s.plan("web").field("status.stages")).ShouldNot(HaveKey("removed"))
	})

	It("does not wait for finalizers, and remembers the object until it is gone", func() {
		s.compose(stages(stage("only", configMap("v{{ facade.spec.v }}"))))
		s.readyFacade("web", "v: 1")
		s.configMap("v1").hold()

		s.readyFacade("web", "v: 2")
		Expect(s.plan("web").value("status.pendingPrune[0].status")).To(ContainSubstring("example.com/hold"))
		Expect(s.plan("web").value("inventory.stages[0].objects")).To(HaveLen(2))

		s.configMap("v1").letGo()
		Eventually(s.plan("web").field("inventory.stages[0].objects")).Should(HaveLen(1))
	})

	It("releases a child that asks to be kept", func() {
		s.compose(stages(stage("only", when("facade.spec.wanted", annotated(configMap("data", "k: v"), "compositions.google.com/on-delete: keep")))))
		s.readyFacade("web", "wanted: true")

		s.readyFacade("web", "wanted: false")
		Expect(s.configMap("data").value("data.k")).To(Equal("v"))
		Expect(s.configMap("data").get().GetLabels()).To(BeEmpty())
		Expect(s.plan("web").value("inventory.stages[0].objects")).To(BeNil())
	})
})

var _ = Describe("A prune across stages", func() {
	It("does not happen while a getter's source is missing", sandboxOnly, func() {
		s := newScenario()
		source := s.apply(configMap("source", "name: fetched"))
		s.compose(stages(getter("source", "ConfigMap", "source", ".data.name"), stage("user", configMap("{{ values.source.value }}"))))
		facade, since := s.readyFacade("web", "{}"), markAudit()
		source.delete()
		Eventually(facade.ready).Should(say("EvaluateStatusWait"))
		s.apply(configMap("source", "name: fetched"))
		facade.waitUntilReady()
		Expect(s.deletions(since)).To(BeEmpty())
	})

	It("does not happen when objects run together for want of a separator", func() {
		s := newScenario()
		s.compose(stages(stage("only", "{% for name in facade.spec.names %}\n"+configMap("{{ name }}")+"\n{% endfor %}")))
		s.readyFacade("web", "names: [a]")
		Eventually(s.facade("web", "names: [a, b]").ready).Should(say("FailedLoadingManifestsFromPlan", "kind is given twice", "---"))
		Expect(s.configMap("a").exists()).To(BeTrue())
	})

	It("deletes a Namespace after what a later stage had in it", func() {
		s := newScenario()
		s.compose(stages(
			stage("space", when("facade.spec.wanted", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}")),
			stage("content", when("facade.spec.wanted", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS-inner}}"))) + "namespaceMode: explicit")
		s.readyFacade("web", "wanted: true")
		s.readyFacade("web", "wanted: false")
		Eventually(object{"v1", "Namespace", "", s.namespace + "-inner"}.exists).Should(BeFalse())
	})
})
