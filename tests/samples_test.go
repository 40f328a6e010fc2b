package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func readFile(path string) string {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// bundled returns the objects of a file as a cluster can take them.
func bundled(path string) string {
	GinkgoHelper()
	return string(runOffline("", "bundle", "-f", path))
}

// runSample applies a sample, and returns its facade once that is Ready.
func runSample(name string) object {
	GinkgoHelper()
	applyIn("default", bundled("../samples/"+name+"/composition.yaml")).waitUntilReady()
	facade := applyIn("default", readFile("../samples/"+name+"/facade.yaml"))
	DeferCleanup(func() { facade.deleteAndWait() })
	facade.waitUntilReady()
	return facade
}

// setOutcome sets the outcome annotation of an app's Pods. The outcome null removes it.
func setOutcome(app, outcome string) {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(kube.List(ctx, &pods, client.InNamespace("default"), client.MatchingLabels{"app": app})).To(Succeed())
	Expect(pods.Items).NotTo(BeEmpty())
	for _, pod := range pods.Items {
		object{"v1", "Pod", pod.Namespace, pod.Name}.patch("metadata: {annotations: {" + outcomeAnnotation + ": " + outcome + "}}")
	}
}

var _ = Describe("The sample", func() {
	It("list is that of the specs, here and beside their expanders'", func() {
		compositions, err := filepath.Glob("../samples/*/composition.yaml")
		Expect(err).NotTo(HaveOccurred())
		var names []string
		for _, path := range compositions {
			names = append(names, filepath.Base(filepath.Dir(path)))
		}
		Expect(names).To(ConsistOf("chart", "grpc", "nested", "postgres", "rollout", "service", "tenant", "versions", "webapp"))
	})

	It("webapp migrates again for a new image, and keeps its password", func() {
		facade := runSample("webapp")
		Expect(facade.value("status.url")).To(MatchRegexp(`^http://[\d.]+:80$`))
		secret, migration := object{"v1", "Secret", "default", "shop-database"}, object{"batch/v1", "Job", "default", "shop-migrate"}
		password, run := secret.value("data.DATABASE_PASSWORD"), migration.uid()

		facade.patch("spec: {image: nginx:1.28-alpine}")
		facade.waitUntilReady()
		Expect(migration.uid()).NotTo(Equal(run))
		Expect(secret.value("data.DATABASE_PASSWORD")).To(Equal(password))
	})

	It("versions is scaled by kubectl through both versions, and by a HorizontalPodAutoscaler", func() {
		old := runSample("versions")
		deployment := object{"apps/v1", "Deployment", "default", "news"}
		for replicas, facade := range map[int]object{3: old, 4: inV2(old)} {
			scale := &unstructured.Unstructured{}
			scale.SetAPIVersion("autoscaling/v1")
			scale.SetKind("Scale")
			Expect(kube.SubResource("scale").Patch(ctx, facade.empty(), mergePatch(fmt.Sprint("spec: {replicas: ", replicas, "}")), client.WithSubResourceBody(scale))).To(Succeed())
			Eventually(deployment.field("spec.replicas")).Should(BeEquivalentTo(replicas))
			Eventually(inV2(old).field("status.replicas")).Should(BeEquivalentTo(replicas))
		}

		// Below its minimum, an autoscaler needs no metrics.
		autoscaler := applyIn("default", `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: news},
  spec: {minReplicas: 5, maxReplicas: 9, scaleTargetRef: {apiVersion: facade.compositions.google.com/v2, kind: Blog, name: news}}}`)
		DeferCleanup(func() { autoscaler.delete() })
		Eventually(deployment.field("spec.replicas"), "2m").Should(BeEquivalentTo(5))
	})

	It("tenant has a quota, and a RoleBinding for each member", func() {
		facade := runSample("tenant")
		Expect(facade.value("status.namespace")).To(Equal("team-payments"))
		Expect(object{"v1", "ResourceQuota", "team-payments", "tenant"}.value(`spec.hard["requests.memory"]`)).To(Equal("16Gi"))
		auditor := object{"rbac.authorization.k8s.io/v1", "RoleBinding", "team-payments", "view-auditor@example.com"}
		Expect(auditor.value("roleRef.name")).To(Equal("view"))

		facade.patch("spec: {members: [{name: lead@example.com}]}")
		facade.waitUntilReady()
		Expect(auditor.exists()).To(BeFalse())
	})

	It("postgres is protected in production, is renamed without a restart, and is dumped before it goes", sandboxOnly, func() {
		s := newScenario()
		s.apply(bundled("../samples/postgres/composition.yaml")).waitUntilReady()
		facadeNamed := func(name string) object {
			return s.apply("{apiVersion: " + facadeAPI + ", kind: Postgres, metadata: {name: " + name + "}, spec: {server: db}}")
		}
		old, pod := facadeNamed("billing"), s.child("v1", "Pod", "db-0")
		old.patch("spec: {tier: production}")
		old.waitUntilReady()
		Eventually(old.tryDelete).ShouldNot(Succeed())
		running := pod.uid()

		renamed := facadeNamed("invoices")
		Expect(s.child("v1", "Secret", "db").tryDelete()).NotTo(Succeed())
		Expect(s.cli("move postgres/billing postgres/invoices -n $NS --yes").exits(0)).To(ContainSubstring("is protected from deletion, and"))
		old.patch("spec: {tier: staging}")
		Eventually(old.tryDelete).Should(Succeed())
		old.deleteAndWait()
		renamed.waitUntilReady()
		Expect(pod.uid()).To(Equal(running))

		backup := s.child("v1", "PersistentVolumeClaim", "db-backup-"+string(renamed.uid()[:8]))
		renamed.deleteAndWait()
		Expect(backup.exists()).To(BeTrue())
		Expect(s.child("v1", "PersistentVolumeClaim", "db").exists()).To(BeFalse())
	})

	It("nested gives the server its cache's address", func() {
		runSample("nested")
		Expect(object{"apps/v1", "Deployment", "default", "books"}.value("spec.template.spec.containers[0].env[0].value")).To(Equal("books-cache.default.svc:6379"))
	})

	It("service scales while its cache is down, and keeps its Ingress while its database is", sandboxOnly, func() {
		facade := runSample("service")
		app, ingress := object{"apps/v1", "Deployment", "default", "orders"}, object{"networking.k8s.io/v1", "Ingress", "default", "orders"}

		By("a crash of the cache, which holds nothing back")
		setOutcome("orders-cache", "fail")
		Eventually(facade.field("status.composition.stage")).Should(Equal("cache"))
		facade.patch("spec: {replicas: 10}")
		Eventually(app.field("status.readyReplicas")).Should(BeEquivalentTo(10))
		Expect(facade.ready().Status).To(Equal("False"))
		setOutcome("orders-cache", "null")
		facade.waitUntilReady()

		By("a crash of the database, which holds back a new host but not a repair")
		setOutcome("orders-database", "fail")
		Eventually(facade.field("status.composition.stage")).Should(Equal("database"))
		facade.patch("spec: {host: shop.example.com}")
		Eventually(facade.ready).Should(HaveField("Current", true))
		ingress.delete()
		Eventually(ingress.field("spec.rules[0].host")).Should(Equal("orders.example.com"))
		setOutcome("orders-database", "null")
		facade.waitUntilReady()
		Expect(ingress.value("spec.rules[0].host")).To(Equal("shop.example.com"))
	})

	It("in the README works", func() {
		site := newScenario().apply(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(readFile("../README.md"))[1])
		DeferCleanup(func() { site.deleteAndWait() })
		site.waitUntilReady()
		Expect(site.value("status.url")).To(MatchRegexp(`^http://[\d.]+:8080$`))
	})
})

// servePeers runs the gRPC sample's expander, and returns its ExpanderVersion.
func servePeers() string {
	GinkgoHelper()
	program := filepath.Join(GinkgoT().TempDir(), "peers")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", program, "../samples/grpc").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	session, err := gexec.Start(exec.CommandContext(ctx, program, "--listen", "127.0.0.1:0"), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { Eventually(session.Terminate()).Should(gexec.Exit(0)) })
	Eventually(session.Err).Should(gbytes.Say(`Listening on \S+\n`))
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	return address.ReplaceAllString(readFile("../samples/grpc/expanderversion.yaml"), address.FindString(string(session.Err.Contents())))
}
