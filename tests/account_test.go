package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const deployer = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: deployer}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deployer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}
subjects: [{kind: ServiceAccount, name: deployer}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: deployer}
rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, create, patch, delete]}]
`

var _ = Describe("With a serviceAccount", func() {
	const asDeployer = "serviceAccount: {name: deployer}"
	var s *scenario
	var role object
	BeforeEach(func() {
		s = newScenario()
		role = s.apply(deployer)
	})

	It("a facade applies only what the account may, and goes on when it may", func() {
		s.compose(stages(stage("only", configMap("allowed"), "{apiVersion: v1, kind: Secret, metadata: {name: denied}}")) + asDeployer)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("Forbidden", "system:serviceaccount:"+s.namespace+":deployer", "secrets"))
		Expect(s.child("v1", "Secret", "denied").exists()).To(BeFalse())

		role.patch(`rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}]`)
		facade.waitUntilReady()
	})

	It("a facade whose apply was never allowed can be deleted", func() {
		s.compose(stages(stage("only", "{apiVersion: v1, kind: Secret, metadata: {name: denied}}")) + asDeployer)
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("Forbidden"))
		facade.deleteAndWait()
	})

	It("a getter reads only what the account may, also if Segue has it cached", func() {
		other := newScenario()
		other.compose(stages(stage("only", "{apiVersion: v1, kind: Secret, metadata: {name: private, namespace: "+s.namespace+"}, stringData: {k: v}}")) + "namespaceMode: explicit")
		other.readyFacade("owner", "{}")

		s.compose(stages(getter("stolen", "Secret", "private", ".data.k")) + asDeployer)
		Eventually(s.facade("web", "{}").ready).Should(say("Forbidden", "cannot get", "secrets"))
	})

	It("a deletion waits for permission to delete", func() {
		s.compose(stages(stage("only", configMap("data"))) + asDeployer)
		facade := s.readyFacade("web", "{}")
		role.patch(`rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]`)
		settle()
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "cannot delete", "deployer"))

		s.apply(deployer)
		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("data").exists()).To(BeFalse())
	})

	It("children that are to stay outlive their owner, although the account has gone first", func() {
		s.compose(stages(stage("only", configMap("data"))) + asDeployer + "\nownerReferences: true\ndeletionPolicy: Orphan")
		facade := s.readyFacade("web", "{}")
		Expect(s.configMap("data").get().GetOwnerReferences()).To(HaveLen(1))
		s.awaitCollector()
		role.deleteAndWait()
		s.child("v1", "ServiceAccount", "deployer").deleteAndWait()
		settle()

		facade.deleteAndWait()
		Eventually(s.plan("web").exists).Should(BeFalse())
		Expect(s.configMap("data").exists()).To(BeTrue())
		Expect(s.configMap("data").get().GetOwnerReferences()).To(BeEmpty())
	})

	It("a namespace whose account goes first is deleted, and what had to be left is named", func() {
		far := newScenario()
		far.apply(deployer)
		far.child("rbac.authorization.k8s.io/v1", "RoleBinding", "deployer").patch("subjects: [{kind: ServiceAccount, name: deployer, namespace: " + s.namespace + "}]")
		composition := s.compose(stages(stage("only", configMap("near"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: "+far.namespace+"}}")) +
			"namespaceMode: explicit\n" + asDeployer)
		s.readyFacade("web", "{}")

		for _, each := range []*scenario{s, far} {
			each.child("rbac.authorization.k8s.io/v1", "RoleBinding", "deployer").deleteAndWait()
		}
		s.child("v1", "ServiceAccount", "deployer").deleteAndWait()
		object{"v1", "Namespace", "", s.namespace}.deleteAndWait()
		Expect(far.configMap("far").exists()).To(BeTrue())
		Eventually(composition.events()).Should(ContainElement(SatisfyAll(HavePrefix("LeftBehind"), ContainSubstring(far.namespace+"/far"))))
	})
})
