package sandbox_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/composition/sandbox/internal/binaries"
	"github.com/segue-project/segue/internal/testutil/testcert"
)

const (
	noPods = "Pods do not run in the sandbox"
	denial = "the test's webhook says no"
)

// webhookServer is an admission webhook on loopback that denies every request.
type webhookServer struct {
	port        int32
	certificate []byte
	connections atomic.Int32
}

func startWebhookServer(t *testing.T) *webhookServer {
	t.Helper()
	identity := testcert.New(time.Hour)
	webhook := &webhookServer{certificate: identity.Certificate}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: denial}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			webhook.connections.Add(1)
		}
	}
	server.TLS = identity.Server()
	server.StartTLS()
	t.Cleanup(server.Close)
	webhook.port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	return webhook
}

// registerWebhook registers a webhook for the ConfigMaps with a label, and returns
// a function that tries to create one.
func registerWebhook(t *testing.T, client *kubernetes.Clientset, label string, config registrationv1.WebhookClientConfig) func() error {
	t.Helper()
	labels := map[string]string{"webhook": label}
	create(t, client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: label},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:           label + ".example.com",
			ClientConfig:   config,
			ObjectSelector: &metav1.LabelSelector{MatchLabels: labels},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
	return func() error {
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: label, Labels: labels}}
		_, err := client.CoreV1().ConfigMaps("default").Create(t.Context(), configMap, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	}
}

// Every address in this test leads to a server of its own, so a broken sandbox
// reaches no other host. That is why the Service is an ExternalName: the API server
// connects to a ClusterIP through the same dialer.
//
// The test has its own sandbox, because an unavailable APIService disturbs discovery.
func TestEgress(t *testing.T) {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	reachable := startWebhookServer(t)
	unreachable := startWebhookServer(t)

	// A first download needs the user's own proxy settings.
	g.Expect(binaries.Find(t.Context(), os.Stderr)).Error().NotTo(HaveOccurred())
	// An HTTP proxy on loopback would carry a request on to any host.
	t.Setenv("HTTPS_PROXY", fmt.Sprintf("http://127.0.0.1:%d", unreachable.port))
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	if runtime.GOOS != "windows" {
		tooLongForSockets := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
		g.Expect(os.Mkdir(tooLongForSockets, 0o700)).To(Succeed())
		t.Setenv("TMPDIR", tooLongForSockets)
	}
	s, err := sandbox.Start(t.Context(), sandbox.Options{Progress: os.Stderr})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(s.Stop()).To(Succeed()) })
	client := kubernetes.NewForConfigOrDie(s.Config())

	byURL := func(host string, server *webhookServer) registrationv1.WebhookClientConfig {
		return registrationv1.WebhookClientConfig{URL: new(fmt.Sprintf("https://%s:%d", host, server.port)), CABundle: server.certificate}
	}
	g.Eventually(registerWebhook(t, client, "loopback", byURL("127.0.0.1", reachable))).
		Should(MatchError(ContainSubstring(denial)), "a webhook with a loopback URL")
	// 0.0.0.0 is no loopback address, but a connection to it stays on this machine.
	g.Eventually(registerWebhook(t, client, "elsewhere", byURL("0.0.0.0", unreachable))).
		Should(MatchError(ContainSubstring("the sandbox connects only to loopback")), "a webhook with another URL")

	create(t, client.CoreV1().Services("default").Create, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "backend"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "127.0.0.1"},
	})
	byService := registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: "default", Name: "backend", Port: &unreachable.port}}
	g.Eventually(registerWebhook(t, client, "service", byService)).Should(MatchError(ContainSubstring(noPods)), "a webhook by Service")

	create(t, client.CoreV1().Nodes().Create, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "local"},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: unreachable.port}},
		},
	})
	create(t, client.CoreV1().Pods("default").Create, &corev1.Pod{
		ObjectMeta: app,
		Spec:       corev1.PodSpec{NodeName: "local", Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	})
	g.Expect(client.CoreV1().Pods("default").GetLogs(app.Name, &corev1.PodLogOptions{}).Do(t.Context()).Error()).
		To(MatchError(ContainSubstring(noPods)), "a request to a kubelet")

	const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices"
	apiService := fmt.Appendf(nil, `{"metadata": {"name": "v1.example.com"}, "spec": {
		"group": "example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1, "insecureSkipTLSVerify": true,
		"service": {"namespace": "default", "name": "backend", "port": %d}}}`, unreachable.port)
	g.Expect(client.RESTClient().Post().AbsPath(apiServices).Body(apiService).Do(t.Context()).Error()).To(Succeed())
	g.Eventually(client.RESTClient().Get().AbsPath(apiServices, "v1.example.com").DoRaw).WithArguments(t.Context()).
		Should(ContainSubstring(noPods), "the condition of an APIService")

	g.Expect(unreachable.connections.Load()).To(BeZero())
}
