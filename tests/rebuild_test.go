package tests

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/tests/internal/proxy"
)

var _ = Describe("A lost Plan, while an API group is down,", sandboxOnly, func() {
	const rbac = "rbac.authorization.k8s.io"
	var s *scenario
	var facade, role object
	var down atomic.Bool
	loseThePlan := func(policy string) {
		s.compose(stages(
			stage("first", configMap("data", "extra: '{{ facade.spec.extra }}'")),
			stage("second", when("facade.spec.extra", "{apiVersion: "+rbac+"/v1, kind: Role, metadata: {name: extra}}")),
		) + "deletionPolicy: " + policy)
		facade = s.readyFacade("web", "extra: true")
		controller.stop()
		s.plan("web").letGo()
		s.plan("web").deleteAndWait()
	}
	failing := func(resource string) proxy.Rules {
		return proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if down.Load() && r.Resource == resource {
				return proxy.Fault{Status: http.StatusServiceUnavailable}
			}
			return proxy.Fault{}
		}}
	}
	unsearched := func() any { return s.plan("web").value("inventory.unfinishedSearch.groups") }
	BeforeEach(func() {
		s = newScenario()
		role = s.child(rbac+"/v1", "Role", "extra")
		down.Store(true)
	})

	It("is rebuilt although an APIService is unavailable", func() {
		loseThePlan("Delete")
		service := s.apply(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.$NS.example.com}
spec: {group: $NS.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: $NS, name: absent}}`)
		// While it is there, no namespace of any spec can be deleted.
		DeferCleanup(func() {
			if service.exists() {
				service.deleteAndWait()
			}
		})
		Eventually(service.condition("Available")).Should(HaveField("Status", "False"))
		controller.start()

		s.readyFacade("web", "extra: false")
		Expect(role.exists()).To(BeFalse())
		Expect(unsearched()).To(ConsistOf(s.expand("$NS.example.com")))
		Eventually(facade.events()).Should(ContainElement(ContainSubstring(s.expand("$NS.example.com"))))

		service.deleteAndWait()
		Eventually(unsearched).Should(BeNil())
	})

	DescribeTable("finds that group's children later, also after a restart", func(resource string) {
		loseThePlan("Delete")
		s.facade("web", "extra: false")
		behind := throughProxy(failing(resource))
		facade.waitUntilReady()
		behind.restart()
		Expect(role.exists()).To(BeTrue())

		down.Store(false)
		Eventually(role.exists).Should(BeFalse())
		Eventually(unsearched).Should(BeNil())
	}, Entry("if its discovery fails", "/apis/"+rbac+"/v1"), Entry("if a list fails", "roles"))

	DescribeTable("holds up a deletion, and says why", func(finalizerTakenOff bool) {
		loseThePlan("Delete")
		facade.delete()
		throughProxy(failing("roles"))
		Eventually(facade.ready).Should(say("DeletionBlocked", rbac))
		Expect(s.configMap("data").exists()).To(BeTrue(), "the children that are not found yet may need it")
		if finalizerTakenOff {
			facade.letGo()
		}

		down.Store(false)
		Eventually(facade.exists).Should(BeFalse())
		Eventually(s.plan("web").exists).Should(BeFalse())
		Expect(role.exists()).To(BeFalse())
	}, Entry("on the facade", false), Entry("and goes on from the Plan", true))

	It("lets a deletion that orphans the children end, and says what it could not release", func() {
		loseThePlan("Orphan")
		facade.delete()
		throughProxy(failing("roles"))
		Eventually(facade.exists).Should(BeFalse())
		Eventually(s.composition().events()).Should(ContainElement(And(HavePrefix("LeftBehind"), ContainSubstring(rbac))))
	})
})
