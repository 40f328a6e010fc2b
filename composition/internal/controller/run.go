// Package controller runs Segue against a cluster. It only sets up the manager, and wires the
// reconcilers in the packages below it to their caches and queues.
//
// What a shard runs is chosen once, here. No reconcile starts before the caches of Segue's
// own kinds have synced, and no write begins after the shard's lease has run out.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	stdlog "log"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/sharding"
	"github.com/segue-project/segue/composition/internal/controller/webhook"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Options are the controller's settings. The zero value listens on no port.
type Options struct {
	// LeaderElect lets only one of several processes work at a time.
	LeaderElect bool
	// Shard is the one to serve. Any but the default implies LeaderElect.
	Shard shard.Name
	// The addresses are where to listen. Empty or "0" is nowhere.
	MetricsAddress, ProbeAddress, PprofAddress, WebhookAddress string
	// MetricsSecure serves the metrics over TLS, to those whom the API server allows.
	MetricsSecure bool
}

// Run runs the controller until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	// Helm warns through the standard logger, and quotes values that may be a Secret's.
	stdlog.SetOutput(io.Discard)
	mgr, err := newManager(config, options)
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	leases, err := sharding.NewLeases(mgr.GetConfig())
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	conversions, err := addWebhook(ctx, mgr, options.WebhookAddress)
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	serve := func(ctx context.Context) error {
		return serveShard(ctx, mgr, leases, wiring{shard: options.Shard, webhook: conversions})
	}
	work := func(ctx context.Context) error {
		if !options.LeaderElect && options.Shard == shard.Default {
			return serve(ctx)
		}
		return leases.Lead(ctx, options.Shard, serve)
	}
	if err := mgr.Add(manager.RunnableFunc(work)); err != nil {
		return err
	}
	if err := mgr.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := mgr.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// addWebhook has the manager serve the conversion webhook, whether or not the process leads. It
// returns nil if there is no address.
func addWebhook(ctx context.Context, mgr manager.Manager, address string) (*webhook.Server, error) {
	if address == "" || address == "0" {
		return nil, nil
	}
	direct, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return nil, err
	}
	server, err := webhook.Listen(ctx, address, direct)
	if err != nil {
		return nil, err
	}
	return server, mgr.Add(server)
}

// serveShard runs a process until ctx ends. When the cluster has gone back in time, it puts a new one
// together, so that nothing in memory outlives the history that it came from.
func serveShard(ctx context.Context, mgr manager.Manager, leases *sharding.Leases, settings wiring) error {
	for first := true; ; first = false {
		err := runProcess(ctx, mgr, leases, settings, first)
		if !errors.Is(err, tracker.ErrRewound) {
			return err
		}
		log.FromContext(ctx).Info("Dropping all caches, because etcd may have been restored from a snapshot", "cause", err.Error())
		metrics.CachesReset()
	}
}

// runProcess puts a process together and runs it. Only the first checks for Segue's CRDs: a
// later one waits for an API server that is still starting.
func runProcess(ctx context.Context, mgr manager.Manager, leases *sharding.Leases, parts wiring, first bool) error {
	connection, err := newConnection(mgr.GetConfig(), leases)
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	parts.connection, parts.router = connection, newRouter()
	defer parts.router.shutDown()
	process, err := parts.newProcess(mgr)
	if err != nil {
		return fmt.Errorf("setting up the controller: %w", err)
	}
	if first {
		if err := requireCRDs(ctx, process.tryList); err != nil {
			return err
		}
	}
	return process.run(ctx)
}

// newManager returns what serves the ports. It caches nothing.
func newManager(config *rest.Config, options Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, apiextensionsv1.AddToScheme, corev1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.UserAgent = kube.UserAgent
	config.QPS = -1                  // the server's priority and fairness does the throttling
	config.DisableCompression = true // within a cluster, it costs both sides more than it saves
	config.WarningHandler = rest.NoWarnings{}

	metricsServer := metricsserver.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")}
	if options.MetricsSecure {
		metricsServer.SecureServing = true
		metricsServer.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return manager.New(config, manager.Options{
		Scheme:                 scheme,
		Metrics:                metricsServer,
		PprofBindAddress:       options.PprofAddress,
		HealthProbeBindAddress: options.ProbeAddress,
	})
}
