package tests

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/tests/internal/proxy"
)

var (
	orphan     = client.PropagationPolicy(metav1.DeletePropagationOrphan)
	background = client.PropagationPolicy(metav1.DeletePropagationBackground)
	foreground = client.PropagationPolicy(metav1.DeletePropagationForeground)

	threeStages = stages(stage("first", configMap("a")), stage("second", configMap("b")), stage("third", configMap("c")))
)

// awaitCollector returns once the garbage collector watches Plans. It looks for new kinds
// every 30 s, and until then an orphaning delete does not remove a Plan's owner reference.
func (s *scenario) awaitCollector() {
	GinkgoHelper()
	stray := &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{
		Namespace: s.namespace, Name: "stray",
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "absent", UID: "absent"}},
	}}
	Expect(kube.Create(ctx, stray)).To(Succeed())
	Eventually(s.child(segueAPI, "Plan", stray.Name).exists).Should(BeFalse())
}

var _ = Describe("Deleting a facade", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("removes the stages in reverse, and the kinds of a stage too", func() {
		s.compose(stages(stage("first", configMap("a"), secret), stage("second", deployment), stage("third", configMap("c"))))
		facade := s.readyFacade("web", "{}")
		events, since := facade.events(), markAudit()

		facade.deleteAndWait()
		onSandbox(func() { Expect(s.deletions(since)).To(Equal([]string{"c", "web", "a", "key"})) })
		Expect(s.plan("web").exists()).To(BeFalse())
		Expect(s.pods()).To(BeEmpty())
		Eventually(func() []string {
			return slices.DeleteFunc(events(), func(e string) bool { return !strings.HasPrefix(e, "Delete:") })
		}).Should(Equal([]string{
			"Delete: Deleting objects for stage third", "Delete: Deleting objects for stage second", "Delete: Deleting objects for stage first",
		}))
	})

	It("waits for a child's finalizer, and names it", func() {
		s.compose(threeStages)
		facade := s.readyFacade("web", "{}")
		s.configMap("b").hold()

		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", `stage "second"`, "ConfigMap "+s.namespace+"/b", "example.com/hold"))
		Expect(s.configMap("c").exists()).To(BeFalse())
		quiet := settle()
		onSandbox(func() { Consistently(s.requests(quiet)).Should(BeEmpty()) })
		Expect(s.configMap("a").deleting()).To(BeFalse())

		s.configMap("b").letGo()
		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("a").exists()).To(BeFalse())
	})

	It("goes at once if its first render failed", func() {
		s.compose(stages(stage("only", "{{ no.such }}")))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("EvaluateStatusFailed"))
		facade.deleteAndWait()
		Expect(s.plan("web").exists()).To(BeFalse())
	})

	It("needs no Composition, also after a restart", sandboxOnly, func() {
		composition := s.compose(threeStages)
		facade := s.readyFacade("web", "{}")
		controller.stop()
		composition.letGo()
		composition.deleteAndWait()
		controller.start()

		since := markAudit()
		facade.deleteAndWait()
		Expect(s.deletions(since)).To(Equal([]string{"c", "b", "a"}))
	})

	It("counts a child whose CRD was removed as gone", func() {
		crd := s.widgetCRD()
		s.compose(stages(stage("first", configMap("a")), stage("second", widget("db"))))
		facade := s.facade("web", "{}")
		Eventually(s.widget("db").exists).Should(BeTrue())

		crd.deleteAndWait()
		Eventually(facade.ready).Should(say("FailedApplyingManifests", "no kind Widget"))
		facade.deleteAndWait()
		Expect(s.configMap("a").exists()).To(BeFalse())
	})

	It("does not count a child whose kind is merely not served as gone", func() {
		crd := s.widgetCRD()
		s.compose(stages(stage("first", configMap("a")), stage("second", widget("db"))))
		facade := s.facade("web", "{}")
		Eventually(s.widget("db").exists).Should(BeTrue())

		s.apply(strings.ReplaceAll(widgetCRD, "served: true", "served: false"))
		Eventually(facade.ready).Should(say("FailedApplyingManifests"))
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "not served"))
		Expect(s.configMap("a").exists()).To(BeTrue())

		Expect(s.widgetCRD()).To(Equal(crd))
		Eventually(facade.get).Should(BeNil())
		Expect(s.widget("db").exists()).To(BeFalse())
	})

	DescribeTable("with --cascade=orphan releases the children", func(whileDown bool) {
		s.compose(threeStages)
		facade := s.readyFacade("web", "{}")
		if whileDown {
			s.awaitCollector()
			controller.stop()
		}
		facade.delete(orphan)
		if whileDown {
			Eventually(facade.field("metadata.finalizers")).ShouldNot(ContainElement("orphan"))
			controller.start()
		}

		Eventually(facade.get).Should(BeNil())
		Expect(s.plan("web").exists()).To(BeFalse())
		for _, name := range []string{"a", "b", "c"} {
			Expect(s.configMap(name).get().GetLabels()).To(BeEmpty())
		}
	}, Entry("while the controller runs", false), Entry("while it is down", sandboxOnly, true))

	It("with --cascade=orphan needs no sign from the garbage collector, even if the controller dies midway", sandboxOnly, func() {
		s.compose(threeStages)
		facade, plan := s.readyFacade("web", "{}"), s.plan("web")
		var refusing atomic.Bool
		var releases atomic.Int32
		behind := throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Resource == "configmaps" && r.Namespace == s.namespace && r.Writes() {
				releases.Add(1)
			} else if !refusing.Load() || r.Namespace != s.namespace {
				return proxy.Fault{}
			}
			return proxy.Fault{Status: http.StatusServiceUnavailable}
		}})
		s.readyFacade("web", "edited: true")

		// A collector that does not know the Plan takes the finalizer off, and does no more.
		refusing.Store(true)
		owners := plan.get().GetOwnerReferences()
		facade.delete(orphan)
		Eventually(facade.field("metadata.finalizers")).ShouldNot(ContainElement("orphan"))
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners}})
		Expect(err).NotTo(HaveOccurred())
		plan.patch(string(patch))
		refusing.Store(false)
		facade.patch("metadata: {labels: {spares: the-backoff}}")

		Eventually(releases.Load).Should(BeNumerically(">", 0))
		behind.kill()
		controller.start()
		Eventually(facade.get).Should(BeNil())
		for _, name := range []string{"a", "b", "c"} {
			Expect(s.configMap(name).get().GetLabels()).To(BeEmpty())
		}
	})

	It("with --cascade=foreground keeps the order", sandboxOnly, func() {
		s.compose(threeStages)
		facade := s.readyFacade("web", "{}")
		since := markAudit()
		facade.deleteAndWait(foreground)
		Expect(s.deletions(since)).To(Equal([]string{"c", "b", "a"}))
		Eventually(s.plan("web").get).Should(BeNil())
	})

	It("goes on from the Plan if someone takes the facade's finalizer off", func() {
		s.compose(threeStages)
		facade := s.readyFacade("web", "{}")
		s.configMap("c").hold()
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked"))

		facade.letGo()
		s.configMap("c").letGo()
		Eventually(s.plan("web").get).Should(BeNil())
		Expect(s.configMap("a").exists()).To(BeFalse())
	})

	It("ends when its whole namespace is deleted", func() {
		s.compose(stages(stage("first", "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}"), stage("second", configMap("a"))) + "namespaceMode: explicit")
		s.readyFacade("web", "{}")
		object{"v1", "Namespace", "", s.namespace}.deleteAndWait()
		Expect(object{"rbac.authorization.k8s.io/v1", "ClusterRole", "", s.namespace}.exists()).To(BeFalse())
	})
})

var _ = Describe("Deleting a Plan", sandboxOnly, func() {
	DescribeTable("leaves the children, and the Plan comes back", func(remove func(plan object)) {
		s := newScenario()
		s.compose(threeStages)
		facade, plan := s.readyFacade("web", "{}"), s.plan("web")
		uid, since := plan.uid(), markAudit()

		remove(plan)
		Eventually(plan.uid).ShouldNot(BeElementOf(uid, types.UID("")))
		Eventually(plan.ready).Should(beTrue())
		Expect(s.deletions(since)).To(BeEmpty())

		facade.deleteAndWait()
		Expect(s.deletions(since)).To(Equal([]string{"c", "b", "a"}))
	},
		Entry("plainly", func(plan object) { plan.delete() }),
		Entry("in the foreground", func(plan object) { plan.delete(foreground) }),
		Entry("with its finalizer stripped", func(plan object) {
			controller.stop()
			plan.letGo()
			plan.deleteAndWait()
			controller.start()
		}),
	)

	It("does not keep a deletion from finding the children", func() {
		s := newScenario()
		s.compose(threeStages)
		facade := s.readyFacade("web", "{}")
		controller.stop()
		s.plan("web").letGo()
		s.plan("web").deleteAndWait()
		facade.delete()
		since := markAudit()
		controller.start()

		Eventually(facade.get).Should(BeNil())
		Expect(s.deletions(since)).To(Equal([]string{"c", "b", "a"}))
	})
})

var _ = Describe("A deletion", func() {
	It("keeps what a finalizer may need from its own stage", func() {
		s := newScenario()
		s.widgetCRD()
		s.compose(stages(stage("only", configMap("operator"), annotated(widget("w"), "compositions.google.com/ready-if: 'true'"))))
		facade := s.readyFacade("web", "{}")
		s.widget("w").hold()
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "Widget"))
		Expect(s.configMap("operator").exists()).To(BeTrue())
		s.widget("w").letGo()
		Eventually(facade.get).Should(BeNil())
	})

	It("of the facade's CRD finishes, in reverse", sandboxOnly, func() {
		s := newScenario()
		s.compose(stages(stage("first", configMap("a")), stage("second", configMap("b"))))
		s.readyFacade("web", "{}")
		crd := object{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "", s.plural + ".facade.compositions.google.com"}
		uid, since := crd.uid(), markAudit()
		crd.delete()
		Eventually(crd.uid).ShouldNot(Equal(uid))
		Expect(s.deletions(since)).To(Equal([]string{"b", "a"}))
		Expect(s.plan("web").exists()).To(BeFalse())
	})
})
