package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A facade's stages", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("are recorded in a Plan, which is the parent of an ApplySet", func() {
		s.compose(stages(stage("first", configMap("a", "size: {{ facade.spec.size | quote }}")), stage("second", configMap("b"))))
		facade := s.readyFacade("web", "size: 3")

		plan, child := s.plan("web"), s.configMap("a")
		Expect(plan.ready()).To(say("ProcessedAllStages"))
		Expect(plan.value("spec.stages.first.manifest")).To(HavePrefix("# first\napiVersion: v1\n"))
		Expect(plan.value("status.stages.first")).To(SatisfyAll(HaveKeyWithValue("resourceCount", int64(1)), HaveKeyWithValue("appliedCount", int64(1))))
		Expect(plan.value("status.stages.first.lastApplied[0]")).To(SatisfyAll(HaveKeyWithValue("name", "a"), HaveKeyWithValue("health", "Healthy")))
		Expect(plan.value("inventory.stages[1].objects[0].name")).To(Equal("b"))
		Expect(plan.get().GetAnnotations()).To(SatisfyAll(
			HaveKeyWithValue("compositions.google.com/expander-stages", "first,second"),
			HaveKeyWithValue("applyset.kubernetes.io/tooling", HavePrefix("compositions/v")),
			HaveKeyWithValue("applyset.kubernetes.io/contains-group-kinds", "ConfigMap")))
		Expect(plan.value("metadata.ownerReferences[0].uid")).To(BeEquivalentTo(facade.uid()))
		for _, held := range []object{facade, plan} {
			Expect(held.get().GetFinalizers()).To(ConsistOf("compositions.google.com/expander-finalizer"))
		}

		Expect(child.value("data.size")).To(Equal("3"))
		Expect(child.get().GetLabels()).To(Equal(map[string]string{
			"applyset.kubernetes.io/part-of":        plan.get().GetLabels()["applyset.kubernetes.io/id"],
			"compositions.google.com/applier-stage": "first",
		}))
		Expect(child.value("metadata.managedFields[0].manager")).To(Equal(s.plural + "-controller"))
		Expect(child.get().GetOwnerReferences()).To(BeEmpty())
	})

	It("pass live objects on, by kind and by stage", func() {
		s.compose(stages(
			stage("first", configMap("a")),
			stage("second", configMap("b", "byKind: {{ values.configmap.a.metadata.uid }}", "byStage: {{ stages.first[0].metadata.uid }}", "facade: {{ $PLURAL.metadata.name }}"))))
		s.readyFacade("web", "{}")

		uid := string(s.configMap("a").uid())
		Expect(s.configMap("b").value("data")).To(Equal(map[string]any{"byKind": uid, "byStage": uid, "facade": "web"}))
	})

	It("wait for a running Job, and say so as waiting", func() {
		s.compose(stages(stage("migrate", job("migrate", "pending")), stage("serve", configMap("app"))))
		facade, plan := s.facade("web", "{}"), s.plan("web")

		Eventually(facade.ready).Should(say("WaitingForAppliedResources", `stage "migrate"`, "Job "+s.namespace+"/migrate", "waiting"))
		Expect(facade.ready().Status).To(Equal("False"))
		Expect(facade.condition("Reconciling")()).To(beTrue())
		Expect(facade.condition("Stalled")().Status).To(Equal("False"))
		Expect(facade.value("status.composition.stage")).To(Equal("migrate"))
		Expect(plan.condition("Waiting")().Status).To(Equal("True"))
		Expect(plan.condition("Error")()).To(BeZero())
		Expect(s.configMap("app").exists()).To(BeFalse())

		s.finishPods()
		facade.waitUntilReady()
		Expect(plan.condition("Waiting")()).To(BeZero())
	})

	It("stop at a failed Job", func() {
		s.compose(stages(stage("migrate", job("migrate", "fail")), stage("serve", configMap("app"))))
		facade := s.facade("web", "{}")

		Eventually(facade.ready).Should(say("ResourceFailed", `stage "migrate"`, "BackoffLimitExceeded"))
		Expect(facade.condition("Stalled")()).To(beTrue())
		Expect(s.configMap("app").exists()).To(BeFalse())
	})

	It("wait for a custom resource that declares conditions and has no status", func() {
		s.widgetCRD()
		s.compose(stages(stage("only", widget("db"))))
		facade := s.facade("web", "{}")

		Eventually(facade.ready).Should(say("WaitingForAppliedResources", "Widget"))
		s.widget("db").patchStatus(readyStatus)
		facade.waitUntilReady()
	})

	It("follow a readiness rule, and name the field that it lacks", func() {
		s.widgetCRD()
		s.compose(stages(stage("only", widget("db"))) + `readiness: [{group: $NS.example.com, kind: Widget, readyIf: status.phase == "Up"}]`)
		facade := s.facade("web", "{}")

		Eventually(facade.ready).Should(say("WaitingForAppliedResources", "status.phase"))
		s.widget("db").patchStatus("status: {phase: Up}")
		facade.waitUntilReady()
	})

	It("render nothing while their condition is false", func() {
		s.compose(stages(stage("optional", configMap("extra")) + "  when: facade.spec.extra\n"))
		s.readyFacade("web", "extra: true")
		Expect(s.configMap("extra").exists()).To(BeTrue())

		s.readyFacade("web", "extra: false")
		Expect(s.configMap("extra").exists()).To(BeFalse())
	})

	It("see the namespace's Context, and follow it", func() {
		s.compose(stages(stage("only", configMap("a", "region: {{ context.spec['values'].region if context else 'none' }}"))))
		s.readyFacade("web", "{}")
		Expect(s.configMap("a").value("data.region")).To(Equal("none"))

		s.apply("{apiVersion: " + segueAPI + ", kind: Context, metadata: {name: context}, spec: {values: {region: north}}}")
		Eventually(s.configMap("a").field("data.region")).Should(Equal("north"))
	})

	It("apply a CRD before its objects", func() {
		s.compose(stages(stage("all", widget("db"), widgetCRD)) + "namespaceMode: explicit\nreadiness: [{group: $NS.example.com, kind: Widget, readyIf: 'true'}]")
		facade := s.facade("web", "{}")
		events := facade.events()
		facade.waitUntilReady()

		Expect(s.widget("db").exists()).To(BeTrue())
		Expect(events()).NotTo(ContainElement(HavePrefix("Failed")))
	})

	It("go on when a missing kind is installed", func() {
		s.compose(stages(stage("only", configMap("a"), widget("db"))))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "no kind Widget in "+s.namespace+".example.com/v1"))
		Expect(s.configMap("a").exists()).To(BeTrue())

		s.widgetCRD()
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
	})

	It("are applied even if their text is too large for the Plan", func() {
		s.compose(stages(stage("small", configMap("small")),
			stage("large", "{% for i in range(4) %}\n---\n"+configMap("large-{{ i }}", "text: {{ 'x' * 500000 }}")+"\n{% endfor %}")))
		facade := s.readyFacade("web", "{}")

		Expect(s.configMap("large-3").value("data.text")).To(HaveLen(500000))
		Expect(s.plan("web").value("spec.stages.large")).To(Equal(map[string]any{
			"omitted": "The text is left out, because the Plan would be too large to store. It is applied all the same.",
		}))
		Expect(s.plan("web").value("spec.stages.small.manifest")).To(ContainSubstring("small"))
		quiet := settle()
		s.configMap("small").patch("metadata: {labels: {touched: by-someone}}")
		onSandbox(func() { Consistently(s.requests(quiet)).Should(BeEmpty()) })

		facade.deleteAndWait()
		Expect(s.configMap("large-3").exists()).To(BeFalse())
	})

	It("work for a facade with the longest name", func() {
		s.compose(stages(stage("only", configMap("a"))))
		facade := s.readyFacade(strings.Repeat("n", 253), "{}")
		facade.deleteAndWait()
		Expect(s.configMap("a").exists()).To(BeFalse())
	})

	It("tell their every step when the facade asks", func() {
		s.compose(stages(stage("only", configMap("a"))))
		facade := s.readyFacade("web", "{}")
		events := facade.events()
		Eventually(events).Should(ConsistOf(HavePrefix("ProcessedAllStages")))

		facade.patch(`metadata: {annotations: {composition-expander-debug-logs: "true"}}`)
		Eventually(events).Should(ContainElement(`Debug: stage "only": rendered 1 objects and 0 values`))
		onSandbox(func() { Eventually(controller.output).Should(ContainSubstring("rendered 1 objects")) })
	})

	Describe("namespaces", func() {
		elsewhere := "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: $NS-other}}"
		namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}"

		It("are the facade's by default, whatever the template says", func() {
			s.compose(stages(stage("only", elsewhere)))
			s.readyFacade("web", "{}")
			Expect(s.configMap("a").exists()).To(BeTrue())
		})

		It("come from the template in explicit mode", func() {
			s.compose(stages(stage("only", elsewhere, namespace, configMap("home"))) + "namespaceMode: explicit")
			s.readyFacade("web", "{}")
			Expect(object{"v1", "ConfigMap", s.namespace + "-other", "a"}.exists()).To(BeTrue())
			Expect(s.configMap("home").exists()).To(BeTrue())
		})
	})

	DescribeTable("report an error on the facade, prune nothing, and recover",
		func(broken, reason string, parts ...string) {
			s.compose(stages(stage("only", "{% if facade.spec.broken %}\n"+broken+"\n{% else %}\n"+configMap("kept")+"\n{% endif %}")))
			facade := s.readyFacade("web", "broken: false")
			uid := s.configMap("kept").uid()

			s.facade("web", "broken: true")
			Eventually(facade.ready).Should(say(reason, append(parts, `stage "only"`)...))
			Expect(facade.condition("Stalled")()).To(beTrue())
			Expect(s.plan("web").condition("Error")().Reason).To(Equal(reason))

			s.readyFacade("web", "broken: false")
			Expect(s.plan("web").condition("Error")()).To(BeZero())
			Expect(s.configMap("kept").uid()).To(Equal(uid))
		},
		Entry("an unknown variable", "{{ nobody.name }}", "EvaluateStatusFailed", "line 3", "nobody"),
		Entry("text that is not YAML", "a: b: c", "FailedLoadingManifestsFromPlan", "line 3 of the rendered text"),
		Entry("YAML that is not an object", "just words", "FailedLoadingManifestsFromPlan", "not an object"),
		Entry("an object without a name", "{apiVersion: v1, kind: ConfigMap}", "FailedApplyingManifests", "no metadata.name"),
		Entry("a cluster-scoped object", "{apiVersion: v1, kind: Namespace, metadata: {name: x}}", "FailedApplyingManifests", "namespaceMode"),
		Entry("a version that is not served", "{apiVersion: apps/v9, kind: Deployment, metadata: {name: x}}", "FailedApplyingManifests", "use version v1"),
		Entry("one object twice", configMap("x")+"\n---\n"+configMap("x"), "FailedApplyingManifests", "rendered twice"),
		Entry("an unknown field", configMap("x")+"\ndta: {}", "FailedApplyingManifests", "dta"),
		Entry("several refused objects", configMap("X")+"\n---\n"+configMap("Z"), "FailedApplyingManifests", `"X"`, `"Z"`),
		Entry("a misspelt policy", annotated(configMap("x"), "compositions.google.com/on-delete: kep"), "FailedApplyingManifests", "write keep"),
		Entry("a random value", configMap("x", "v: "+strings.Repeat("x{{ range(1000) | random }}", 6)), "EvaluateStatusFailed", "apply: fill"),
	)
})
