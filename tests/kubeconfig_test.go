package tests

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// idToken returns an unsigned JWT. Its expiry is all that a client reads of it.
func idToken(expiry time.Time) string {
	claims := fmt.Appendf(nil, `{"exp":%d}`, expiry.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}

// startTokenGate starts a server in front of the API server that passes on only the requests
// with a bearer token.
func startTokenGate(token string) *clientcmdapi.Cluster {
	GinkgoHelper()
	upstream, err := url.Parse(cluster.Config().Host)
	Expect(err).NotTo(HaveOccurred())
	transport, err := rest.TransportFor(cluster.Config())
	Expect(err).NotTo(HaveOccurred())
	forward := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(upstream)
		r.Out.Header.Del("Authorization")
	}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	DeferCleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return &clientcmdapi.Cluster{Server: server.URL, CertificateAuthorityData: authority}
}

// startIssuer starts an OpenID provider that gives a token for the refresh token "first", once.
func startIssuer(token string) *httptest.Server {
	var used atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/.well-known/openid-configuration":
			fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
		case r.FormValue("refresh_token") == "first" && !used.Swap(true):
			fmt.Fprintf(w, `{"access_token": "unused", "refresh_token": "second", "id_token": %q}`, token)
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	DeferCleanup(server.Close)
	return server
}

var _ = Describe("A kubeconfig", sandboxOnly, func() {
	var s *scenario
	var token string
	BeforeEach(func() {
		s = newScenario()
		token = idToken(time.Now().Add(time.Hour))
	})

	kubeconfigWith := func(user *clientcmdapi.AuthInfo) string {
		GinkgoHelper()
		path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
		Expect(clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"gate": startTokenGate(token)},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"me": user},
			Contexts:       map[string]*clientcmdapi.Context{"gate": {Cluster: "gate", AuthInfo: "me", Namespace: s.namespace}},
			CurrentContext: "gate",
		}, path)).To(Succeed())
		return path
	}
	expiredLogin := func(issuer string) *clientcmdapi.AuthInfo {
		return &clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url": issuer, "client-id": "segue", "refresh-token": "first", "id-token": idToken(time.Now().Add(-time.Hour)),
		}}}
	}
	expectToWork := func(kubeconfig string) {
		GinkgoHelper()
		s.compose(stages(stage("only", configMap("app", "text: {{ facade.spec.text | quote }}"))))
		s.readyFacade("web", "text: one")
		Expect(s.cli("status $PLURAL/web --kubeconfig " + kubeconfig).exits(0)).To(ContainSubstring("Ready"))
		Expect(s.cli("rollout history $PLURAL --kubeconfig " + kubeconfig).exits(0)).To(ContainSubstring(s.currentRevision()))
		diff := cliCommand(binary, "diff", "-f", "-", "--kubeconfig", kubeconfig)
		diff.Stdin = strings.NewReader(s.expand(diffFacade("web", "{text: two}")))
		Expect(launchCLI(diff).exits(1)).To(ContainSubstring("+  text: two"))

		controller.stop()
		own := newController(kubeconfig)
		DeferCleanup(own.stop)
		own.start()
		s.readyFacade("web", "text: two")
	}

	It("with the oidc provider works in the commands and the controller, and keeps the refreshed tokens", func() {
		kubeconfig := kubeconfigWith(expiredLogin(startIssuer(token).URL))
		expectToWork(kubeconfig)
		stored, err := clientcmd.LoadFromFile(kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		Expect(stored.AuthInfos["me"].AuthProvider.Config).To(SatisfyAll(HaveKeyWithValue("id-token", token), HaveKeyWithValue("refresh-token", "second")))
	})

	It("with an exec plugin works in the commands and the controller", func() {
		const version = "client.authentication.k8s.io/v1"
		credential := filepath.Join(GinkgoT().TempDir(), "credential.json")
		text := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}`, version, token)
		Expect(os.WriteFile(credential, text, 0o600)).To(Succeed())
		expectToWork(kubeconfigWith(&clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: version, Command: "cat", Args: []string{credential}, InteractiveMode: clientcmdapi.IfAvailableExecInteractiveMode,
		}}))
	})

	It("whose oidc issuer is down gets an error that names the issuer, not the cluster", func() {
		issuer := startIssuer(token)
		kubeconfig := kubeconfigWith(expiredLogin(issuer.URL))
		issuer.Close()
		Expect(s.cli("status --kubeconfig " + kubeconfig).exits(1)).To(SatisfyAll(ContainSubstring(issuer.URL), Not(ContainSubstring("cannot reach the cluster"))))
	})

	It("with a provider that kubectl has removed gets kubectl's advice", func() {
		kubeconfig := kubeconfigWith(&clientcmdapi.AuthInfo{AuthProvider: &clientcmdapi.AuthProviderConfig{Name: "gcp"}})
		Expect(s.cli("status --kubeconfig " + kubeconfig).exits(1)).To(ContainSubstring("gke-gcloud-auth-plugin"))
	})
})
