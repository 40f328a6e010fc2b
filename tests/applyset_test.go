package tests

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
)

// applySetMembers has applylib validate a Plan as the parent of an ApplySet, and returns the
// members that applylib finds from the Plan's metadata.
func applySetMembers(plan object) []string {
	GinkgoHelper()
	dynamicClient, err := dynamic.NewForConfig(cluster.Config())
	Expect(err).NotTo(HaveOccurred())
	parent := plan.get()
	mapping, err := kube.RESTMapper().RESTMapping(parent.GroupVersionKind().GroupKind())
	Expect(err).NotTo(HaveOccurred())
	set := applyset.NewApplySet(
		&applyset.ApplySetParentRef{Namespace: parent.GetNamespace(), Name: parent.GetName(), RESTMapping: mapping},
		applyset.ApplySetTooling{Name: "compositions"}, kube.RESTMapper())
	Expect(set.Validate(ctx, dynamicClient)).To(Succeed())
	Expect(set.FetchParent(parent)).To(Succeed())

	// This only lists. With no object to spare, it returns every member.
	found, err := set.FindAllObjectsToPrune(ctx, dynamicClient, nil)
	Expect(err).NotTo(HaveOccurred())
	var members []string
	for _, member := range found {
		metadata, err := meta.Accessor(member.Object)
		Expect(err).NotTo(HaveOccurred())
		members = append(members, fmt.Sprintf("%s %s/%s", member.Mapping.GroupVersionKind.Kind, metadata.GetNamespace(), metadata.GetName()))
	}
	return members
}

func inventoryMembers(plan object) []string {
	GinkgoHelper()
	var stored v1alpha1.Plan
	Expect(kube.Get(ctx, client.ObjectKeyFromObject(plan.empty()), &stored)).To(Succeed())
	var members []string
	for _, stage := range stored.Inventory.Stages {
		for _, entry := range stage.Objects {
			members = append(members, fmt.Sprintf("%s %s/%s", entry.Kind, entry.Namespace, entry.Name))
		}
	}
	return members
}

var _ = Describe("A Plan, as the parent of an ApplySet", sandboxOnly, func() {
	It("has exactly its inventory as members, also after a prune and a rebuild", func() {
		s := newScenario()
		s.compose(stages(
			stage("space", when("facade.spec.full", ownNamespace), configMap("'{{ facade.metadata.name }}'"),
				annotated(configMap("common"), "compositions.google.com/apply: shared")),
			stage("content", when("facade.spec.full", "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: $NS-own}}"),
				when("facade.spec.extra", "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: extra}}")),
		) + "namespaceMode: explicit")
		s.apply(configMap("stranger"))
		s.readyFacade("other", "{full: false, extra: false}")
		s.readyFacade("web", "{full: true, extra: true}")
		plan := s.plan("web")
		members := []string{s.expand("Namespace /$NS-own"), s.expand("ConfigMap $NS/web"), s.expand("Secret $NS-own/login")}
		expectMembers := func(want ...string) {
			GinkgoHelper()
			Expect(inventoryMembers(plan)).To(ConsistOf(want))
			Expect(applySetMembers(plan)).To(ConsistOf(want))
		}
		expectMembers(append(members, s.expand("Role $NS/extra"))...)

		s.readyFacade("web", "{full: true, extra: false}")
		expectMembers(members...)

		controller.stop()
		plan.letGo()
		plan.deleteAndWait()
		controller.start()
		Eventually(plan.ready).Should(beTrue())
		expectMembers(members...)
	})
})
