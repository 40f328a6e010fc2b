package tests

import (
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// diffSample returns a sample's Composition and facade in the scenario's names.
func diffSample(name, kind string, more ...string) (composition, facade string) {
	GinkgoHelper()
	names := strings.NewReplacer(append(more,
		"kind: "+kind+"\n", "kind: $KIND\n", "\n  name: "+strings.ToLower(kind)+"\n", "\n  name: $PLURAL\n", "namespace: default", "namespace: $NS")...)
	composition, facade = bundled("../samples/"+name+"/composition.yaml"), readFile("../samples/"+name+"/facade.yaml")
	// A name that stayed as it is would clash with the sample's own spec.
	for pair := range slices.Chunk(more, 2) {
		Expect(composition + facade).To(ContainSubstring(pair[0]))
	}
	return names.Replace(composition), "\n---\n" + names.Replace(facade)
}

// diffEdit replaces a text that must be there.
func diffEdit(text, old, next string) string {
	GinkgoHelper()
	Expect(text).To(ContainSubstring(old))
	return strings.ReplaceAll(text, old, next)
}

var _ = Describe("segue diff predicts what an apply does to the sample", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("webapp", func() {
		composition, facade := diffSample("webapp", "WebApp")
		predicted := s.diffAndApply(composition + facade)
		Expect(predicted.Facades[0].Changes).To(ContainElement(And(HaveField("Name", "shop-endpoint"), HaveField("Diff", ContainSubstring("url: (known after apply)")))))

		facade = diffEdit(diffEdit(facade, "1.27", "1.28"), "replicas: 2", "replicas: 1")
		Expect(s.diffAndApply(facade).actions()).To(ConsistOf("replace Job shop-migrate", "update Deployment shop", "delete PodDisruptionBudget shop"))
		Expect(s.diffAndApply(diffEdit(composition, "url: http://", "url: https://")).actions()).To(ConsistOf("update ConfigMap shop-endpoint"))
	})

	It("service", func() {
		kinds := []string{"apps/v1 StatefulSet", "networking.k8s.io/v1 Ingress"}
		composition, facade := diffSample("service", "WebService")
		s.diffAndApply(composition+facade, kinds...)
		facade = diffEdit(diffEdit(facade, "1.27", "1.28"), "host: orders.example.com", "cacheMegabytes: 128")
		Expect(s.diffAndApply(facade, kinds...).actions()).To(ConsistOf(
			"update Deployment orders-cache", "replace Job orders-migrate", "update Deployment orders", "delete Ingress orders"))
	})

	It("chart", func() {
		composition, facade := diffSample("chart", "Site")
		s.diffAndApply(composition + facade)
		predicted := s.diffAndApply(diffEdit(composition, "nginx:1.27", "nginx:1.28") + diffEdit(facade, "cache: true", "cache: false"))
		Expect(predicted.actions()).To(ConsistOf("update Deployment handbook-site", "delete Deployment handbook-site-cache", "delete Service handbook-site-cache"))
	})

	It("tenant", func() {
		composition, facade := diffSample("tenant", "Tenant", "name: payments", "name: $NS", "- tn\n", "- $PLURAL-tn\n")
		DeferCleanup(func() { object{facadeAPI, s.kind, "", s.namespace}.delete() })
		s.diffAndApply(composition + facade)
		predicted := s.diffAndApply(diffEdit(diffEdit(facade, "role: admin", "role: edit"), "cpu: 8", "cpu: 6"))
		Expect(predicted.actions()).To(ConsistOf("update ResourceQuota tenant", "create RoleBinding edit-lead@example.com", "delete RoleBinding admin-lead@example.com"))
	})

	It("nested", func() {
		const cache = facadeAPI + " $KINDCache"
		composition, facade := diffSample("nested", "Shop", "kind: Cache", "kind: $KINDCache", "\n  name: cache\n", "\n  name: $PLURAL-cache\n")
		s.diffAndApply(composition+facade, cache)
		Expect(s.diffAndApply(diffEdit(facade, "busy: true", "busy: false"), cache).actions()).To(ConsistOf("update "+s.kind+"Cache books", "update Deployment books-cache"))

		By("an edit of the inner Composition alone, whose output the outer one reads")
		inner, _, _ := strings.Cut(diffEdit(composition, "6379", "6380"), "\n---\napiVersion: "+segueAPI)
		Expect(s.diffAndApply(inner, cache).actions()).To(ConsistOf("update Service books-cache", "update Deployment books"))
	})

	It("grpc", sandboxOnly, func() {
		registration := strings.ReplaceAll(servePeers(), "composition-peers", "composition-$PLURAL")
		composition, facade := diffSample("grpc", "Ensemble", "type: peers", "type: $PLURAL")

		s.diffAndApply(registration + "---\n" + composition + facade)
		Expect(s.diffAndApply(diffEdit(composition, "7000", "7001")).actions()).To(ConsistOf("update ConfigMap ledger-peers", "update Service ledger"))
	})
})
