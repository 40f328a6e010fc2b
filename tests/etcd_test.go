package tests

import (
	"fmt"
	"path/filepath"
	"strconv"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/internal/etcdsnapshot"
	"github.com/segue-project/segue/tests/internal/proxy"
)

// etcdRevision returns the revision that the cluster is at.
func etcdRevision() int {
	GinkgoHelper()
	var list corev1.NamespaceList
	Expect(kube.List(ctx, &list, client.Limit(1))).To(Succeed())
	revision, err := strconv.Atoi(list.ResourceVersion)
	Expect(err).NotTo(HaveOccurred())
	return revision
}

var _ = Describe("Under a running controller", sandboxOnly, func() {
	const dropped = "Dropping all caches"
	var s *scenario
	var etcd etcdsnapshot.Etcd
	var snapshot string
	var away atomic.Bool
	named := func(version string) string {
		return stages(stage("only", configMap("{{ facade.metadata.name }}", "text: "+version+"-{{ facade.spec.size }}")))
	}
	// writePast makes changes that are none of Segue's until the cluster has passed a revision.
	writePast := func(revision int) {
		GinkgoHelper()
		for etcdRevision() <= revision {
			s.apply(configMap("unrelated", fmt.Sprintf("at: is-%d", etcdRevision())))
		}
	}
	behindProxy := func() *process {
		return throughProxy(proxy.Rules{Request: func(proxy.Request) proxy.Fault { return proxy.Fault{Drop: away.Load()} }})
	}
	BeforeEach(func() {
		s = newScenario()
		etcd = etcdsnapshot.Of(cluster.sandbox)
		snapshot = filepath.Join(GinkgoT().TempDir(), "snapshot")
		away.Store(false)
	})

	DescribeTable("etcd is restored, and Segue starts afresh", func(bump, overtake bool) {
		running := controller
		if overtake {
			running = behindProxy()
		}
		s.compose(named("v1"))
		kept, revived := s.readyFacade("kept", "size: 1"), s.readyFacade("revived", "size: 1")
		keptUID, revivedUID := s.configMap("kept").uid(), s.configMap("revived").uid()
		Expect(etcd.Save(ctx, snapshot)).To(Succeed())
		saved := etcdRevision()

		By("making changes that will be lost")
		s.compose(named("lost"))
		s.readyFacade("kept", "size: 2")
		s.readyFacade("lost", "size: 1")
		revived.deleteAndWait()
		writePast(etcdRevision() + 50)
		last := etcdRevision()
		logged := len(running.output())

		By("restoring, and making other changes of the same generations")
		away.Store(true)
		by := 0
		if bump {
			by = last - saved + 100
		}
		Expect(etcd.Restore(ctx, snapshot, by)).To(Succeed())
		since := markAudit()
		s.submit(named("v2"))
		s.facade("kept", "size: 3")
		added := s.facade("added", "size: 1")
		if overtake {
			writePast(last + 20)
		}
		away.Store(false)

		for name, text := range map[string]string{"kept": "v2-3", "revived": "v2-1", "added": "v2-1"} {
			Eventually(s.configMap(name).field("data.text")).Should(Equal(text))
		}
		for _, facade := range []object{kept, revived, added} {
			facade.waitUntilReady()
		}
		Eventually(s.composition().field("status.facades.total")).Should(BeEquivalentTo(3))
		Expect(running.output()[logged:]).To(ContainSubstring(dropped))
		Expect(s.configMap("kept").uid()).To(Equal(keptUID))
		Expect(s.configMap("revived").uid()).To(Equal(revivedUID))
		Expect(s.configMap("lost").exists()).To(BeFalse())
		Expect(s.plan("lost").exists()).To(BeFalse())
		Expect(s.deletions(since)).To(BeEmpty())
	},
		Entry("to an earlier revision", false, false),
		Entry("with a bump of the revision", true, false),
		Entry("and passes the old revision before Segue is back", false, true),
	)

	It("the control plane restarts, and Segue goes on with what it knows", func() {
		running := behindProxy()
		s.compose(named("v1"))
		facade := s.readyFacade("web", "size: 1")
		away.Store(true)
		Expect(etcd.Restart(ctx)).To(Succeed())
		s.facade("web", "size: 2")
		away.Store(false)
		facade.waitUntilReady()
		Expect(s.configMap("web").value("data.text")).To(Equal("v1-2"))
		Expect(running.output()).NotTo(ContainSubstring(dropped))
	})
})
