// Package webhooktest is an admission webhook on loopback that does not answer.
package webhooktest

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// Label marks the ConfigMaps whose writes a webhook holds. Its value is the webhook's name.
const Label = "example.com/webhook"

// Counts is what a webhook has seen of the requests that were not dry runs.
type Counts struct {
	// Held is the requests that wait now, and TimedOut those that the API server gave up.
	Held, TimedOut int
	// Objects is how many different ConfigMaps were asked about.
	Objects int
}

// Webhook holds each request until the API server gives up, or Release is called.
type Webhook struct {
	// Release admits the requests that are held, and all later ones.
	Release func()

	name     string
	client   kubernetes.Interface
	server   *httptest.Server
	released chan struct{}

	mu      sync.Mutex
	counts  Counts
	objects map[string]bool
	// called says that the API server has sent a dry run.
	called bool
}

// Start registers a webhook, and returns once the API server calls it.
func Start(ctx context.Context, client kubernetes.Interface, name string, timeout time.Duration) (*Webhook, error) {
	w := &Webhook{name: name, client: client, released: make(chan struct{}), objects: map[string]bool{}}
	w.Release = sync.OnceFunc(func() { close(w.released) })
	w.server = httptest.NewUnstartedServer(http.HandlerFunc(w.review))
	w.server.EnableHTTP2 = true
	w.server.StartTLS()

	_, err := client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, w.configuration(timeout), metav1.CreateOptions{})
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, w.isCalled)
	}
	if err != nil {
		w.server.Close()
		return nil, fmt.Errorf("registering the webhook %s: %w", name, err)
	}
	return w, nil
}

// Stop releases the requests, and removes the webhook.
func (w *Webhook) Stop(ctx context.Context) error {
	w.Release()
	defer w.server.Close()
	return w.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Delete(ctx, w.name, metav1.DeleteOptions{})
}

// Counts returns what the webhook has seen so far.
func (w *Webhook) Counts() Counts {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts
}

func (w *Webhook) configuration(timeout time.Duration) *registrationv1.ValidatingWebhookConfiguration {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.server.Certificate().Raw})
	return &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.name},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:           "hanging.example.com",
			ClientConfig:   registrationv1.WebhookClientConfig{URL: &w.server.URL, CABundle: authority},
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{Label: w.name}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.OperationAll},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
			}},
			TimeoutSeconds:          new(int32(timeout.Seconds())),
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

// isCalled makes a dry run, and says whether one has reached the webhook.
func (w *Webhook) isCalled(ctx context.Context) (bool, error) {
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: w.name, Labels: map[string]string{Label: w.name}}}
	_, err := w.client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.called && err == nil, nil
}

func (w *Webhook) review(reply http.ResponseWriter, request *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(request.Body).Decode(&review); err != nil {
		http.Error(reply, err.Error(), http.StatusBadRequest)
		return
	}
	w.hold(request.Context(), review.Request)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	review.Request = nil
	reply.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(reply).Encode(review) // the API server may have hung up
}

func (w *Webhook) hold(ctx context.Context, request *admissionv1.AdmissionRequest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if *request.DryRun {
		w.called = true
		return
	}
	w.objects[request.Namespace+"/"+request.Name] = true
	w.counts.Objects = len(w.objects)
	w.counts.Held++
	w.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-w.released:
	}
	w.mu.Lock()
	w.counts.Held--
	if ctx.Err() != nil {
		w.counts.TimedOut++
	}
}
