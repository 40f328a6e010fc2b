package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// restore deletes objects behind the controller's back, and creates them again as a
// backup tool does: with new UIDs, and without status, owners and field managers.
func restore(all []object, restored ...object) {
	GinkgoHelper()
	backup := map[object]*unstructured.Unstructured{}
	for _, o := range all {
		backup[o] = o.get()
	}
	// The garbage collector would race this function for an object whose owner has gone.
	for _, o := range all {
		o.patch(`metadata: {finalizers: null, ownerReferences: null}`)
	}
	for _, o := range all {
		o.deleteAndWait()
	}
	for _, o := range restored {
		u := backup[o]
		delete(u.Object, "status")
		for _, field := range []string{"uid", "resourceVersion", "managedFields", "ownerReferences"} {
			unstructured.RemoveNestedField(u.Object, "metadata", field)
		}
		Expect(kube.Create(ctx, u, client.FieldOwner("restorer"))).To(Succeed())
	}
}

var _ = DescribeTable("After a restore, children are recognised, and none is duplicated, deleted or leaked", sandboxOnly, func(withPlan bool) {
	s := newScenario()
	s.compose(stages(
		stage("first", configMap("data", "a: b"), annotated(configMap("generated", "v: '{{ password(12) }}'"), "compositions.google.com/apply: once")),
		stage("second", when("facade.spec.extra", configMap("extra")))))
	facade := s.readyFacade("web", "extra: true")
	children := []object{s.configMap("data"), s.configMap("generated"), s.configMap("extra")}
	generated := children[1].value("data.v")

	controller.stop()
	restored := append([]object{facade}, children...)
	all := append([]object{s.plan("web")}, restored...)
	if withPlan {
		restored = all
	}
	restore(all, restored...)
	copyLabels(children[0], s.apply(configMap("bystander")))
	uid, since := children[0].uid(), markAudit()
	controller.start()

	facade.waitUntilReady()
	Expect(s.deletions(since)).To(BeEmpty())
	Expect(children[0].uid()).To(Equal(uid))
	Expect(children[1].value("data.v")).To(Equal(generated))

	s.readyFacade("web", "extra: false").deleteAndWait()
	Expect(s.deletions(since)).To(ConsistOf("extra", "data", "generated"))
}, Entry("with the Plan", true), Entry("without it", false))

var _ = Describe("A copy of a child under its name", sandboxOnly, func() {
	It("is not taken for a restored one when only the Plan is lost", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("data"))))
		facade, child := s.readyFacade("web", "{}"), s.configMap("data")
		controller.stop()
		restore([]object{s.plan("web"), child}, child)
		controller.start()

		Eventually(facade.ready).Should(say("OwnershipConflict"))
		facade.deleteAndWait()
		Expect(child.exists()).To(BeTrue())
	})
})
