package tests

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const kroCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: $PLURAL.facade.compositions.google.com
  labels:
    kro.run/owned: "true"
    kro.run/kro-version: v0.9.4
    kro.run/resource-graph-definition-name: web-app
    kro.run/resource-graph-definition-id: 6f1c
    team: platform
spec:
  group: facade.compositions.google.com
  names: {kind: $KIND, plural: $PLURAL}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {extra: {type: string}}}
          status:
            type: object
            properties:
              state: {type: string}
              conditions:
                type: array
                items: {type: object, properties: {type: {type: string}, status: {type: string}}}`

const kroLogin = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}"

// kroInstance builds an instance and its children from kro's formats.
type kroInstance struct {
	object

	setID string
}

func applyAsKro(manager string, u *unstructured.Unstructured) object {
	GinkgoHelper()
	Expect(kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(manager), client.ForceOwnership)).To(Succeed())
	return object{u.GetAPIVersion(), u.GetKind(), u.GetNamespace(), u.GetName()}
}

func (s *scenario) kroInstance(name string) kroInstance {
	GinkgoHelper()
	facade := s.facade(name, "extra: here")
	hash := sha256.Sum256([]byte(name + "." + s.namespace + "." + s.kind + ".facade.compositions.google.com"))
	id := "applyset-" + base64.RawURLEncoding.EncodeToString(hash[:]) + "-v1"
	applyAsKro("kro.run/labeller", decodeObject(s.expand(fmt.Sprintf(`
apiVersion: %s
kind: $KIND
metadata:
  name: %s
  namespace: $NS
  finalizers: [kro.run/finalizer]
  labels: {kro.run/owned: "true", kro.run/resource-graph-definition-name: web-app, applyset.kubernetes.io/id: %s}
  annotations:
    applyset.kubernetes.io/tooling: kro/v0.9.4
    applyset.kubernetes.io/contains-group-kinds: ConfigMap,Deployment.apps,Gone.gone.example.com,Secret
    applyset.kubernetes.io/additional-namespaces: ""`, facadeAPI, name, id))))
	facade.patchStatus(`status: {state: ACTIVE, conditions: [{type: ResourcesReady, status: "True"}, {type: Custom, status: "True"}, {type: Ready, status: "True"}]}`)
	return kroInstance{facade, id}
}

// child applies a manifest as kro does at one step of its order.
func (i kroInstance) child(order int, manifest string) object {
	GinkgoHelper()
	u := decodeObject(manifest)
	u.SetNamespace(i.namespace)
	u.SetLabels(map[string]string{
		"applyset.kubernetes.io/part-of": i.setID, "app.kubernetes.io/managed-by": "kro", "kro.run/owned": "true",
		"kro.run/instance-id": string(i.uid()), "kro.run/node-id": u.GetName(), "kro.run/instance-name": i.name,
		"kro.run/instance-namespace": i.namespace, "kro.run/instance-kind": i.kind, "kro.run/instance-group": "facade.compositions.google.com",
	})
	u.SetAnnotations(map[string]string{"internal.kro.run/apply-order": strconv.Itoa(order)})
	return applyAsKro("kro.run/applyset", u)
}

var _ = Describe("What kro has left", sandboxOnly, func() {
	const schema = "schema: {kind: $KIND, spec: {extra: string}}\n"
	const takeOver = schema + "takeOverFrom: kro\n"
	var s *scenario
	var web kroInstance
	var crd, settings, login, deployment, unrendered, bystander object
	uids := func() []types.UID {
		return []types.UID{crd.uid(), web.uid(), settings.uid(), login.uid(), deployment.uid(), unrendered.uid()}
	}
	sameObjects := func(more ...string) string {
		config := []string{configMap("settings", "a: b", when("facade.spec.extra", "extra: here")), strings.Replace(kroLogin, "login", "login, annotations: {compositions.google.com/apply: once}", 1)}
		return stages(stage("config", append(config, more...)...), stage("app", inheritedDeployment))
	}
	waitUntilTakenOver := func() {
		GinkgoHelper()
		Eventually(web.field("metadata.finalizers")).Should(ConsistOf("compositions.google.com/expander-finalizer"))
		web.waitUntilReady()
	}

	BeforeEach(func() {
		s = newScenario()
		crd = s.apply(kroCRD)
		web = s.kroInstance("web")
		settings = web.child(1, configMap("settings", "a: b", "extra: here"))
		login = web.child(2, kroLogin)
		deployment = web.child(3, inheritedDeployment)
		unrendered = web.child(4, configMap("unrendered", "a: b"))
		bystander = s.apply(configMap("bystander"))
		copyLabels(settings, bystander)
		Eventually(deployment.field("status.readyReplicas")).Should(BeEquivalentTo(1))
	})

	It("is left alone without takeOverFrom, which the refusal names", func() {
		before := []string{crd.yaml(), web.yaml(), settings.yaml()}
		composition := s.submit(sameObjects() + schema)
		Eventually(composition.ready).Should(say("CreateFacadeCRDFailed", "ResourceGraphDefinition web-app", "spec.takeOverFrom"))
		settle()
		Expect([]string{crd.yaml(), web.yaml(), settings.yaml()}).To(Equal(before))

		s.compose(sameObjects() + takeOver)
		waitUntilTakenOver()
	})

	It("is taken over in place as segue diff says, edited, and deleted", func() {
		settings.patch("data: {byHand: stays}")
		before, template := uids(), deployment.value("spec.template")
		Expect(s.diffJSON(diffComposition(sameObjects() + takeOver)).actions()).To(ConsistOf(
			"adopt ConfigMap settings", "adopt Secret login", "adopt Deployment web", "release ConfigMap unrendered"))

		since := markAudit()
		s.compose(sameObjects() + takeOver)
		waitUntilTakenOver()
		Expect(uids()).To(Equal(before))
		Expect(deployment.value("spec.template")).To(Equal(template))
		Expect(deployment.value(`metadata.annotations["deployment.kubernetes.io/revision"]`)).To(Equal("1"))
		Expect(s.deletions(since)).To(BeEmpty())
		for _, taken := range []object{crd, web.object, settings, login, deployment, unrendered} {
			Expect(taken.yaml()).NotTo(MatchRegexp(`kro\.run|: kro|ACTIVE|ResourcesReady|type: Custom`))
		}
		Expect(crd.value("metadata.labels.team")).To(Equal("platform"))
		Expect(web.value("metadata.annotations")).To(BeNil())
		Eventually(web.events()).Should(ContainElement(ContainSubstring("kro made ConfigMap " + s.namespace + "/unrendered")))
		Expect(s.diffJSON(diffComposition(sameObjects() + takeOver)).actions()).To(BeEmpty())

		By("removing a field that kro had applied, and none of anyone else's")
		web.patch("spec: {extra: null}")
		Eventually(settings.field("data")).Should(Equal(map[string]any{"a": "b", "byHand": "stays"}))

		By("deleting what it has taken, and nothing else")
		web.deleteAndWait()
		Expect(s.deletions(since)).To(ConsistOf("web", "settings", "login"))
		Expect(s.plan("web").exists()).To(BeFalse())
	})

	DescribeTable("takes a child to which kro has applied nothing but its marks", func(annotations string) {
		empty := web.child(1, "{apiVersion: v1, kind: ConfigMap, metadata: {name: empty}}")
		s.compose(sameObjects("{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, annotations: {"+annotations+"}}}") + takeOver)
		waitUntilTakenOver()
		web.deleteAndWait()
		Expect(empty.exists()).To(BeFalse())
	},
		Entry("and applies it", ""),
		Entry("and leaves it as it is", "compositions.google.com/apply: once"),
	)

	It("takes back a child that it has left, once a stage renders it", func() {
		s.compose(sameObjects() + takeOver)
		waitUntilTakenOver()
		uid := unrendered.uid()
		s.compose(sameObjects(configMap("unrendered", "c: d")) + takeOver)
		Eventually(unrendered.field("data")).Should(Equal(map[string]any{"c": "d"}))
		Expect(unrendered.uid()).To(Equal(uid))
	})

	It("takes an instance that is the child of another, which segue diff shows once", func() {
		inner := s.kroInstance("inner")
		innerChild := inner.child(1, configMap("of-inner", "a: b"))
		nested := s.expand("{apiVersion: " + facadeAPI + ", kind: $KIND, metadata: {name: inner}, spec: {extra: here}}")
		web.child(5, nested)
		spec := stages(stage("only", when("facade.metadata.name == 'web'", nested), when("facade.metadata.name == 'inner'", configMap("of-inner", "a: b")))) + takeOver
		report := s.diffJSON(diffComposition(spec))
		Expect(report.Facades).To(HaveLen(2))
		Expect(report.actions()).To(ContainElements("adopt "+s.kind+" inner", "adopt ConfigMap of-inner"))

		uid := innerChild.uid()
		s.compose(spec)
		waitUntilTakenOver()
		Eventually(inner.yaml).ShouldNot(ContainSubstring("kro.run"))
		Expect(innerChild.uid()).To(Equal(uid))
		web.deleteAndWait()
		Expect(innerChild.exists()).To(BeFalse())
	})

	It("takes neither a copy of a child's labels nor another instance's child", func() {
		other := s.kroInstance("other")
		other.patch("metadata: {annotations: {kro.run/reconcile: suspended}}")
		theirs := other.child(1, configMap("theirs"))
		before := []string{bystander.yaml(), theirs.yaml()}
		s.compose(sameObjects(configMap("bystander"), configMap("theirs")) + takeOver)
		Eventually(web.ready).Should(say("OwnershipConflict"))
		Eventually(other.ready).Should(say("Paused", "kro.run/reconcile"))
		Expect(web.value("metadata.finalizers")).To(ContainElement("kro.run/finalizer"))

		By("deleting both the children that it has taken and those that are still kro's")
		since := markAudit()
		web.deleteAndWait()
		Expect(s.deletions(since)).To(HaveExactElements("unrendered", "web", BeElementOf("settings", "login"), BeElementOf("settings", "login")))
		Expect([]string{bystander.yaml(), theirs.yaml()}).To(Equal(before))
	})

	It("keeps kro's finalizer while it may not look for a kind that kro made and no stage renders", func() {
		s.controllerAs(`{apiGroups: ["", apps], resources: [configmaps, deployments], verbs: [get, list, watch, create, patch, delete]}`)
		s.compose(stages(stage("only", configMap("settings", "a: b"))) + takeOver)
		Eventually(web.ready).Should(say("Forbidden", "the children that kro made", "list secrets"))
		Expect(web.value("metadata.finalizers")).To(ContainElement("kro.run/finalizer"))

		s.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: secrets}, rules: [{apiGroups: [""], resources: [secrets], verbs: [get, list, patch]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: secrets},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: secrets}, subjects: [{kind: User, name: $NS}]}`)
		waitUntilTakenOver()
		Expect(login.value("metadata.labels")).To(BeNil())
	})

	It("goes on after a restart in the middle", func() {
		before := uids()
		binding := s.denyWrites("UPDATE", "secrets", "'not now'", login.tryPatch)
		s.compose(sameObjects() + takeOver)
		Eventually(web.ready).Should(say("FailedApplyingManifests", "not now"))
		Expect(web.value("metadata.finalizers")).To(ConsistOf("kro.run/finalizer", "compositions.google.com/expander-finalizer"))
		controller.kill()
		binding.delete()
		Eventually(login.tryPatch).Should(Succeed())
		controller.start()
		waitUntilTakenOver()
		Expect(uids()).To(Equal(before))
	})

	It("releases all children on an orphaning delete in the middle, also while the controller is down", func() {
		s.compose(sameObjects(configMap("bystander")) + takeOver)
		Eventually(web.ready).Should(say("OwnershipConflict"))
		controller.stop()
		web.delete(client.PropagationPolicy("Orphan"))
		// The garbage collector does this once it knows the kinds.
		s.plan("web").patch("metadata: {ownerReferences: null}")
		since := markAudit()
		controller.start()
		Eventually(web.field("metadata.finalizers")).ShouldNot(ContainElement("kro.run/finalizer"))
		Expect(s.deletions(since)).To(BeEmpty())
		Expect(deployment.value("metadata.labels")).To(BeNil())
	})

	It("keeps the labels of the instance that a pod template has copied", func() {
		copying := strings.Replace(inheritedDeployment, "{labels: {app: web}}", "{labels: {app: web}, annotations: LABELS}", 1)
		web.child(3, strings.Replace(copying, "LABELS", `{kro.run/owned: "true"}`, 1))
		template := deployment.value("spec.template")
		rendered := strings.Replace(copying, "LABELS", `{kro.run/owned: "{{ facade.metadata.labels['kro.run/owned'] }}"}`, 1)
		s.compose(stages(stage("app", rendered)) + takeOver)
		waitUntilTakenOver()
		Expect(web.value("metadata.labels")).To(Equal(map[string]any{"kro.run/owned": "true"}))
		Expect(deployment.value("spec.template")).To(Equal(template))
	})

	DescribeTable("finishes a deletion that had begun", func(policy string, deleted []string) {
		web.delete()
		since := markAudit()
		s.compose(sameObjects() + takeOver + "deletionPolicy: " + policy)
		Eventually(web.get).Should(BeNil())
		Expect(s.deletions(since)).To(HaveExactElements(deleted))
		Expect(s.plan("web").exists()).To(BeFalse())
		Expect(bystander.exists()).To(BeTrue())
	},
		Entry("in the reverse of kro's order", "Delete", []string{"unrendered", "web", "login", "settings"}),
		Entry("by releasing the children, if that is the policy", "Orphan", []string{}),
	)
})
