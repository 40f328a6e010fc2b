// Package proxy stands between a client and an API server, on loopback, and
// spoils the requests and watch events that a test's rules choose.
//
// Its invariants:
//   - It never changes a write or invents a success: each fault is one that a
//     network, an overloaded server or a webhook can cause.
//   - A write that it has sent on is carried through, even if the client dies.
//     So once Close returns, no write of any client can still take effect.
//   - It lends its credentials only to clients that have its token.
package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy is a running proxy.
type Proxy struct {
	rules     Rules
	upstream  *url.URL
	transport http.RoundTripper
	server    *httptest.Server
	token     string

	// sending is held for reading while a write is with the API server.
	sending sync.RWMutex
	// closed is closed by Close.
	closed    chan struct{}
	closeOnce sync.Once
}

// Start starts a proxy that acts on the API server as the user of upstream.
func Start(upstream *rest.Config, rules Rules) (*Proxy, error) {
	upstream = rest.CopyConfig(upstream)
	upstream.DisableCompression = true
	p := &Proxy{rules: rules, token: rand.Text(), closed: make(chan struct{})}
	var err error
	if p.upstream, _, err = rest.DefaultServerUrlFor(upstream); err != nil {
		return nil, fmt.Errorf("starting a proxy: %w", err)
	}
	p.transport, err = rest.TransportFor(upstream)
	if err != nil {
		return nil, fmt.Errorf("starting a proxy: %w", err)
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	// With HTTP/2, as with a real server, one broken request leaves the others alone.
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = log.New(io.Discard, "", 0) // killed clients are expected
	p.server.StartTLS()
	return p, nil
}

// Config returns a client configuration for the proxy.
func (p *Proxy) Config() *rest.Config {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return &rest.Config{Host: p.server.URL, BearerToken: p.token, TLSClientConfig: rest.TLSClientConfig{CAData: authority}, QPS: -1}
}

// WriteKubeconfig writes Config to a file.
func (p *Proxy) WriteKubeconfig(path string) error {
	const name = "proxy"
	config := p.Config()
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: config.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

// Close waits for the writes that are with the API server, and stops the proxy.
// Rules must not call it.
func (p *Proxy) Close() {
	p.sending.Lock()
	p.closeOnce.Do(func() { close(p.closed) })
	p.sending.Unlock()
	// No client may connect again between the two calls below.
	_ = p.server.Listener.Close() // an error says that it is closed already
	p.server.CloseClientConnections()
	p.server.Close()
}

func (p *Proxy) serve(w http.ResponseWriter, in *http.Request) {
	if in.Header.Get("Authorization") != "Bearer "+p.token {
		refuse(w, Fault{Status: http.StatusUnauthorized}, in.Method)
		return
	}
	request := describe(in)
	body, err := io.ReadAll(in.Body)
	if err != nil {
		hangUp()
	}
	request.Body = string(body)
	var fault Fault
	if p.rules.Request != nil {
		fault = p.rules.Request(request)
	}
	if fault.Hold != nil {
		select {
		case <-fault.Hold:
		case <-p.closed:
			hangUp()
		}
	} else if !pause(in.Context(), fault.Delay) {
		hangUp()
	}
	if fault.Drop {
		hangUp()
	}
	if fault.Status != 0 && !fault.LoseReply {
		refuse(w, fault, in.Method)
		return
	}

	var selectors Selectors
	if p.rules.Narrow != nil && (request.Verb == "list" || request.Verb == "watch") {
		selectors = p.rules.Narrow(request)
	}
	reply, err := p.send(in, request, selectors)
	if err != nil {
		hangUp()
	}
	defer func() { _ = reply.Body.Close() }()
	if fault.After != nil {
		fault.After()
	}
	switch {
	case fault.LoseReply && fault.Status != 0:
		refuse(w, fault, in.Method)
		return
	case fault.LoseReply:
		hangUp()
	}
	maps.Copy(w.Header(), reply.Header)
	w.Header().Del("Content-Length") // a fault may change it
	w.WriteHeader(reply.StatusCode)
	switch ok := reply.StatusCode == http.StatusOK; {
	case ok && request.Verb == "watch":
		p.stream(w, in, request, selectors.NamePrefix, reply.Body)
	case ok && selectors.NamePrefix != "":
		err = copyList(w, reply.Body, selectors.NamePrefix)
	default:
		_, err = io.Copy(w, reply.Body)
	}
	if err != nil {
		hangUp()
	}
}

// copyList passes on the items whose names have a prefix.
func copyList(to io.Writer, from io.Reader, prefix string) error {
	text, err := io.ReadAll(from)
	if err != nil {
		return err
	}
	var list unstructured.UnstructuredList
	if err := list.UnmarshalJSON(text); err != nil {
		return err
	}
	list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return !strings.HasPrefix(item.GetName(), prefix) })
	return json.NewEncoder(to).Encode(&list)
}

func (p *Proxy) send(in *http.Request, request Request, selectors Selectors) (*http.Response, error) {
	out := in.Clone(in.Context())
	out.RequestURI, out.Host = "", ""
	out.URL.Scheme, out.URL.Host = p.upstream.Scheme, p.upstream.Host
	out.Body, out.ContentLength = http.NoBody, int64(len(request.Body))
	if request.Body != "" {
		out.Body = io.NopCloser(strings.NewReader(request.Body))
	}
	if p.rules.Redirect != nil {
		namespace := cmp.Or(p.rules.Redirect(request), request.Namespace)
		out.URL.Path = strings.Replace(out.URL.Path, "/namespaces/"+request.Namespace+"/", "/namespaces/"+namespace+"/", 1)
	}
	out.Header.Del("Authorization")
	out.Header.Del("Accept-Encoding")
	if request.Verb == "watch" || selectors.NamePrefix != "" {
		out.Header.Set("Accept", onlyJSON(in.Header.Get("Accept")))
	}
	out.URL.RawQuery = selectors.addTo(out.URL.Query()).Encode()
	if request.Writes() {
		p.sending.RLock()
		defer p.sending.RUnlock()
		select {
		case <-p.closed:
			return nil, http.ErrServerClosed
		default:
		}
		out = out.WithContext(context.WithoutCancel(in.Context()))
	}
	return p.transport.RoundTrip(out)
}

// hangUp ends a request without a reply, or in the middle of one.
func hangUp() { panic(http.ErrAbortHandler) }

// pause says whether the client is still there afterwards.
func pause(ctx context.Context, delay time.Duration) bool {
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

func refuse(w http.ResponseWriter, fault Fault, method string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(fault.Status)
	refusal := apierrors.NewGenericServerResponse(fault.Status, method, schema.GroupResource{}, "", "refused by the proxy", 0, false)
	refusal.ErrStatus.Message = cmp.Or(fault.Message, refusal.ErrStatus.Message)
	_ = json.NewEncoder(w).Encode(statusOf(refusal)) // the client may have gone
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}
