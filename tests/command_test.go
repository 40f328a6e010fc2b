package tests

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

func freeAddress() string {
	GinkgoHelper()
	address, _ := freeAddresses()
	return address
}

// freeAddresses returns two different free addresses.
func freeAddresses() (first, second string) {
	GinkgoHelper()
	var listeners [2]net.Listener
	for i := range listeners {
		var err error
		listeners[i], err = (&net.ListenConfig{}).Listen(ctx, "tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
	}
	for _, listener := range listeners {
		Expect(listener.Close()).To(Succeed())
	}
	return listeners[0].Addr().String(), listeners[1].Addr().String()
}

func fetch(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// controllerAs stops the suite's controller, and returns one that runs as a user who has
// the permissions of this ClusterRole.
func (s *scenario) controllerAs(rules string) {
	GinkgoHelper()
	controller.stop()
	s.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, rules: [
  {apiGroups: [composition.google.com, facade.compositions.google.com, apiextensions.k8s.io, apiregistration.k8s.io], resources: ["*"], verbs: ["*"]},
  {apiGroups: [""], resources: [events], verbs: ["*"]}, ` + rules + `]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: $NS},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: $NS}, subjects: [{kind: User, name: $NS}]}`)
	kubeconfig, err := cluster.KubeconfigFor(s.namespace)
	Expect(err).NotTo(HaveOccurred())
	limited := newController(kubeconfig)
	limited.start()
	DeferCleanup(func() {
		limited.stop()
		controller.start()
		settle()
	})
}

var _ = Describe("segue controller", sandboxOnly, func() {
	It("serves probes and metrics, and works only as the leader", func() {
		s := newScenario()
		controller.stop()
		probes, metrics := freeAddresses()
		leader := newController(cluster.Kubeconfig(), "--leader-elect", "--health-probe-bind-address", probes, "--metrics-bind-address", metrics)
		standby := newController(cluster.Kubeconfig(), "--leader-elect")
		DeferCleanup(leader.stop)
		DeferCleanup(standby.stop)
		leader.start()
		standby.launch()

		s.compose(threeStages)
		s.readyFacade("web", "{}")
		Expect(fetch(ctx, "http://"+probes+"/readyz")).To(Equal("ok"))
		Expect(fetch(ctx, "http://"+metrics+"/metrics")).To(ContainSubstring(`controller_runtime_reconcile_total{controller="facade"`))
		Expect(standby.output()).NotTo(ContainSubstring("Segue is running"))

		leader.stop()
		s.readyFacade("web", "edited: true")
	})

	It("says what to do about a kubeconfig that is not there", func() {
		missing := newController(filepath.Join(GinkgoT().TempDir(), "absent"))
		missing.launch()
		Eventually(missing.session).Should(gexec.Exit(1))
		Expect(missing.output()).To(ContainSubstring("reading the kubeconfig"))
	})

	It("deletes a facade whose child it has never had permission to watch", func() {
		s := newScenario()
		s.compose(stages(stage("only", configMap("denied"))))
		s.controllerAs("")
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("Forbidden"))
		facade.deleteAndWait()
	})

	It("names a kind that it may not watch, and watches by namespace once it may there", func() {
		s := newScenario()
		s.controllerAs(`{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`)
		s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}"), when("facade.spec.secret", secret))))

		blocked := s.facade("blocked", "secret: true")
		Eventually(blocked.ready).Should(say("Forbidden", "cannot watch secrets"))
		s.readyFacade("other", "secret: false")

		s.apply(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: secrets}, rules: [{apiGroups: [""], resources: [secrets], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: secrets},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: secrets}, subjects: [{kind: User, name: $NS}]}`)
		blocked.waitUntilReady()
		key := s.child("v1", "Secret", "key")
		key.delete()
		Eventually(key.exists).Should(BeTrue())
	})
})

var _ = Describe("The demo", sandboxOnly, func() {
	It("ships an edit while the cache is down, prunes, deletes along the graph, and leaves nothing behind", func() {
		demo, scratch := filepath.Join(GinkgoT().TempDir(), "demo"), GinkgoT().TempDir()
		output, err := exec.CommandContext(ctx, "go", "build", "-o", demo, "../samples/demo").CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
		command := exec.CommandContext(ctx, demo, binary)
		command.Dir, command.Env = "..", append(os.Environ(), "TMPDIR="+scratch)
		session, err := gexec.Start(command, GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func() { session.Interrupt().Wait("1m") })

		Eventually(session, "5m").Should(gexec.Exit(0))
		for _, next := range []string{
			`WebService default/orders\s+Ready`, `url: "http://orders.example.com"`,
			`== The cache crashes`, `\$ segue status webservice/orders\n`, `CrashLoopBackOff`,
			`== Scaling the app`, `orders: 10 of 10 Pods are ready`, `orders-cache: 0 of 1 Pods are ready`,
			`== The cache recovers`, `The facade is Ready`,
			`Job default/orders-migrate`, `Deleted Ingress`,
			`Deleting objects for stage route`, `Deleting objects for stage app`,
		} {
			Expect(session.Out).To(gbytes.Say("%s", next))
		}
		// The two branches go together, in either order.
		_, branches, _ := strings.Cut(string(session.Out.Contents()), "Deleting objects for stage app")
		Expect(branches).To(And(ContainSubstring("for stage cache"), MatchRegexp(`(?s)for stage migrate.*for stage database`)))
		Expect(strings.Count(string(session.Out.Contents()), "\n")).To(BeNumerically("<", 90), "the story fits a few screens")
		Expect(session.Err).NotTo(gbytes.Say("Ctrl-C"))
		Expect(os.ReadDir(scratch)).To(BeEmpty())
		Expect(strings.TrimSpace(string(session.Err.Contents()))).To(HaveSuffix("its files are removed."))
	})
})
