package tests

import (
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// throughProxy runs the controller behind a proxy for the rest of the spec.
func throughProxy(rules proxy.Rules) *process {
	GinkgoHelper()
	controller.stop()
	kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	behind := newController(proxied(kubeconfig, rules))
	DeferCleanup(behind.stop)
	behind.start()
	return behind
}

// proxied returns a kubeconfig that leads through a proxy, for the rest of the spec.
func proxied(kubeconfig string, rules proxy.Rules) string {
	GinkgoHelper()
	upstream, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	between, err := proxy.Start(upstream, rules)
	Expect(err).NotTo(HaveOccurred())
	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(between.WriteKubeconfig(path)).To(Succeed())
	DeferCleanup(between.Close)
	return path
}

// lagging delays the events of the resources that it names, while on is set.
func lagging(on *atomic.Bool, delay time.Duration, resources ...string) proxy.Rules {
	return proxy.Rules{Event: func(watch proxy.Request) proxy.EventFault {
		for _, resource := range resources {
			if on.Load() && watch.Resource == resource {
				return proxy.EventFault{Delay: delay}
			}
		}
		return proxy.EventFault{}
	}}
}

var _ = Describe("On a bad network", sandboxOnly, func() {
	var s *scenario
	var faulty atomic.Bool
	BeforeEach(func() {
		s = newScenario()
		faulty.Store(false)
	})

	It("a cache that lags behind a create makes no duplicate and shows no error", func() {
		s.compose(stages(stage("first", configMap("a")), stage("second", configMap("b", "of: {{ values.configmap.a.metadata.uid }}"))))
		faulty.Store(true)
		throughProxy(lagging(&faulty, 2*time.Second, "configmaps", "plans"))
		since := markAudit()
		facade := s.readyFacade("web", "{}")
		s.readyFacade("web", "edited: true")
		Expect(only(s.requests(since)(), func(r request) bool { return r.code >= 400 })).To(BeEmpty())
		Expect(only(s.requests(since)(), func(r request) bool { return r.resource == "configmaps" })).To(HaveLen(2))
		Eventually(facade.events()).Should(HaveEach(HavePrefix("ProcessedAllStages")))
	})

	It("a Plan that is read before its watch event arrives is counted", func() {
		composition := s.compose(stages(stage("only", configMap("a"))))
		var lost atomic.Bool
		faulty.Store(true)
		rules := lagging(&faulty, 3*time.Second, "plans", s.plural)
		rules.Request = func(r proxy.Request) proxy.Fault {
			if r.Resource != "plans" || r.Namespace != s.namespace {
				return proxy.Fault{}
			} else if r.Verb == "get" {
				return proxy.Fault{Delay: 2 * time.Second} // until the Composition has counted the new facade
			}
			return proxy.Fault{LoseReply: r.Subresource == "status" && lost.CompareAndSwap(false, true)}
		}
		throughProxy(rules)
		settle()
		s.readyFacade("web", "{}")
		Eventually(composition.field("status.facades.ready")).Should(BeEquivalentTo(1))
	})

	It("an old Composition beside a new facade prunes nothing", func() {
		s.compose(stages(stage("only", when("facade.spec.old", configMap("database")))))
		s.readyFacade("web", "old: true")
		uid := s.configMap("database").uid()
		throughProxy(lagging(&faulty, 2*time.Second, "compositions"))
		settle()

		faulty.Store(true)
		s.submit(stages(stage("only", when("facade.spec.old or facade.spec.new", configMap("database")))))
		s.readyFacade("web", "new: true")
		Expect(s.configMap("database").uid()).To(Equal(uid))
	})

	It("a server that is away, throttles or expires watches loses no event", func() {
		s.compose(stages(stage("only", configMap("steady", "a: b"), configMap("v{{ facade.spec.v }}"))))
		s.readyFacade("web", "v: 1")
		var count atomic.Int32
		throughProxy(proxy.Rules{
			Request: func(proxy.Request) proxy.Fault {
				if !faulty.Load() {
					return proxy.Fault{}
				}
				return []proxy.Fault{{Drop: true}, {Status: http.StatusTooManyRequests}, {Status: http.StatusServiceUnavailable}}[count.Add(1)%3]
			},
			Event: func(proxy.Request) proxy.EventFault { return proxy.EventFault{Expire: faulty.Load()} },
		})
		settle()

		faulty.Store(true)
		s.configMap("steady").delete()
		facade := s.facade("web", "v: 2")
		Eventually(count.Load).Should(BeNumerically(">", 5))
		faulty.Store(false)

		facade.waitUntilReady()
		Eventually(s.configMap("steady").exists).Should(BeTrue())
		Expect(s.configMap("v1").exists()).To(BeFalse())
	})

	It("a kind whose list hangs delays no other facade", func() {
		s.compose(stages(stage("only", when("facade.spec.stuck", "{apiVersion: v1, kind: LimitRange, metadata: {name: {{ facade.metadata.name }} }}"), configMap("{{ facade.metadata.name }}"))))
		faulty.Store(true)
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Resource == "limitranges" {
				return proxy.Fault{Delay: time.Hour}
			}
			return proxy.Fault{}
		}})
		for i := range 40 { // more than there are workers
			s.facade("stuck-"+string(rune('a'+i/26))+string(rune('a'+i%26)), "stuck: true")
		}
		s.readyFacade("free", "{}")
	})

	It("after a restart, a later stage whose cache still fills holds up no earlier one, and loses nothing", func() {
		s.compose(stages(stage("first", configMap("a")), stage("second", "{apiVersion: v1, kind: LimitRange, metadata: {name: b}}")))
		facade := s.readyFacade("web", "{}")
		later := s.child("v1", "LimitRange", "b")
		uid := later.uid()
		controller.stop()
		s.configMap("a").delete()
		listed := make(chan struct{})
		list := sync.OnceFunc(func() { close(listed) })
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Resource == "limitranges" {
				faulty.Store(true)
				<-listed
			}
			return proxy.Fault{}
		}})
		DeferCleanup(list)
		Eventually(faulty.Load).Should(BeTrue())
		Eventually(s.configMap("a").exists).Should(BeTrue())
		Consistently(facade.ready).Should(HaveField("Status", "True"))
		list()
		facade.waitUntilReady()
		Expect(later.uid()).To(Equal(uid))
	})

	It("a failure of discovery does not count a child as gone", func() {
		s.compose(stages(stage("only", "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: held}}")))
		facade := s.readyFacade("web", "{}")
		faulty.Store(true)
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if faulty.Load() && r.Resource == "/apis/coordination.k8s.io/v1" {
				return proxy.Fault{Status: http.StatusServiceUnavailable}
			}
			return proxy.Fault{}
		}})
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "discovering"))

		faulty.Store(false)
		Eventually(facade.get).Should(BeNil())
		Expect(s.child("coordination.k8s.io/v1", "Lease", "held").exists()).To(BeFalse())
	})

	It("a controller that is killed after a create, whose child then loses its labels, leaves no orphan", func() {
		s.compose(stages(stage("only", configMap("v{{ facade.spec.v }}"))))
		created := make(chan struct{})
		behind := throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Writes() && r.Name == "v1" && !faulty.Swap(true) {
				return proxy.Fault{LoseReply: true, After: func() { close(created) }}
			}
			return proxy.Fault{Drop: faulty.Load()}
		}})
		s.facade("web", "v: 1")
		Eventually(created).Should(BeClosed())
		behind.kill()
		s.configMap("v1").patch("metadata: {labels: null}")
		facade := s.facade("web", "v: 2")
		controller.start()

		facade.waitUntilReady()
		Expect(s.configMap("v1").exists()).To(BeFalse())
	})
})

var _ = Describe("A facade that is created again", sandboxOnly, func() {
	It("inherits nothing from a deleted Plan that the cache still holds", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("{{ facade.spec.child }}"))))
		var behind, inherited atomic.Bool
		rules := lagging(&behind, 5*time.Second, "plans")
		rules.Request = func(r proxy.Request) proxy.Fault {
			if behind.Load() && r.Verb == "create" && r.Resource == "plans" && strings.Contains(r.Body, "of-the-first") {
				inherited.Store(true)
			}
			return proxy.Fault{}
		}
		throughProxy(rules)
		first := s.readyFacade("web", "child: of-the-first")
		settle()

		behind.Store(true)
		first.deleteAndWait()
		second := s.facade("web", "child: of-the-second")
		Eventually(s.plan("web").exists).Should(BeTrue())
		behind.Store(false)
		second.waitUntilReady()
		Expect(inherited.Load()).To(BeFalse())
	})
})
