// Package cluster is how a command reaches a cluster: its clients, the kinds that users
// name, and errors that say what to do. It reads with the user's own permissions, and
// caches nothing.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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

// discoveryTimeout bounds discovery requests. They take no context, so Ctrl-C does not
// cancel them.
const discoveryTimeout = 20 * time.Second

// Cluster is a connection. Its Client knows Segue's types and those of the groups core and
// apps, and takes any other object as unstructured.
type Cluster struct {
	Config *rest.Config
	Client client.WithWatch
	Kube   *kube.Client
	// Namespace is the one that the user chose, or empty for all.
	Namespace string

	discovery *discovery.DiscoveryClient
	metadata  metadata.Interface
	// watcher is set only on the copy that Until passes to its callback.
	watcher *watcher
	// watchesOptional lets a read go on if the user may not watch what it reads.
	watchesOptional bool
}

// New prepares the clients. It makes no request.
func New(config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // rely on the server's priority and fairness
	config.WarningHandler = rest.NoWarnings{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	types := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme)
	if err := types.AddToScheme(scheme); err != nil {
		return nil, err
	}
	c := &Cluster{Config: config, Namespace: namespace}
	discoveryHTTP := *httpClient
	discoveryHTTP.Timeout = discoveryTimeout
	mapper, err := apiutil.NewDynamicRESTMapper(config, &discoveryHTTP)
	if err != nil {
		return nil, err
	}
	c.Client, err = client.NewWithWatch(config, client.Options{Scheme: scheme, HTTPClient: httpClient, Mapper: mapper})
	if err != nil {
		return nil, err
	}
	c.Kube, err = kube.NewClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c.metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &discoveryHTTP)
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

// Explain adds advice to the errors that any request may return, such as an unreachable
// cluster. It returns other errors unchanged.
func (c *Cluster) Explain(err error) error {
	request, isRequest := errors.AsType[*url.Error](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	noKind, isNoKind := errors.AsType[*meta.NoKindMatchError](err)
	switch {
	case isRequest && isNetwork && errors.As(request.Err, new(*url.Error)):
		// The request has failed within another, which the kubeconfig's auth-provider has made.
		return fmt.Errorf("cannot renew your credentials for the cluster at %s (%w): check that the kubeconfig's identity provider can be reached", c.Config.Host, request.Err)
	case isRequest && isNetwork:
		return fmt.Errorf("cannot reach the cluster at %s (%w): check that it runs, and check --kubeconfig and --context", c.Config.Host, network.Err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s does not accept your credentials: log in again, or check --context", c.Config.Host)
	case isNoKind && noKind.GroupKind.Group == v1alpha1.GroupVersion.Group:
		return fmt.Errorf("the cluster at %s has no kind %s: install Segue there, or check --context", c.Config.Host, noKind.GroupKind.Kind)
	}
	return err
}
