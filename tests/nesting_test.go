package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A nested facade", func() {
	It("holds its parent's next stage back, passes its outputs on, and goes in its turn", func() {
		inner, outer := newScenario(), newScenario()
		inner.compose(stages(stage("migrate", job("migrate", "pending"))) + `outputs: {host: "db.${facade.metadata.name}"}`)
		outer.compose(stages(
			stage("database", "{apiVersion: "+facadeAPI+", kind: "+inner.kind+", metadata: {name: main}}"),
			stage("app", configMap("app", "host: {{ stages.database[0].status.host }}"))))
		facade := outer.facade("web", "{}")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources", `stage "database"`, `stage "migrate"`, "Job"))
		Expect(outer.configMap("app").exists()).To(BeFalse())

		outer.finishPods()
		facade.waitUntilReady()
		Expect(outer.configMap("app").value("data.host")).To(Equal("db.main"))

		since := markAudit()
		facade.deleteAndWait()
		Expect(outer.pods()).To(BeEmpty())
		onSandbox(func() { Expect(outer.deletions(since)).To(Equal([]string{"app", "main", "migrate"})) })
	})

	It("of its parent's own kind stops at the limit, and can be deleted", func() {
		s := newScenario()
		s.compose(stages(stage("again", "{apiVersion: "+facadeAPI+", kind: $KIND, metadata: {name: '{{ facade.metadata.name }}x'}}")))
		facade := s.facade("x", "{}")
		Eventually(facade.ready).Should(say("ResourceFailed", "limit of 10 nested facades"))
		deepest := s.child(facadeAPI, s.kind, strings.Repeat("x", 10))
		Expect(deepest.ready()).To(say("EvaluateStatusFailed", "limit of 10 nested facades"))
		Expect(s.child(facadeAPI, s.kind, strings.Repeat("x", 11)).exists()).To(BeFalse())

		facade.deleteAndWait()
		Expect(deepest.exists()).To(BeFalse())
	})

	It("that is told to select another version holds the next stage until it has moved", func() {
		inner, outer := newScenario(), newScenario()
		inner.compose(stages(stage("only")) + "version: 1.0.0")
		inner.compose(stages(stage("only", job("gate", "pending"))) + "version: 2.0.0")
		outer.compose(stages(
			stage("inner", "{apiVersion: "+facadeAPI+", kind: "+inner.kind+", metadata: {name: main, annotations: {compositions.google.com/version: '{{ facade.spec.v }}'}}}"),
			stage("after", configMap("after", "v: v{{ facade.spec.v }}"))))
		outer.readyFacade("web", "v: 1")
		Eventually(outer.facade("web", "v: 2").ready).Should(say("WaitingForAppliedResources", "Job"))
		Expect(outer.configMap("after").value("data.v")).To(Equal("v1"))
	})

	It("cannot be its own child", func() {
		s := newScenario()
		s.compose(stages(stage("again", "{apiVersion: "+facadeAPI+", kind: $KIND, metadata: {name: web}}")) + "adoption: IfUnowned")
		Eventually(s.facade("web", "{}").ready).Should(say("EvaluateStatusFailed", "the facade itself"))
	})
})

var _ = Describe("A cluster-scoped facade", func() {
	const clusterScoped = "schema: {kind: $KIND, scope: Cluster}\n"

	It("has its Plan in the system's namespace, and its children where they say", func() {
		s := newScenario()
		s.compose(stages(stage("only", "{apiVersion: v1, kind: ConfigMap, metadata: {name: data, namespace: $NS}}")) + clusterScoped)
		facade := s.readyFacade("web", "{}")
		plan := object{segueAPI, "Plan", "composition-system", s.plural + "-web"}
		Expect(plan.ready()).To(beTrue())
		Expect(s.configMap("data").exists()).To(BeTrue())

		facade.deleteAndWait()
		Expect(s.configMap("data").exists()).To(BeFalse())
		Expect(plan.exists()).To(BeFalse())
	})

	It("must name namespaces", func() {
		s := newScenario()
		composition := s.submit(stages(stage("only", configMap("data"))) + clusterScoped + "namespaceMode: inherit\nserviceAccount: {name: a}")
		Eventually(composition.ready).Should(say("ValidationFailed", "namespaceMode", "serviceAccount.namespace"))

		s.compose(stages(stage("only", configMap("data"))) + clusterScoped)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "needs a metadata.namespace"))
		facade.deleteAndWait()
	})
})
