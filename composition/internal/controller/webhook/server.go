// Package webhook serves the conversion webhook of the facade kinds that have several versions.
//
// Its invariants:
//   - It needs no lease, no cache and no facade. So every replica answers, also one that is starting
//     and whose own caches wait for a conversion.
//   - It makes no request until a kind needs it.
//   - A certificate authority is in every CRD long before it signs.
package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
)

// requestTimeout is how long the API server waits for a conversion.
const requestTimeout = 30 * time.Second

// Server is the webhook of one process.
type Server struct {
	listener net.Listener
	// isLocal says that it listens on loopback, where only an API server on this machine finds it.
	isLocal      bool
	certificates *certificates
	converters   *converters
}

// Listen opens the port. The client must not read from a cache.
func Listen(ctx context.Context, address string, direct client.Client) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listening for the conversion webhook: %w", err)
	}
	s := &Server{listener: listener, converters: &converters{client: direct}}
	s.certificates = &certificates{client: direct, now: time.Now, host: crdschema.WebhookService + "." + v1alpha1.SystemNamespace + ".svc"}
	if ip := listener.Addr().(*net.TCPAddr).IP; ip.IsLoopback() {
		s.isLocal, s.certificates.host = true, ip.String()
	}
	return s, nil
}

// Start serves until ctx ends, and then lets the requests that are under way finish.
func (s *Server) Start(ctx context.Context) error {
	server := &http.Server{
		Handler: s.converters.handler(), ReadTimeout: requestTimeout, IdleTimeout: 2 * time.Minute, ErrorLog: errorLog(ctx),
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS12,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				return s.certificates.serving(hello.Context())
			},
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(s.listener, "", "") }()
	select {
	case err := <-failed:
		return fmt.Errorf("serving the conversion webhook: %w", err)
	case <-ctx.Done():
		ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = server.Shutdown(ending) // the API server asks another replica
		return nil
	}
}

func errorLog(ctx context.Context) *stdlog.Logger {
	return slog.NewLogLogger(logr.ToSlogHandler(log.FromContext(ctx).WithName("webhook")), slog.LevelInfo)
}

// ErrOff says that a kind needs the webhook, and that this process does not serve it.
var ErrOff = errors.New("schema.previousVersions needs the conversion webhook, which is off: give the controller --webhook-bind-address, as the chart and segue install do")

// Connect points a CRD that Segue converts at the webhook. The Server may be nil.
func (s *Server) Connect(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) error {
	if !crdschema.IsConverted(crd) {
		return nil
	} else if s == nil {
		return ErrOff
	}
	bundle, err := s.certificates.bundle(ctx)
	if err != nil {
		return err
	}
	config := &apiextensionsv1.WebhookClientConfig{CABundle: bundle}
	if s.isLocal {
		config.URL = new("https://" + s.listener.Addr().String() + crdschema.WebhookPath(crd))
	} else {
		config.Service = crdschema.WebhookReference(crd)
	}
	crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook:  &apiextensionsv1.WebhookConversion{ConversionReviewVersions: []string{"v1"}, ClientConfig: config},
	}
	return nil
}
