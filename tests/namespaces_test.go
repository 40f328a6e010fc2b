package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const ownNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-own}}"

var _ = Describe("A facade with a child Namespace", func() {
	var s *scenario
	var namespace object
	inIt := func(name, annotations string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + name + ", namespace: $NS-own, annotations: {" + annotations + "}}}"
	}
	compose := func(annotations string) {
		GinkgoHelper()
		s.compose(stages(
			stage("space", when("facade.spec.owner", ownNamespace)),
			stage("content", inIt("'{{ facade.metadata.name }}'", annotations))) + "namespaceMode: explicit")
	}
	BeforeEach(func() {
		s = newScenario()
		namespace = object{"v1", "Namespace", "", s.namespace + "-own"}
	})

	It("deletes it", func() {
		compose("")
		s.readyFacade("web", "owner: true").deleteAndWait()
		Expect(namespace.exists()).To(BeFalse())
	})

	It("releases it if it holds a kept object", func() {
		compose("compositions.google.com/on-delete: keep")
		s.readyFacade("web", "owner: true").deleteAndWait()
		Expect(namespace.value("status.phase")).To(Equal("Active"))
		Expect(object{"v1", "ConfigMap", namespace.name, "web"}.exists()).To(BeTrue())
	})

	It("releases it if it holds another facade's child", func() {
		compose("")
		owner := s.readyFacade("owner", "owner: true")
		s.readyFacade("guest", "owner: false")
		owner.deleteAndWait()
		Expect(namespace.value("status.phase")).To(Equal("Active"))
		Expect(namespace.get().GetLabels()).NotTo(HaveKey("applyset.kubernetes.io/part-of"))
	})

	It("does not prune it from under a child that is still wanted", func() {
		compose("")
		s.readyFacade("web", "owner: true")
		s.readyFacade("web", "owner: false")
		Expect(namespace.value("status.phase")).To(Equal("Active"))
	})

	It("prunes it only once what another stage had in it has gone", func() {
		s.compose(stages(
			stage("space", when("facade.spec.owner", ownNamespace)),
			stage("content", when("facade.spec.owner", inIt("data", "")))) + "namespaceMode: explicit")
		s.readyFacade("web", "owner: true")
		content := object{"v1", "ConfigMap", namespace.name, "data"}
		content.hold()
		s.readyFacade("web", "owner: false")
		Expect(content.deleting()).To(BeTrue())
		Expect(namespace.deleting()).To(BeFalse())
		content.letGo()
		Eventually(namespace.exists).Should(BeFalse())
	})

	It("waits for a facade in it whose deletion is under way", func() {
		s.compose(stages(stage("only", "{% if facade.spec.owner %}\n"+ownNamespace+"\n{% else %}\n"+
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: $NS}}\n{% endif %}")) + "namespaceMode: explicit")
		owner := s.readyFacade("owner", "owner: true")
		guest := applyIn(namespace.name, s.expand("{apiVersion: "+facadeAPI+", kind: $KIND, metadata: {name: guest}, spec: {owner: false}}"))
		guest.waitUntilReady()
		s.configMap("far").hold()
		guest.delete()
		Eventually(guest.ready).Should(say("DeletionBlocked"))

		owner.delete()
		Eventually(owner.ready).Should(say("DeletionBlocked", s.plural+"-guest"))
		Expect(namespace.deleting()).To(BeFalse())
		s.configMap("far").letGo()
		Eventually(owner.get).Should(BeNil())
		Expect(namespace.exists()).To(BeFalse())
	})

	Describe("that is its own", func() {
		var facade object
		BeforeEach(func() {
			namespace.name = s.namespace
			s.compose(stages(stage("only", when("facade.spec.owner", "{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}"))) +
				"namespaceMode: explicit\nadoption: IfUnowned")
			facade = s.readyFacade("web", "owner: true")
		})
		released := func() {
			GinkgoHelper()
			Expect(namespace.value("status.phase")).To(Equal("Active"))
			Expect(namespace.get().GetLabels()).NotTo(HaveKey("applyset.kubernetes.io/part-of"))
		}

		It("does not prune it", func() {
			s.readyFacade("web", "owner: false")
			released()
		})
		It("does not delete it", func() {
			facade.deleteAndWait()
			released()
		})
		It("does not hold up its deletion", func() { namespace.deleteAndWait() })
	})
})
