package tests

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	firstFields   = "spec: {size: integer | default=1, host: string}, status: {address: string}"
	secondFields  = "apiVersion: v2, spec: {replicas: integer | default=1 maximum=9, ingress: {host: string, tls: boolean}}, status: {url: string}"
	sizeRule      = "{from: spec.size, to: spec.replicas}"
	addressRule   = "{from: status.address, to: status.url}"
	hostRule      = `{from: spec.host, to: spec.ingress, up: "{'host': self.split('/')[self.contains('?') ? 9 : 0], 'tls': false}", down: self.host}`
	secondContent = "{{ facade.spec.replicas }} at {{ facade.spec.ingress.host }}"
)

// firstVersion writes a Composition whose kind has only v1.
func firstVersion() string {
	return stages(stage("only", configMap("{{ facade.metadata.name }}", "text: '{{ facade.spec.size }} at {{ facade.spec.host }}'"))) +
		"\noutputs: {address: 'http://${facade.spec.host}'}\nschema: {kind: $KIND, " + firstFields + "}"
}

// secondVersion writes it after the edit. Without rules, it has lost v1.
func secondVersion(content string, rules ...string) string {
	previous := ""
	if len(rules) > 0 {
		previous = ", previousVersions: [{name: v1, " + firstFields + ", conversions: [" + strings.Join(rules, ", ") + "]}]"
	}
	return stages(stage("only", configMap("{{ facade.metadata.name }}", "text: '"+content+"'"))) +
		"\noutputs: {url: 'http://${facade.spec.ingress.host}'}\nschema: {kind: $KIND, " + secondFields + previous + "}"
}

func bothVersions() string { return secondVersion(secondContent, sizeRule, addressRule, hostRule) }

func inV2(facade object) object {
	facade.apiVersion = strings.Split(facade.apiVersion, "/")[0] + "/v2"
	return facade
}

// applyAs applies a facade's spec under a field manager, and forces nothing.
func applyAs(manager string, facade object, spec string) error {
	u := facade.empty()
	u.Object["spec"] = decodeObject("{apiVersion: v1, kind: Any, spec: " + spec + "}").Object["spec"]
	return kube.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner(manager))
}

var _ = Describe("A kind with several versions", func() {
	var s *scenario
	var web object
	storedVersions := func() any { return s.crd().value("status.storedVersions") }
	upgrade := func() {
		GinkgoHelper()
		s.compose(bothVersions())
		Eventually(storedVersions).Should(ConsistOf("v2"))
		Eventually(s.composition().field("status.facades.updated")).Should(BeEquivalentTo(1))
	}
	childWrites := func(since mark) []request {
		return only(s.writes(since), func(r request) bool { return r.resource == "configmaps" })
	}
	fleet := func(count int) {
		GinkgoHelper()
		for i := range count - 1 {
			s.facade(fmt.Sprint("app-", i), fmt.Sprintf("{size: %d, host: h%d}", i%9+1, i))
		}
		Eventually(s.composition().field("status.facades.ready"), "3m").Should(BeEquivalentTo(count))
	}
	BeforeEach(func() {
		s = newScenario()
		s.compose(firstVersion())
		web = s.readyFacade("web", "{size: 2, host: a}")
	})

	It("takes 200 facades to a new API in one edit, and writes no child", sandboxOnly, func() {
		fleet(200)
		Expect(s.crd().value("spec.conversion.strategy")).To(Equal("None"))
		Expect(s.diffJSON(diffComposition(bothVersions())).actions()).To(BeEmpty())
		since := markAudit()
		s.compose(bothVersions())
		Eventually(storedVersions, "3m").Should(ConsistOf("v2"))
		Eventually(s.composition().field("status.facades.updated"), "3m").Should(BeEquivalentTo(200))

		generation := web.value("metadata.generation")
		s.facade("web", "{size: 2, host: a}")
		Expect(web.value("metadata.generation")).To(Equal(generation))
		Expect(web.value("spec")).To(Equal(map[string]any{"size": int64(2), "host": "a"}))
		Expect(web.value("status.address")).To(Equal("http://a"))
		Expect(inV2(web).value("spec")).To(Equal(map[string]any{"replicas": int64(2), "ingress": map[string]any{"host": "a", "tls": false}}))
		Expect(inV2(web).value("status.url")).To(Equal("http://a"))
		Expect(childWrites(since)).To(BeEmpty())
	})

	It("rolls a broken template back, and goes on running the revision of the old version", func() {
		fleet(6)
		web.patch("metadata: {labels: {ring: canary}}")
		first := s.currentRevision()
		s.compose(secondVersion("{{ 1 // (facade.spec.replicas - 2) }}", sizeRule, addressRule, hostRule) +
			"\nrollout: {onFailure: Rollback, progressDeadline: 3s, waves: [{name: canary, selector: {matchLabels: {ring: canary}}}]}")
		Eventually(s.composition().condition("RolledOut")).Should(say("RolledBack"))
		Eventually(s.composition().field("status.facades.ready")).Should(BeEquivalentTo(6))
		Expect(s.on(first)()).To(HaveLen(6))

		current := inV2(web)
		current.patch("spec: {replicas: 3, ingress: {host: b}}")
		Eventually(s.configMap("web").field("data.text")).Should(Equal("3 at b"))
		Eventually(current.field("status.url")).Should(Equal("http://b"))
		Expect(s.cli("rollout undo $PLURAL --to-revision " + first).exits(1)).To(ContainSubstring("compositions.google.com/revision: " + first))

		By("refusing to remove the version that the revision reads")
		Eventually(storedVersions).Should(ConsistOf("v2"))
		Eventually(s.submit(secondVersion(secondContent)).ready).Should(say("BreakingChange", "v1 is removed, and a revision that is in use reads it", s.namespace+"/app-0"))
		Expect(web.value("spec.size")).To(BeEquivalentTo(3))
	})

	DescribeTable("refuses an edit, and goes on serving the old CRD", func(spec, edit, reason, message string) {
		s.readyFacade("odd", spec)
		message = s.expand(message)
		Expect(s.diff(diffComposition(edit)).stdout).To(ContainSubstring(message))
		Eventually(s.submit(edit).ready).Should(say(reason, message))
		Expect(s.crd().value("spec.versions")).To(HaveLen(1))
		s.readyFacade("web", "{size: 3, host: a}")
		By("taking the old spec back")
		s.compose(firstVersion())
	},
		Entry("with a field that has no conversion", "host: a", secondVersion(secondContent, addressRule, hostRule), "CreateFacadeCRDFailed", "spec.size of v1 is removed in v2, and has no conversion"),
		Entry("with a facade that does not convert", "host: a?", bothVersions(), "BreakingChange", "spec.host does not convert to v2"),
		Entry("with a facade that would be invalid", "{size: 10, host: a}", bothVersions(), "BreakingChange", "spec.replicas is not valid in v2 (should be less than or equal to 9), which affects $NS/odd"),
	)

	It("loses nothing to server-side applies through both versions", func() {
		upgrade()
		current := inV2(web)
		current.patch("spec: {ingress: {tls: true}}")
		Expect(applyAs("tester", web, "{size: 3, host: b}")).To(Succeed())
		Expect(current.value("spec")).To(Equal(map[string]any{"replicas": int64(3), "ingress": map[string]any{"host": "b", "tls": true}}))
		Expect(applyAs("tester", web, "{host: b}")).To(Succeed())
		Expect(current.value("spec.replicas")).To(BeEquivalentTo(1), "a field that its manager gives up returns to its default")
		Expect(applyAs("tester", web, "{size: 3, host: b}")).To(Succeed())
		Expect(applyAs("rival", current, "{replicas: 4}")).To(MatchError(ContainSubstring("conflict")))
		Expect(applyAs("tester", current, "{ingress: {host: c}}")).To(Succeed())
		Expect(web.value("spec")).To(Equal(map[string]any{"size": int64(1), "host": "c"}))
		Eventually(s.configMap("web").field("data.text")).Should(Equal("1 at c"))
	})

	It("stalls a facade that is not valid once it is converted, and leaves its children", sandboxOnly, func() {
		upgrade()
		since := markAudit()
		Eventually(s.facade("web", "{size: 10, host: a}").ready).Should(say("ConversionFailed", "spec.replicas is not valid in v2"))
		Eventually(s.facade("web", "{size: 2, host: 'a?'}").ready).Should(say("ConversionFailed", "spec.host does not convert to v2"))
		Expect(web.value("spec.host")).To(Equal("a?"))

		Expect(childWrites(since)).To(BeEmpty())

		By("a corrected rule, which the stored facade has not been through")
		s.compose(secondVersion(secondContent, sizeRule, addressRule, `{from: spec.host, to: spec.ingress, up: "{'host': self}", down: self.host}`))
		Eventually(s.configMap("web").field("data.text")).Should(Equal("2 at a?"))
		s.readyFacade("web", "{size: 3, host: 'a?'}")
		Expect(inV2(web).value("spec.ingress.host")).To(Equal("a?"))
		Expect(s.configMap("web").value("data.text")).To(Equal("3 at a?"))
	})

	It("shows a parent that renders the old version no change, in a diff or afterwards", sandboxOnly, func() {
		parent := newScenario()
		parent.compose(stages(
			stage("inner", s.expand("{apiVersion: "+facadeAPI+", kind: $KIND, metadata: {name: inner}, spec: {host: a}}")),
			stage("reader", configMap("reader", "address: '{{ stages.inner[0].status.address }}'"))))
		parent.readyFacade("outer", "{}")
		Expect(s.diffJSON(diffComposition(bothVersions())).actions()).To(BeEmpty())
		before := parent.configMap("reader").value("metadata.resourceVersion")
		s.compose(bothVersions())
		Eventually(storedVersions).Should(ConsistOf("v2"))
		parent.readyFacade("outer", "again: true")
		Expect(parent.configMap("reader").value("metadata.resourceVersion")).To(Equal(before))
	})

	It("loses a version only once nothing is stored in it, and applies go on", func() {
		Expect(kube.Patch(ctx, s.composition().empty(), mergePatch("spec: {schema: {apiVersion: v2}}"))).To(MatchError(ContainSubstring("unless previousVersions lists")))
		s.compose(bothVersions())
		s.submit(secondVersion(secondContent))
		Eventually(s.crd().field("spec.versions")).Should(HaveLen(1))
		Expect(storedVersions()).To(ConsistOf("v2"))
		Expect(s.crd().value("spec.conversion.strategy")).To(Equal("None"))

		current := inV2(web)
		Expect(applyAs("tester", current, "{ingress: {host: b}}")).To(Succeed())
		Eventually(s.configMap("web").field("data.text")).Should(Equal("1 at b"), "the manager still owned the size, and has given it up")
		Expect(s.plan("web").value("metadata.ownerReferences[0].apiVersion")).To(Equal(current.apiVersion))
		Eventually(s.crd().field("metadata.annotations")).ShouldNot(HaveKey("compositions.google.com/removed-versions"))
	})

	It("starts while facades are stored in the old version, and does not wait for itself", sandboxOnly, func() {
		web.annotate("paused", "'true'")
		Eventually(web.ready).Should(say("Paused"))
		s.compose(bothVersions())
		controller.kill()
		Expect(storedVersions()).To(ConsistOf("v1", "v2"))
		controller.start()
		Eventually(storedVersions).Should(ConsistOf("v2"))
		s.readyFacade("second", "host: b")
	})

	It("is read, written and deleted in the stored version while Segue is down", sandboxOnly, func() {
		upgrade()
		current := inV2(web)
		owner := s.apply(configMap("owner"))
		controller.stop()
		Expect(kube.Get(ctx, client.ObjectKeyFromObject(web.empty()), web.empty())).To(MatchError(ContainSubstring("conversion webhook")))
		current.patch("spec: {replicas: 5}")
		Expect(current.value("spec.replicas")).To(BeEquivalentTo(5))

		By("garbage collection")
		dependent := s.apply(fmt.Sprintf("{apiVersion: %s, kind: $KIND, metadata: {name: dependent, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]}}", current.apiVersion, owner.uid()))
		owner.delete()
		Eventually(dependent.exists, "2m").Should(BeFalse())

		By("the deletion of a namespace that has no facade")
		s.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}").deleteAndWait()
		controller.start()
		Eventually(s.configMap("web").field("data.text")).Should(Equal("5 at a"))
	})

	It("is converted by a replica that does not lead, and by a shard", sandboxOnly, func() {
		upgrade()
		controller.stop()
		leader := replica("", "a")
		leader.start()
		for _, other := range []*process{replica("", "b"), replica("east", "c")} {
			address := freeAddress()
			other.args = append(other.args, "--webhook-bind-address="+address)
			other.launch()
			Eventually(s.convertAt).WithArguments(address).Should(ContainSubstring(`"replicas":7`))
		}
	})

	It("comes back whole from a backup of the old version, with another certificate authority", sandboxOnly, func() {
		upgrade()
		inV2(web).patch("spec: {ingress: {tls: true}}")
		web.waitUntilReady()
		backup, child := web.get(), s.configMap("web").uid()
		controller.stop()
		object{"v1", "Secret", "composition-system", "segue-webhook"}.delete()
		restore([]object{s.plan("web"), inV2(web)})
		controller.start()

		for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
			unstructured.RemoveNestedField(backup.Object, "metadata", field)
		}
		// A backup tool tries again too, until the webhook answers.
		Eventually(func() error { return kube.Create(ctx, backup) }).Should(Succeed())
		web.waitUntilReady()
		Expect(inV2(web).value("spec.ingress.tls")).To(BeTrue())
		Expect(s.configMap("web").uid()).To(Equal(child))
	})

	It("is refused by a controller without the webhook", sandboxOnly, func() {
		controller.stop()
		bare := replica("", "a")
		bare.args = append(bare.args, "--webhook-bind-address=0")
		bare.start()
		Eventually(s.submit(bothVersions()).ready).Should(say("CreateFacadeCRDFailed", "--webhook-bind-address"))
	})
})

// convertAt asks the webhook at an address to convert one facade, as the API server would.
func (s *scenario) convertAt(address string) (string, error) {
	config, _ := s.crd().value("spec.conversion.webhook.clientConfig").(map[string]any)
	bundle, err := base64.StdEncoding.DecodeString(config["caBundle"].(string))
	Expect(err).NotTo(HaveOccurred())
	target, err := url.Parse(config["url"].(string))
	Expect(err).NotTo(HaveOccurred())
	apiServer, err := rest.UnversionedRESTClientFor(&rest.Config{
		Host: "https://" + address, TLSClientConfig: rest.TLSClientConfig{CAData: bundle}, ContentConfig: rest.ContentConfig{NegotiatedSerializer: scheme.Codecs},
	})
	Expect(err).NotTo(HaveOccurred())
	review := `{"request": {"desiredAPIVersion": "facade.compositions.google.com/v2", "objects": [{"apiVersion": "` + facadeAPI + `", "spec": {"size": 7}}]}}`
	answer, err := apiServer.Post().AbsPath(target.Path).Body([]byte(review)).DoRaw(ctx)
	return string(answer), err
}
