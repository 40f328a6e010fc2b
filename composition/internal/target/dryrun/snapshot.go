package dryrun

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Snapshot is a cluster as it was first read. Its methods are safe for concurrent use. The
// caller must not change what they return.
type Snapshot struct {
	// AllNamespaces has GetListed list in all namespaces at once, where that is allowed.
	AllNamespaces bool

	client    kube.Interface
	discovery *kube.Client
	answers   sync.Map
}

// NewSnapshot returns a Snapshot that has read nothing yet.
func NewSnapshot(config *rest.Config) (*Snapshot, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Snapshot{client: client.DryRun(), discovery: client}, nil
}

var errWrite = errors.New("segue diff makes no request that writes")

// readOnly is a second guard behind the dry-run client, in case the code that the
// controller shares gains a write. It refuses every delete: the server takes a delete's
// options from its body, and ignores a dryRun in the address.
type readOnly struct{ next http.RoundTripper }

func (r readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	dry := request.URL.Query().Get("dryRun") == metav1.DryRunAll && request.Method != http.MethodDelete
	if request.Method == http.MethodGet || dry {
		return r.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // it is in memory
	}
	return nil, errWrite
}

// Client returns a client whose writes are dry runs, and whose reads go to the server.
func (s *Snapshot) Client() kube.Interface { return s.client }

// Once keeps an answer with a snapshot, and calls ask only the first time for a key. As with
// a context's values, a key should have a type that only the caller uses.
func Once[T any](s *Snapshot, key any, ask func() (T, error)) (T, error) {
	return once(&s.answers, key, ask)
}

func once[T any](answers *sync.Map, key any, ask func() (T, error)) (T, error) {
	answer, _ := answers.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}

type (
	versionKey struct{}
	apisKey    struct{}
	groupKey   string
	getKey     struct {
		user            string
		kind            schema.GroupVersionKind
		namespace, name string
	}
	listKey struct {
		user                string
		kind                schema.GroupVersionKind
		namespace, selector string
	}
)

func (s *Snapshot) discover(ctx context.Context, group string) ([]kube.Kind, error) {
	return Once(s, groupKey(group), func() ([]kube.Kind, error) { return s.discovery.Discover(ctx, group) })
}

// Kind finds a kind that the cluster serves now.
func (s *Snapshot) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	served, err := s.discover(ctx, gvk.Group)
	if err != nil {
		return kube.Kind{}, err
	}
	return kube.FindServed(served, gvk)
}

// KindWith finds a kind as the cluster would serve it once some CRDs are applied.
func (s *Snapshot) KindWith(ctx context.Context, crds CRDs, gvk schema.GroupVersionKind) (kube.Kind, error) {
	if crd, ok := crds[gvk.GroupKind()]; ok {
		return kube.FindServed(crdschema.KindsOf(crd.Definition), gvk)
	}
	return s.Kind(ctx, gvk)
}

// StoredKind returns a version in which the cluster serves a kind now, if possible the same
// one. It reports false if the cluster does not have the kind yet.
func (s *Snapshot) StoredKind(ctx context.Context, kind kube.Kind) (kube.Kind, bool, error) {
	served, err := s.Kind(ctx, kind.GroupVersionKind)
	if kube.IsUnknownKind(err) {
		served, err = s.Kind(ctx, kind.GroupKind().WithVersion(""))
	}
	if kube.IsUnknownKind(err) {
		return kind, false, nil
	}
	return served, err == nil, err
}

// Get returns an object, or nil.
func (s *Snapshot) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return s.get(ctx, s.client, kind, namespace, name)
}

func (s *Snapshot) get(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	kind, exists, err := s.StoredKind(ctx, kind)
	if !exists {
		return nil, err
	}
	key := getKey{client.User(), kind.GroupVersionKind, kind.Ref(namespace, name).Namespace, name}
	return Once(s, key, func() (*kube.Object, error) { return client.Get(ctx, kind, namespace, name) })
}

// List returns the objects of a kind in one namespace, or with "" in all.
func (s *Snapshot) List(ctx context.Context, kind kube.Kind, namespace string) (map[kube.Ref]*kube.Object, error) {
	return s.list(ctx, s.client, kind, namespace, "")
}

func (s *Snapshot) list(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, selector string) (map[kube.Ref]*kube.Object, error) {
	kind, exists, err := s.StoredKind(ctx, kind)
	if !exists {
		return nil, err
	}
	namespace = kind.Ref(namespace, "").Namespace
	return Once(s, listKey{client.User(), kind.GroupVersionKind, namespace, selector}, func() (map[kube.Ref]*kube.Object, error) {
		objects, err := client.ListObjects(ctx, kind, namespace, selector)
		byRef := make(map[kube.Ref]*kube.Object, len(objects))
		for _, object := range objects {
			byRef[object.Ref()] = object
		}
		return byRef, err
	})
}

// GetListed is Get for one of many objects that will be asked for. It finds the object in a
// list with a label selector, unless the user may not list the kind.
func (s *Snapshot) GetListed(ctx context.Context, kind kube.Kind, namespace, name, selector string) (*kube.Object, error) {
	scopes := []string{namespace}
	if s.AllNamespaces {
		scopes = []string{"", namespace}
	}
	for _, scope := range scopes {
		objects, err := s.list(ctx, s.client, kind, scope, selector)
		if !apierrors.IsForbidden(err) {
			return objects[kind.Ref(namespace, name)], err
		}
	}
	return s.Get(ctx, kind, namespace, name)
}

func (s *Snapshot) version(ctx context.Context) (string, error) {
	return Once(s, versionKey{}, func() (string, error) { return s.discovery.Version(ctx) })
}

func (s *Snapshot) apis(ctx context.Context) ([]string, error) {
	return Once(s, apisKey{}, func() ([]string, error) {
		groups, err := s.discovery.Groups(ctx)
		if err != nil {
			return nil, err
		}
		var apis []string
		for _, group := range groups {
			// The versions of a group whose server is down still count.
			kinds, err := s.discover(ctx, group.Name)
			if err != nil && !apierrors.IsServiceUnavailable(err) {
				return nil, err
			}
			for _, version := range group.Versions {
				apis = append(apis, version.GroupVersion)
			}
			for _, kind := range kinds {
				apis = append(apis, kind.GroupVersion().String()+"/"+kind.Kind)
			}
		}
		slices.Sort(apis)
		return slices.Compact(apis), nil
	})
}
