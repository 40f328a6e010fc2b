package webhook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
)

// storedBlog is a facade of the sample, with the status and the managedFields that it has in a cluster.
const storedBlog = `{"apiVersion":"facade.compositions.google.com/v2","kind":"Blog",
"metadata":{"name":"news-%d","namespace":"default","uid":"6f1c2a9e-0d4b-4c57-9a53-2f4f1b7c9e10","resourceVersion":"4711","generation":2,
"creationTimestamp":"2026-01-01T00:00:00Z","finalizers":["compositions.google.com/finalizer"],"managedFields":[
{"manager":"kubectl","operation":"Apply","apiVersion":"facade.compositions.google.com/v2","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1",
"fieldsV1":{"f:spec":{"f:ingress":{"f:host":{},"f:tls":{}},"f:replicas":{}}}},
{"manager":"segue","operation":"Update","apiVersion":"facade.compositions.google.com/v2","time":"2026-01-01T00:00:00Z","fieldsType":"FieldsV1","subresource":"status",
"fieldsV1":{"f:status":{".":{},"f:composition":{".":{},"f:desiredRevision":{},"f:installedRevision":{}},"f:conditions":{},"f:observedGeneration":{},"f:replicas":{},"f:selector":{}}}}]},
"spec":{"replicas":2,"ingress":{"host":"news.example.com","tls":true}},
"status":{"observedGeneration":2,"replicas":2,"selector":"blog=news","composition":{"desiredRevision":"blog-bcf218491f","installedRevision":"blog-bcf218491f"},
"conditions":[{"type":"Ready","status":"True","reason":"ProcessedAllStages","message":"all stages are applied and healthy","lastTransitionTime":"2026-01-01T00:00:00Z","observedGeneration":2}]}}`

// sampleWebhook returns a function that posts to the webhook of the sample's kind, at a path or else its own.
func sampleWebhook(tb testing.TB) func(path string, body []byte) *httptest.ResponseRecorder {
	tb.Helper()
	g := NewWithT(tb)
	text, err := os.ReadFile("../../../../samples/versions/composition.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	var composition v1alpha1.Composition
	g.Expect(yaml.Unmarshal(text, &composition)).To(Succeed())
	crd, err := crdschema.ForComposition(composition.Spec)
	g.Expect(err).NotTo(HaveOccurred())
	scheme := runtime.NewScheme()
	g.Expect(apiextensionsv1.AddToScheme(scheme)).To(Succeed())
	handler := (&converters{client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(crd).Build()}).handler()
	return func(path string, body []byte) *httptest.ResponseRecorder {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(tb.Context(), http.MethodPost, cmp.Or(path, crdschema.WebhookPath(crd)), bytes.NewReader(body)))
		return reply
	}
}

func reviewOf(version string, count int) []byte {
	objects := make([]string, count)
	for i := range objects {
		objects[i] = fmt.Sprintf(storedBlog, i)
	}
	return fmt.Appendf(nil, `{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview","request":{"uid":"1","desiredAPIVersion":"facade.compositions.google.com/%s","objects":[%s]}}`,
		version, strings.Join(objects, ","))
}

func TestReviews(t *testing.T) {
	post := sampleWebhook(t)
	for name, test := range map[string]struct {
		path string
		body []byte
		code int
		want string
	}{
		"a list":                 {"", reviewOf("v1", 2), http.StatusOK, `"spec":{"host":"news.example.com","size":2}`},
		"from before an edit":    {"/convert/blogs.facade.compositions.google.com/old", reviewOf("v1", 1), http.StatusOK, `"status":"Success"`},
		"to an unknown version":  {"", reviewOf("v9", 1), http.StatusOK, `Blog default/news-0: the kind has no version`},
		"for an unknown CRD":     {"/convert/others.example.com/1", reviewOf("v1", 1), http.StatusServiceUnavailable, "not found"},
		"that is something else": {"", []byte("{}"), http.StatusBadRequest, "not a ConversionReview"},
	} {
		reply := post(test.path, test.body)
		NewWithT(t).Expect([]any{reply.Code, reply.Body.String()}).To(HaveExactElements(test.code, ContainSubstring(test.want)), name)
	}
}

// BenchmarkList times the webhook's answer to a list of 10,000 facades, from the request's text to the reply's.
func BenchmarkList(b *testing.B) {
	const facades = 10_000
	post, body := sampleWebhook(b), reviewOf("v1", facades)
	var reply *httptest.ResponseRecorder
	for b.Loop() {
		reply = post("", body)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*facades), "µs/facade")
	var answer review
	NewWithT(b).Expect(json.Unmarshal(reply.Body.Bytes(), &answer)).To(Succeed())
	NewWithT(b).Expect(answer.Response.ConvertedObjects).To(HaveLen(facades))
}
