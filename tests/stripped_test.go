package tests

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// replaceMetadata registers a webhook that replaces the labels, the annotations or both of each
// ConfigMap and Secret that is written in a namespace.
func replaceMetadata(namespace string, fields ...string) {
	GinkgoHelper()
	var operations []string
	for _, field := range fields {
		operations = append(operations, fmt.Sprintf(`{"op": "add", "path": "/metadata/%s", "value": {"replaced": "yes"}}`, field))
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review admissionv1.AdmissionReview
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		review.Response = &admissionv1.AdmissionResponse{
			UID: review.Request.UID, Allowed: true,
			PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte("[" + strings.Join(operations, ",") + "]"),
		}
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}))
	DeferCleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	webhook := applyIn("", fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: replace.example.com
  clientConfig: {url: %[2]q, caBundle: %[3]s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps, secrets]}]
  admissionReviewVersions: [v1]
  sideEffects: None`, namespace, server.URL, base64.StdEncoding.EncodeToString(authority)))
	DeferCleanup(func() { webhook.deleteAndWait() })

	Eventually(func() (any, error) {
		probe := object{"v1", "ConfigMap", namespace, "probe"}.empty()
		err := kube.Create(ctx, probe, client.DryRunAll)
		return probe.Object["metadata"], err
	}).Should(HaveKey(fields[0]))
}

var _ = Describe("A child whose metadata a webhook replaces in every write", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	childWrites := func(since mark) []request {
		return only(s.requests(since)(), func(r request) bool { return r.writes() && (r.resource == "configmaps" || r.resource == "secrets") })
	}

	DescribeTable("is watched, is written only when it has to be, and goes in its turn", func(fields ...string) {
		replaceMetadata(s.namespace, fields...)
		s.compose(stages(
			stage("first", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {key: a-long-value}}"),
			stage("second", annotated(configMap("once"), "compositions.google.com/apply: once")),
			stage("third", configMap("data", "v: v{{ facade.spec.v }}"), when("facade.spec.v == 1", configMap("old")))))
		facade := s.readyFacade("web", "v: 1")
		data := s.configMap("data")
		since := markAudit()
		s.readyFacade("web", "{v: 1, other: true}")
		Expect(childWrites(since)).To(BeEmpty())

		data.patch("data: {v: edited}")
		Eventually(data.field("data.v")).Should(Equal("v1"))
		data.delete()
		Eventually(data.exists).Should(BeTrue())

		since = settle()
		controller.restart()
		s.readyFacade("web", "{v: 1, other: false}")
		Expect(childWrites(since)).NotTo(ContainElement(WithTransform(request.String, ContainSubstring("configmaps"))))
		data.patch("data: {v: edited}")
		Eventually(data.field("data.v")).Should(Equal("v1"))

		s.readyFacade("web", "v: 2")
		Expect(data.value("data.v")).To(Equal("v2"))
		facade.deleteAndWait()
		Expect(s.deletions(since)).To(Equal([]string{"old", "data", "once", "login"}))
	}, Entry("its labels", "labels"), Entry("its annotations", "annotations"), Entry("both", "labels", "annotations"))

	DescribeTable("is still kept if it asks to be, and so is its Namespace", func(planIsLost bool) {
		space := object{"v1", "Namespace", "", s.namespace + "-own"}
		s.compose(stages(
			stage("space", ownNamespace),
			stage("content", when("facade.spec.full", `apiVersion: v1
kind: ConfigMap
metadata: {name: kept, namespace: $NS-own, annotations: {compositions.google.com/on-delete: keep}}`)),
		) + "namespaceMode: explicit")
		s.readyFacade("web", "full: false")
		replaceMetadata(space.name, "annotations")
		facade := s.readyFacade("web", "full: true")
		if planIsLost {
			controller.stop()
			s.plan("web").letGo()
			s.plan("web").deleteAndWait()
		}
		facade.delete()
		controller.start()
		Eventually(facade.exists).Should(BeFalse())
		Expect(object{"v1", "ConfigMap", space.name, "kept"}.exists()).To(BeTrue())
		Expect(space.deleting()).To(BeFalse())
	}, Entry("with its Plan", false), Entry("without", true))

	It("is recognised after a restore by its annotations", func() {
		replaceMetadata(s.namespace, "labels")
		s.compose(stages(stage("only", configMap("data"))))
		facade := s.readyFacade("web", "{}")
		controller.stop()
		all := []object{facade, s.plan("web"), s.configMap("data")}
		restore(all, all...)
		controller.start()

		facade.waitUntilReady()
		facade.deleteAndWait()
		Expect(s.configMap("data").exists()).To(BeFalse())
	})
})
