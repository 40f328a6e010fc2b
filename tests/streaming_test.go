package tests

import (
	"crypto/rand"
	"encoding/pem"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// withoutListBookmarks returns the kubeconfig of a mock in front of the API server. It takes
// a streaming list of one resource for a plain watch, as some aggregated APIs do: the objects
// come, and the bookmark does not. With hangUp, it ends that watch after a second.
func withoutListBookmarks(resource string, hangUp bool) string {
	GinkgoHelper()
	config := cluster.Config()
	upstream, err := url.Parse(config.Host)
	Expect(err).NotTo(HaveOccurred())
	transport, err := rest.TransportFor(config)
	Expect(err).NotTo(HaveOccurred())
	forward := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: stdlog.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(upstream)
			r.Out.Header.Del("Authorization")
			query := r.In.URL.Query()
			if !strings.HasSuffix(r.In.URL.Path, "/"+resource) || !query.Has("sendInitialEvents") {
				return
			}
			query.Del("sendInitialEvents")
			query.Del("resourceVersionMatch")
			query.Del("allowWatchBookmarks")
			query.Set("resourceVersion", "0")
			if hangUp {
				query.Set("timeoutSeconds", "1")
			}
			r.Out.URL.RawQuery = query.Encode()
		},
	}
	token := rand.Text()
	mock := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	DeferCleanup(mock.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mock.Certificate().Raw})
	return writeKubeconfig(&clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"mock": {Server: mock.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"mock": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"mock": {Cluster: "mock", AuthInfo: "mock"}},
		CurrentContext: "mock",
	})
}

var _ = DescribeTable("A streaming list without its last bookmark gives way to a plain list", sandboxOnly, func(hangUp bool) {
	s := newScenario()
	s.compose(stages(stage("only", "{apiVersion: v1, kind: LimitRange, metadata: {name: {{ facade.metadata.name }} }}")))
	s.readyFacade("old", "{}")
	controller.stop()
	behind := newController(withoutListBookmarks("limitranges", hangUp))
	DeferCleanup(behind.stop)
	behind.start()
	s.readyFacade("new", "{}")

	By("watching from where that list ends")
	child := s.child("v1", "LimitRange", "old")
	child.delete()
	Eventually(child.exists).Should(BeTrue())
},
	Entry("if the server keeps it open", false),
	Entry("if the server ends it", true),
)
