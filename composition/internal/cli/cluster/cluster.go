// Package cluster is how a command reaches a cluster: its clients, the kinds that
// users name, and errors that say what to do. It reads with the user's own rights,
// and caches nothing.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// discoveryTimeout bounds the requests that take no context, and so outlast a Ctrl-C.
const discoveryTimeout = 20 * time.Second

// Cluster is a connection. Its Client knows Segue's types, and takes any other
// object as unstructured.
type Cluster struct {
	Config *rest.Config
	Client client.WithWatch
	Kube   *kube.Client
	// Namespace is the one that the user chose, or empty for all.
	Namespace string

	discovery *discovery.DiscoveryClient
	metadata  metadata.Interface
	// follower is nil outside Until.
	follower *follower
}

// New prepares the clients. It makes no request.
func New(config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the server's own fairness is the limit
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, Namespace: namespace}
	impatient := *httpClient
	impatient.Timeout = discoveryTimeout
	mapper, err := apiutil.NewDynamicRESTMapper(config, &impatient)
	if err != nil {
		return nil, err
	}
	if c.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme, HTTPClient: httpClient, Mapper: mapper}); err != nil {
		return nil, err
	}
	if c.Kube, err = kube.NewClient(config, httpClient); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &impatient)
	return c, err
}

// Compositions lists the Compositions.
func (c *Cluster) Compositions(ctx context.Context) ([]v1alpha1.Composition, error) {
	var list v1alpha1.CompositionList
	if err := c.Client.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing the Compositions: %w", err)
	}
	return list.Items, nil
}

// Explain rewords the errors that any request may meet. Others stay as they are.
func (c *Cluster) Explain(err error) error {
	_, isRequest := errors.AsType[*url.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	noKind, isNoKind := errors.AsType[*meta.NoKindMatchError](err)
	switch {
	case isRequest && isNetwork:
		return fmt.Errorf("cannot reach the cluster at %s (%w): check that it runs, and check --kubeconfig and --context", c.Config.Host, network.Err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials: log in again, or check --context", c.Config.Host)
	case isNoKind && noKind.GroupKind.Group == v1alpha1.GroupVersion.Group:
		return fmt.Errorf("the cluster at %s has no kind %s: install Segue there, or check --context", c.Config.Host, noKind.GroupKind.Kind)
	}
	return err
}
