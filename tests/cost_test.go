package tests

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// workload is that of the benchmark: three stages and six objects.
func workload(version string) string {
	return stages(
		stage("first", configMap("{{ facade.metadata.name }}-first"),
			"{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ facade.metadata.name }} } }",
			"{apiVersion: v1, kind: Secret, metadata: {name: {{ facade.metadata.name }} }, stringData: {key: a-long-value}}"),
		stage("second", `apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ facade.metadata.name }}
  annotations: {compositions.google.com/ready-if: "true"}
spec:
  replicas: 0
  selector: {matchLabels: {of: "{{ stages.first[0].metadata.uid }}"}}
  template:
    metadata: {labels: {of: "{{ stages.first[0].metadata.uid }}"}}
    spec: {containers: [{name: main, image: nginx}]}`,
			"{apiVersion: v1, kind: Service, metadata: {name: {{ facade.metadata.name }} }, spec: {ports: [{port: 80}]}}"),
		stage("third", configMap("{{ facade.metadata.name }}", "version: "+version, "ip: {{ values.service[facade.metadata.name].spec.clusterIP }}")))
}

func tally(requests []request) map[string]int {
	count := map[string]int{}
	for _, r := range requests {
		count[r.verb+" "+r.resource]++
	}
	return count
}

var _ = Describe("The cost", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("of an update is 5 requests, and of a deletion 12 writes and four reads", func() {
		s.compose(workload("v1"))
		facade := s.readyFacade("web", "{}")

		since := settle()
		s.compose(workload("v2"))
		Eventually(s.configMap("web").field("data.version")).Should(Equal("v2"))
		deleted := settle()
		Expect(tally(s.requests(since)())).To(Equal(map[string]int{
			"update plans": 1, "patch configmaps": 1, "update plans/status": 1, "patch " + s.plural + "/status": 1, "create events": 1,
		}))

		facade.deleteAndWait()
		settle()
		requests := only(deleted.requests(), func(r request) bool {
			return r.namespace == s.namespace || r.resource == "compositions" && r.name == s.plural
		})
		Expect(tally(requests)).To(Equal(map[string]int{
			"delete configmaps": 2, "delete deployments": 1, "delete services": 1, "delete secrets": 1, "delete serviceaccounts": 1,
			"delete plans": 1, "patch plans": 1, "patch " + s.plural: 1, "create events": 3,
			"get plans": 1, "get deployments": 1, "get compositions": 2,
		}))
	})

	It("of a new facade is 12 requests, once others have had the same objects", func() {
		s.compose(workload("v1"))
		s.readyFacade("one", "{}")
		s.readyFacade("two", "{}")
		s.readyFacade("three", "{}") // the first may have had to wait for a watch

		since := settle()
		s.readyFacade("web", "{}")
		settle()
		Expect(tally(s.requests(since)())).To(Equal(map[string]int{
			"create plans": 1, "update plans": 1, "update plans/status": 1, "patch " + s.plural: 1, "patch " + s.plural + "/status": 1, "create events": 1,
			"patch configmaps": 2, "patch deployments": 1, "patch services": 1, "patch secrets": 1, "patch serviceaccounts": 1,
		}))
	})

	It("of reading the Composition is shared by facades that are deleted together", func() {
		const size = 20
		s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}"))))
		names := s.fleetOf(size, 0)
		// The first read is answered only once every teardown has begun.
		var deleted atomic.Int32
		var deleting atomic.Bool
		all := make(chan struct{})
		answer := sync.OnceFunc(func() { close(all) })
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Verb == "delete" && r.Resource == "plans" && r.Namespace == s.namespace && deleted.Add(1) == size {
				return proxy.Fault{After: answer}
			} else if r.Verb == "get" && r.Resource == "compositions" && r.Name == s.plural && deleting.Load() {
				<-all
			}
			return proxy.Fault{}
		}})
		DeferCleanup(answer)
		since := settle()
		deleting.Store(true)
		for _, name := range names {
			s.child(facadeAPI, s.kind, name).delete()
		}
		Eventually(s.composition().field("status.facades.total")).Should(BeEquivalentTo(0))
		reads := only(since.requests(), func(r request) bool { return r.resource == "compositions" && r.name == s.plural })
		Expect(len(reads)).To(BeNumerically("<", size/2))
	})

	It("of a restart does not grow with the facades", func() {
		s.compose(workload("v1"))
		restart := func(facades int) []request {
			for i := range facades {
				s.facade(fmt.Sprint("web", i), "{}")
			}
			Eventually(s.composition().field("status.facades.ready")).Should(BeEquivalentTo(facades))
			since := settle()
			controller.restart()
			settle()
			// The others are for what earlier specs have left, and the CRD is read once or twice.
			return only(since.requests(), func(r request) bool {
				return r.namespace == s.namespace || strings.HasPrefix(r.name, s.plural) && r.resource != "customresourcedefinitions"
			})
		}
		few, many := restart(1), restart(10)
		Expect(tally(many)).To(Equal(tally(few)))
		Expect(only(many, request.writes)).To(BeEmpty())
	})

	It("of an edit to the whole fleet is not borne by a new facade", func() {
		const size, workers = 100, 32
		named := func(version string) string {
			return stages(stage("only", configMap("{{ facade.metadata.name }}", "version: "+version)))
		}
		s.compose(named("v1"))
		s.fleetOf(size, 0)
		// Each apply for the fleet is held at the proxy, so every worker is busy.
		turns := make(chan struct{})
		var held atomic.Int32
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Verb == "patch" && r.Resource == "configmaps" && strings.HasPrefix(r.Name, "app-") {
				held.Add(1)
				<-turns
			}
			return proxy.Fault{}
		}})
		DeferCleanup(func() { close(turns) })
		settle()
		s.compose(named("v2"))
		Eventually(held.Load).Should(BeNumerically(">=", workers))

		s.facade("new", "{}")
		Eventually(func() bool {
			select {
			case turns <- struct{}{}:
			default:
			}
			return s.plan("new").exists()
		}).WithPolling(300 * time.Millisecond).Should(BeTrue())
		Expect(held.Load()).To(BeNumerically("<", size), "it has waited until no other facade did")
	})
})
