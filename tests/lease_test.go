package tests

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/tests/internal/proxy"
)

var _ = Describe("A leader", sandboxOnly, func() {
	var s *scenario
	lease := object{"coordination.k8s.io/v1", "Lease", v1alpha1.SystemNamespace, "segue-south.compositions.google.com"}
	lead := func(rules proxy.Rules) *process {
		GinkgoHelper()
		kubeconfig, err := cluster.KubeconfigFor(controllerUser+"-south", "system:masters")
		Expect(err).NotTo(HaveOccurred())
		leader := newController(proxied(kubeconfig, rules), "--shard", "south")
		DeferCleanup(func() {
			leader.kill()
			Expect(client.IgnoreNotFound(kube.Delete(ctx, lease.empty()))).To(Succeed())
		})
		leader.start()
		return leader
	}
	BeforeEach(func() { s = newScenario() })

	It("begins no write after its lease has run out, counted from when it sent the renewal", func() {
		const term = 10 * time.Second
		s.compose(stages(stage("only", configMap("a", "size: is-{{ facade.spec.size }}"))))
		var cutOff atomic.Bool
		var lastRenewal atomic.Pointer[time.Time]
		var late atomic.Int32
		leader := lead(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			renewed := lastRenewal.Load()
			switch {
			case r.Resource == "leases" && renewed != nil:
				return proxy.Fault{Status: http.StatusServiceUnavailable}
			case r.Resource == "leases" && r.Writes() && cutOff.Load():
				// The slow reply has the elector go on for five seconds longer than the term.
				lastRenewal.Store(new(time.Now()))
				return proxy.Fault{Delay: 3 * time.Second}
			case r.Writes() && renewed != nil && time.Since(*renewed) > term+2*time.Second:
				late.Add(1)
			}
			return proxy.Fault{}
		}})
		facade := s.facadeIn("south", "web", "{size: 0}")
		facade.waitUntilReady()
		DeferCleanup(facade.moveTo, "")

		cutOff.Store(true)
		size := 0
		Eventually(func() *gexec.Session {
			size++
			facade.patch("spec: {size: " + strconv.Itoa(size) + "}")
			return leader.session
		}).WithPolling(250 * time.Millisecond).Should(gexec.Exit(1))
		Expect(late.Load()).To(BeZero())
		Expect(leader.output()).To(ContainSubstring("is lost"))
	})

	It("does not go on under a lease that another process has held and released meanwhile", func() {
		leader := lead(proxy.Rules{})
		lease.patch(`spec: {holderIdentity: ""}`)
		Eventually(func() bool {
			return leader.session.ExitCode() != -1 || lease.value("spec.holderIdentity") != ""
		}).Should(BeTrue())
		Expect(leader.session).To(gexec.Exit(1))
		Expect(leader.output()).To(ContainSubstring("is lost"))
	})
})
