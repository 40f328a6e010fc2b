package expanders

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"k8s.io/utils/lru"

	"github.com/segue-project/segue/api/expanderpb"
	"github.com/segue-project/segue/internal/limits"
)

const (
	// keptPrograms is how many compiled configurations a server keeps.
	keptPrograms = 256
	// stopGrace is how long a stopping server waits for calls in progress. Segue waits no
	// longer for a call.
	stopGrace = limits.RenderTime
)

// Serve offers an Expander to Segue over gRPC, with the standard health service
// beside it. When ctx ends, it gives the calls in progress five seconds, closes
// the listener and returns nil. Pass grpc.Creds among the options for TLS.
//
// A configuration is compiled on first use and then kept. A panic fails only its
// call. The protocol carries no Schema, Library, Config.Variables, Pin, Reader,
// Cluster, TakenOver or Description, and Config.Resource is empty when a
// Composition is validated.
func Serve(ctx context.Context, listener net.Listener, expander Expander, options ...grpc.ServerOption) error {
	// A request holds the objects of earlier stages twice, as values and as stages.
	defaults := []grpc.ServerOption{grpc.MaxRecvMsgSize(2 * limits.RenderBytes)}
	server := grpc.NewServer(append(defaults, options...)...)
	expanderpb.RegisterExpanderServer(server, &service{expander: expander, programs: lru.New(keptPrograms)})
	probes := health.NewServer()
	probes.SetServingStatus(expanderpb.Expander_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(server, probes)

	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		server.Stop()
		return err
	case <-ctx.Done():
	}

	probes.Shutdown()
	go server.GracefulStop()
	select {
	case err := <-failed: // the server returns when it has stopped
		if !errors.Is(err, grpc.ErrServerStopped) { // the server had not started yet
			return err
		}
	case <-time.After(stopGrace):
		// Serve does not wait for Stop, which can block behind a handler that ignores its
		// context.
		go server.Stop()
	}
	return nil
}
