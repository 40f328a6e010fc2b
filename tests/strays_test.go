package tests

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("A stray child", sandboxOnly, func() {
	var s *scenario
	var metrics string
	var successor *process
	// strand leaves the cluster as a controller does that dies while its create of the ConfigMap
	// "late" is on its way. The function that it returns lets the create arrive.
	strand := func() (facade object, arrive func()) {
		GinkgoHelper()
		s.compose(stages(stage("only", configMap("steady"), when("facade.spec.late", configMap("late")))))
		s.readyFacade("web", "late: true")
		create := s.configMap("late").get()
		create.SetResourceVersion("")
		create.SetUID("")
		create.SetManagedFields(nil)

		controller.stop()
		metrics = freeAddress()
		kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
		Expect(err).NotTo(HaveOccurred())
		successor = newController(kubeconfig, "--metrics-bind-address", metrics)
		DeferCleanup(successor.stop)
		s.configMap("late").delete()
		facade = s.facade("web", "late: false")
		return facade, func() {
			GinkgoHelper()
			Expect(kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(create), client.FieldOwner(s.plural+"-controller"))).To(Succeed())
		}
	}
	strays := func() (count int) {
		GinkgoHelper()
		text, err := fetch(ctx, "http://"+metrics+"/metrics")
		Expect(err).NotTo(HaveOccurred())
		_, value, _ := strings.Cut(text, "\nsegue_stray_children ")
		_, err = fmt.Sscan(value, &count)
		Expect(err).NotTo(HaveOccurred())
		return count
	}
	expectReport := func() {
		GinkgoHelper()
		stray := s.configMap("late")
		Eventually(stray.events()).Should(ConsistOf(And(HavePrefix("Stray: "), ContainSubstring(s.expand("$NS/web")))))
		Eventually(successor.output).Should(MatchRegexp(s.expand(`stray.*ConfigMap $NS/late`)))
		Eventually(strays).Should(BeNumerically(">", 0))
		Expect(stray.exists()).To(BeTrue())
	}
	BeforeEach(func() { s = newScenario() })

	It("that arrives after its facade has gone is reported, and left in place", func() {
		facade, arrive := strand()
		facade.delete()
		successor.start()
		Eventually(facade.exists).Should(BeFalse())
		arrive()
		expectReport()

		before := strays()
		s.configMap("late").delete()
		Eventually(strays).Should(BeNumerically("<", before))
	})

	It("that the inventory has dropped is reported, and an object with copied labels is not", func() {
		facade, arrive := strand()
		successor.start()
		facade.waitUntilReady()
		Eventually(s.plan("web").yaml).ShouldNot(ContainSubstring("name: late"))
		steady := s.configMap("steady").get()
		lookalike := s.configMap("copy").empty()
		lookalike.SetLabels(steady.GetLabels())
		lookalike.SetAnnotations(steady.GetAnnotations())
		Expect(kube.Create(ctx, lookalike)).To(Succeed())
		arrive()
		expectReport()
		Consistently(s.requestsAnywhere(settle())).Should(BeEmpty())
		Expect(s.configMap("copy").events()()).To(BeEmpty())
		Expect(s.configMap("steady").events()()).To(BeEmpty())
	})
})
