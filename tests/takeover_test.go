package tests

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const inheritedDeployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: nginx}]}`

var _ = Describe("What KCC Compositions has left", sandboxOnly, func() {
	var s *scenario
	var facade, plan, deployment object
	var children []object
	uids := func() (all []types.UID) {
		for _, child := range children {
			all = append(all, child.uid())
		}
		return all
	}

	// The state is built from the formats, with no help from Segue but for the CRD.
	BeforeEach(func() {
		s = newScenario()
		s.compose(stages(
			stage("config", configMap("settings", "a: b"), "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}"),
			stage("app", inheritedDeployment),
			"- name: chart\n  type: helm\n  template: |\n"+indent(`chart: {apiVersion: v2, name: c, version: 0.1.0}
templates: [{name: c.yaml, template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}-chart'}}"}]`, 4)+"\n"))
		controller.stop()

		facade = s.facade("web", "{}")
		facade.patch("metadata: {finalizers: [compositions.google.com/expander-finalizer]}")
		name := s.plural + "-web"
		hash := sha256.Sum256([]byte(name + "." + s.namespace + ".Plan.composition.google.com"))
		id := "applyset-" + base64.RawURLEncoding.EncodeToString(hash[:]) + "-v1"
		plan = s.createAs("manager", fmt.Sprintf(`
apiVersion: %s
kind: Plan
metadata:
  name: %s
  finalizers: [compositions.google.com/expander-finalizer]
  ownerReferences: [{apiVersion: %s, kind: $KIND, name: web, uid: %s, controller: true, blockOwnerDeletion: true}]
  labels: {applyset.kubernetes.io/id: %s}
  annotations:
    applyset.kubernetes.io/tooling: Plan/
    applyset.kubernetes.io/contains-group-kinds: ConfigMap,Deployment.apps
    compositions.google.com/expander-stages: config,app,chart
spec:
  stages:
    config: {manifest: "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}"}
    removed: {manifest: "{apiVersion: gone.example.com/v1, kind: Gone, metadata: {name: x}}"}`, segueAPI, name, facadeAPI, facade.uid(), id))
		plan.patchStatus(`status: {inputGeneration: 1, conditions: [{type: Ready, status: "True", reason: ProcessedAllStages, message: "", lastTransitionTime: "2024-12-01T00:00:00Z"}]}`)

		children = nil
		for _, child := range [][2]string{
			{"config", configMap("settings", "a: b")},
			{"config", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: correct-horse}}"},
			{"app", inheritedDeployment}, {"chart", configMap("unknown-chart")},
		} {
			u := decodeObject(child[1])
			u.SetNamespace(s.namespace)
			u.SetLabels(map[string]string{"applyset.kubernetes.io/part-of": id, "compositions.google.com/applier-stage": child[0]})
			u.Object["metadata"].(map[string]any)["ownerReferences"] = []any{map[string]any{
				"apiVersion": segueAPI, "kind": "Plan", "name": name, "uid": string(plan.uid()), "controller": true, "blockOwnerDeletion": true,
			}}
			Expect(kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(s.plural+"-controller"))).To(Succeed())
			children = append(children, s.child(u.GetAPIVersion(), u.GetKind(), u.GetName()))
		}
		deployment = children[2]
		copyLabels(children[0], s.apply(configMap("bystander")))
		Eventually(deployment.field("status.readyReplicas")).Should(BeEquivalentTo(1))
	})

	It("shows no Secret's value when a policy refuses the takeover and quotes the child", func() {
		binding := s.denyWrites("UPDATE", "secrets", "'not ' + oldObject.data.password", children[1].tryPatch)
		controller.start()
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "taking over Secret", "not [redacted]"))
		binding.delete()
		Eventually(facade.ready, "20s").Should(beTrue())
	})

	It("is taken over in place, with no object recreated and no Pod restarted", func() {
		before, planUID, template := uids(), plan.uid(), deployment.value("spec.template")
		since := markAudit()
		controller.start()
		facade.waitUntilReady()

		Expect(uids()).To(Equal(before))
		Expect(plan.uid()).To(Equal(planUID))
		Expect(deployment.value("spec.template")).To(Equal(template))
		Expect(deployment.value(`metadata.annotations["deployment.kubernetes.io/revision"]`)).To(Equal("1"))
		Expect(s.deletions(since)).To(BeEmpty())
		for _, child := range children {
			Expect(child.value("metadata.ownerReferences")).To(BeNil())
		}
		Expect(plan.yaml()).NotTo(SatisfyAny(ContainSubstring("correct-horse"), ContainSubstring("removed")))

		By("keeping the name of the Helm release, also through the loss of the Plan")
		controller.stop()
		plan.letGo()
		plan.deleteAndWait()
		controller.start()
		Eventually(plan.ready).Should(beTrue())
		Expect(uids()).To(Equal(before))
		Expect(s.configMap("web-chart").exists()).To(BeFalse())
	})

	It("is deleted in reverse if its facade was deleted meanwhile", func() {
		facade.delete()
		since := markAudit()
		controller.start()
		Eventually(facade.get).Should(BeNil())
		Expect(strings.Join(s.deletions(since), " ")).To(Equal("unknown-chart web settings login"))
		Expect(s.configMap("bystander").exists()).To(BeTrue())
	})
})
