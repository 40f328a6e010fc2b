package controller

import (
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/controller/sharding"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// connection carries every request of a process but those for its lease.
type connection struct {
	config     *rest.Config
	httpClient *http.Client
	leases     *sharding.Leases
	continuity *tracker.Continuity
}

func newConnection(config *rest.Config, leases *sharding.Leases) (connection, error) {
	continuity := tracker.NewContinuity()
	config = rest.CopyConfig(config)
	// The first wrapper is nearest to the network, so the lease is checked after any wait.
	config.Wrap(leases.Fence)
	config.Wrap(continuity.Hold)
	httpClient, err := rest.HTTPClientFor(config)
	return connection{config: config, httpClient: httpClient, leases: leases, continuity: continuity}, err
}
