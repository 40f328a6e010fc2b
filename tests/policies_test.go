package tests

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	applyShared  = "compositions.google.com/apply: shared"
	applyReplace = "compositions.google.com/apply: replace"
	keepChild    = "compositions.google.com/on-delete: keep"
	memberLabel  = `metadata.labels["applyset.kubernetes.io/part-of"]`
)

// createAs creates an object with a plain request, as kubectl create and a restore do.
func (s *scenario) createAs(manager, text string) object {
	GinkgoHelper()
	u := decodeObject(s.expand(text))
	u.SetNamespace(s.namespace)
	Expect(kube.Create(ctx, u, client.FieldOwner(manager))).To(Succeed())
	return s.child(u.GetAPIVersion(), u.GetKind(), u.GetName())
}

var _ = Describe("Adoption", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	adopting := func(annotations string) string {
		return stages(stage("only", annotated(configMap("old", "kept: new", when("facade.spec.extra", "extra: same")), annotations))) + "adoption: IfUnowned"
	}

	DescribeTable("takes an unowned object in place, and a field leaves it with the template", func(manager string, stray any) {
		old := s.createAs(manager, configMap("old", "kept: old", "extra: same", "stray: x"))
		uid := old.uid()
		s.compose(adopting(""))
		facade := s.readyFacade("web", "extra: true")
		Expect(old.uid()).To(Equal(uid))
		Expect(old.value("data.kept")).To(Equal("new"))
		Expect([]any{old.value("data.stray")}).To(Equal([]any{stray}))
		Eventually(facade.events()).Should(ContainElement(ContainSubstring("Adopted: ConfigMap")))

		s.readyFacade("web", "extra: false")
		Expect(old.value("data")).NotTo(HaveKey("extra"))
		facade.deleteAndWait()
		Expect(old.exists()).To(BeFalse())
	},
		Entry("with the fields of kubectl apply", "kubectl-client-side-apply", nil),
		Entry("without those of others", "kubectl-create", "x"),
	)

	It("keeps the content of an object that is applied once", func() {
		old := s.createAs("kubectl-client-side-apply", configMap("old", "kept: old"))
		s.compose(adopting("compositions.google.com/apply: once"))
		facade := s.readyFacade("web", "{}")
		Expect(old.value("data.kept")).To(Equal("old"))
		facade.deleteAndWait()
		Expect(old.exists()).To(BeFalse())
	})

	It("takes a released child that is applied once back, with its content", func() {
		s.compose(adopting("compositions.google.com/apply: once, " + keepChild))
		s.readyFacade("web", "extra: true").deleteAndWait()
		s.readyFacade("web", "extra: false")
		Expect(s.configMap("old").value("data")).To(Equal(map[string]any{"kept": "new", "extra": "same"}))
		Expect(s.configMap("old").value(memberLabel)).NotTo(BeNil())
	})

	It("takes nothing from a controller or from another facade", func() {
		boss := s.apply(configMap("boss"))
		old := s.apply(configMap("old"))
		old.patch(fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: boss, uid: %s, controller: true}]}", boss.uid()))
		s.compose(adopting(""))
		first := s.facade("first", "{}")
		Eventually(first.ready).Should(say("OwnershipConflict", "belongs to ConfigMap boss"))

		old.patch("metadata: {ownerReferences: null}")
		first.waitUntilReady()
		Eventually(s.facade("second", "{}").ready).Should(say("OwnershipConflict", "belongs to the facade"))
	})

	It("leaves an object as it is if the manifest is refused", func() {
		old := s.createAs("kubectl-client-side-apply", configMap("old", "kept: old")+"\nimmutable: true")
		before := old.yaml()
		s.compose(adopting(applyReplace))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "immutable"))
		facade.deleteAndWait()
		Expect(old.yaml()).To(Equal(before))
	})
})

var _ = Describe("The deletion policy Orphan", sandboxOnly, func() {
	It("releases the children, even if it was set while the controller was down", func() {
		s := newScenario()
		composition := s.compose(stages(stage("only", configMap("data"))))
		facade := s.readyFacade("web", "{}")
		controller.stop()
		composition.patch("spec: {deletionPolicy: Orphan}")
		facade.delete()
		controller.start()

		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("data").exists()).To(BeTrue())
		Expect(s.configMap("data").value(memberLabel)).To(BeNil())
	})

	It("outlasts its Composition", func() {
		s := newScenario()
		composition := s.compose(stages(stage("only", configMap("data"))) + "deletionPolicy: Orphan")
		facade := s.readyFacade("web", "{}")
		controller.stop()
		composition.letGo()
		composition.deleteAndWait()
		controller.start()

		facade.deleteAndWait()
		Expect(s.configMap("data").exists()).To(BeTrue())
	})
})

var _ = Describe("Owner references", func() {
	It("name the Plan, but not on a kept child, and follow a Plan that is rebuilt", func() {
		s := newScenario()
		composition := s.compose(stages(stage("only", configMap("plain"), annotated(configMap("kept"), keepChild),
			annotated(configMap("once"), "compositions.google.com/apply: once"))) + "ownerReferences: true")
		s.readyFacade("web", "{}")
		plan, uid := s.plan("web"), s.configMap("plain").uid()
		Expect(s.configMap("kept").value("metadata.ownerReferences")).To(BeNil())
		Expect(s.configMap("plain").value("metadata.ownerReferences[0].uid")).To(BeEquivalentTo(plan.uid()))

		first := plan.uid()
		plan.delete()
		Eventually(plan.uid).ShouldNot(BeElementOf(first, plan.empty().GetUID()))
		for _, name := range []string{"plain", "once"} {
			Eventually(s.configMap(name).field("metadata.ownerReferences[0].uid")).Should(Equal(string(plan.uid())))
		}
		Expect(s.configMap("plain").uid()).To(Equal(uid))

		composition.patch("spec: {ownerReferences: false}")
		for _, name := range []string{"plain", "once"} {
			Eventually(s.configMap(name).field("metadata.ownerReferences")).Should(BeNil())
		}
	})
})

var _ = DescribeTable("Pausing stops applies and prunes, but not deletion", func(pause, resume string, onFacade bool) {
	s := newScenario()
	target := s.compose(stages(stage("only", configMap("v{{ facade.spec.v }}"), configMap("steady", "a: b"))))
	facade := s.readyFacade("web", "v: 1")
	if onFacade {
		target = facade
	}
	target.patch(pause)
	Eventually(facade.ready).Should(say("Paused"))
	Expect(facade.condition("Reconciling")().Status).To(Equal("False"))

	s.configMap("steady").patch("data: {a: edited}")
	s.facade("web", "v: 2")
	Eventually(facade.ready).Should(say("Paused"))
	Consistently(s.configMap("v2").exists).Should(BeFalse())
	Expect(s.configMap("v1").exists()).To(BeTrue())
	Expect(s.configMap("steady").value("data.a")).To(Equal("edited"))

	target.patch(resume)
	facade.waitUntilReady()
	Expect(s.configMap("v1").exists()).To(BeFalse())

	target.patch(pause)
	Eventually(facade.ready).Should(say("Paused"))
	facade.deleteAndWait()
	Expect(s.configMap("v2").exists()).To(BeFalse())
},
	Entry("of a facade", `metadata: {annotations: {compositions.google.com/paused: "true"}}`, `metadata: {annotations: {compositions.google.com/paused: "false"}}`, true),
	Entry("of a Composition", "spec: {paused: true}", "spec: {paused: false}", false),
)

var _ = Describe("A shared object", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("is created once for many facades, read by later stages, and never changed or deleted", func() {
		s.compose(stages(
			stage("common", annotated(configMap("common", "by: {{ facade.metadata.name }}"), applyShared)),
			stage("own", configMap("{{ facade.metadata.name }}", "seen: {{ values.configmap.common.data.by }}"))))
		first, second := s.readyFacade("first", "{}"), s.readyFacade("second", "{}")
		Expect(s.configMap("second").value("data.seen")).To(Equal("first"))

		s.configMap("common").patch("data: {by: someone}")
		Eventually(s.configMap("first").field("data.seen")).Should(Equal("someone"))
		first.deleteAndWait()
		second.deleteAndWait()
		Expect(s.configMap("common").value("data.by")).To(Equal("someone"))
	})

	It("keeps its Namespace from being deleted", func() {
		s.compose(stages(stage("only", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-inner}}",
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS-inner, annotations: {"+applyShared+"}}}")) + "namespaceMode: explicit")
		s.readyFacade("web", "{}").deleteAndWait()
		Expect(object{"v1", "ConfigMap", s.namespace + "-inner", "c"}.exists()).To(BeTrue())
	})

	It("that was a child is released", func() {
		s.compose(stages(stage("only", annotated(configMap("common"), " {% if facade.spec.shared %}"+applyShared+"{% endif %} "))))
		s.readyFacade("web", "shared: false")
		uid := s.configMap("common").uid()
		s.readyFacade("web", "shared: true").deleteAndWait()
		Expect(s.configMap("common").uid()).To(Equal(uid))
		Expect(s.configMap("common").value(memberLabel)).To(BeNil())
	})
})

var _ = Describe("apply: replace", func() {
	var s *scenario
	frozen := func(annotations string) string {
		return stages(stage("only", annotated(configMap("frozen", "{{ facade.spec.key }}: x"), annotations)+"\nimmutable: true"))
	}
	BeforeEach(func() { s = newScenario() })

	It("creates the child again when an immutable field changes", func() {
		s.compose(frozen(applyReplace))
		s.readyFacade("web", "key: a")
		facade := s.readyFacade("web", "key: b")
		Expect(s.configMap("frozen").value("data")).To(Equal(map[string]any{"b": "x"}))
		Eventually(facade.events()).Should(ContainElement(HavePrefix("Replaced")))
	})

	It("does not report the new child as a repair if the old one lingered", func() {
		s.compose(frozen(applyReplace))
		events, child := s.readyFacade("web", "key: a").events(), s.configMap("frozen")
		child.hold()
		Eventually(s.facade("web", "key: b").ready).Should(say("WaitingForAppliedResources"))
		child.letGo()
		s.readyFacade("web", "key: b")

		// Events of one facade are written in order.
		child.patch("metadata: {labels: null}")
		Eventually(events).Should(ContainElement(ContainSubstring("since it was edited")))
		Expect(events()).NotTo(ContainElement(ContainSubstring("since it was deleted")))
	})

	It("leaves the live object if the new manifest is invalid for another reason", func() {
		s.compose(frozen(applyReplace))
		s.readyFacade("web", "key: a")
		uid := s.configMap("frozen").uid()
		Eventually(s.facade("web", "key: not/valid").ready).Should(say("FailedApplyingManifests", "not replaced", "not/valid"))
		Expect(s.configMap("frozen").uid()).To(Equal(uid))
	})

	It("does not delete a child whose manifest has not changed", func() {
		s.compose(stages(stage("only", annotated(configMap("frozen", "a: x"), applyReplace))))
		facade, uid := s.readyFacade("web", "{}"), s.configMap("frozen").uid()
		s.configMap("frozen").patch("{data: {a: theirs}, immutable: true}")
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "its manifest has not changed"))
		Expect(s.configMap("frozen").uid()).To(Equal(uid))

		s.configMap("frozen").delete()
		Eventually(s.configMap("frozen").field("data.a")).Should(Equal("x"))
	})

	It("does not delete a child that asks to be kept", func() {
		s.compose(frozen(applyReplace + ", " + keepChild))
		s.readyFacade("web", "key: a")
		Eventually(s.facade("web", "key: b").ready).Should(say("FailedApplyingManifests", "asks to be kept"))
		Expect(s.configMap("frozen").value("data")).To(HaveKey("a"))
	})
})

var _ = Describe("ignore-fields", func() {
	It("sets a field at creation, and then leaves it to others", func() {
		s := newScenario()
		s.compose(stages(stage("only", `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    compositions.google.com/ignore-fields: spec.replicas, spec.template.spec.containers[0].image
    compositions.google.com/ready-if: "true"
spec:
  replicas: {{ facade.spec.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: "nginx:1.{{ 25 + facade.spec.replicas }}-alpine", command: [sh, -c, "exec nginx -g 'daemon off;'"], args: [{{ facade.spec.arg }}]}]`)))
		deployment, container := s.child("apps/v1", "Deployment", "web"), "spec.template.spec.containers[0]"
		s.readyFacade("web", "{replicas: 2, arg: a}")
		facade := s.readyFacade("web", "{replicas: 3, arg: b}")
		Expect(deployment.value("spec.replicas")).To(BeEquivalentTo(2))
		Expect(deployment.value(container)).To(SatisfyAll(HaveKeyWithValue("image", "nginx:1.27-alpine"), HaveKeyWithValue("args", ConsistOf("b"))))

		deployment.patch("spec: {replicas: 0}")
		s.readyFacade("web", "{replicas: 3, arg: c}")
		Expect(deployment.value("spec.replicas")).To(BeEquivalentTo(0))

		since := settle()
		deployment.patch("spec: {replicas: 1}")
		onSandbox(func() {
			Consistently(func() []request {
				return only(s.requests(since)(), func(r request) bool { return r.resource == "deployments" })
			}).Should(BeEmpty())
		})
		Expect(facade.events()()).NotTo(ContainElement(HavePrefix("Restored")))
	})
})

var _ = Describe("Readiness rules", func() {
	It("of a child win over the Composition's, and failedIf over both", func() {
		s := newScenario()
		s.compose(stages(stage("only", annotated(configMap("gate"), `compositions.google.com/ready-if: 'self.data.state == "up"'`))) +
			`readiness: [{group: "", kind: ConfigMap, readyIf: "true", failedIf: has(self.data.broken)}]`)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources", "self.data"))
		s.configMap("gate").patch("data: {state: up}")
		facade.waitUntilReady()
		s.configMap("gate").patch("data: {broken: badly}")
		Eventually(facade.ready).Should(say("ResourceFailed", "has(self.data.broken)"))
	})

	It("of a child are checked before it is applied", func() {
		s := newScenario()
		s.compose(stages(stage("only", annotated(configMap("gate"), "compositions.google.com/ready-if: 1 +"))))
		Eventually(s.facade("web", "{}").ready).Should(say("FailedApplyingManifests", "ready-if"))
		Expect(s.configMap("gate").exists()).To(BeFalse())
	})
})

var _ = Describe("A field that another controller keeps reverting", sandboxOnly, func() {
	It("is repaired less and less often, and status names the other manager", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("contested", "v: ours"))))
		facade, child := s.readyFacade("web", "{}"), s.configMap("contested")
		revert := func() {
			if child.value("data.v") == "ours" {
				Expect(kube.Patch(ctx, child.empty(), mergePatch("data: {v: theirs}"), client.FieldOwner("rival"))).To(Succeed())
			}
		}
		Eventually(func() condition { revert(); return facade.ready() }).Should(say("OwnershipConflict", `"rival"`, "ignore-fields"))

		since, started := markAudit(), time.Now()
		Consistently(func() condition { revert(); return facade.ready() }, "4s").Should(say("OwnershipConflict", `"rival"`))
		repairs := only(s.requests(since)(), func(r request) bool { return r.resource == "configmaps" })
		Expect(1<<len(repairs)).To(BeNumerically("<=", 2*time.Since(started).Seconds()+4), "the pauses double, from a second")

		facade.waitUntilReady()
		Expect(child.value("data.v")).To(Equal("ours"))
	})
})
