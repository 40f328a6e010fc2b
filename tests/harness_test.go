package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

var _ = Describe("The harness", func() {
	DescribeTable("asks for the label of a spec that uses", func(use func()) {
		Expect(InterceptGomegaFailure(use)).To(MatchError(ContainSubstring("Add the decorator sandboxOnly")))
	},
		Entry("the audit log", func() { markAudit().requests() }),
		Entry("the controller's process", func() { controller.restart() }),
		Entry("the controller's log", func() { controller.output() }),
		Entry("a server on loopback", func() { applyIn("default", configMap("a", "endpoint: "+freeAddress())) }),
	)

	It("never takes a kubeconfig's current context for the cluster to test", func() {
		file := clientcmdapi.NewConfig()
		add := func(name string) string {
			file.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + name + ".example.com"}
			file.Contexts[name] = &clientcmdapi.Context{Cluster: name}
			file.CurrentContext = name
			return writeKubeconfig(file)
		}
		onlyScratch := HaveField("Clusters", And(HaveLen(1), HaveKey("scratch")))
		Expect(loadContext(add("scratch"), "")).To(onlyScratch)

		both := add("production")
		Expect(loadContext(both, "scratch")).To(onlyScratch)
		for _, name := range []string{"", "absent"} {
			Expect(loadContext(both, name)).Error().To(MatchError(ContainSubstring(`["production" "scratch"]`)))
		}
		Expect(loadContext(both+"-not", "")).Error().To(MatchError(ContainSubstring("reading -cluster-kubeconfig")))
	})
})
