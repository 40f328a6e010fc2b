package diff

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/kube"
)

// fewNamespaces is how many are listed one by one. For more, the whole cluster is.
const fewNamespaces = 3

// snapshot is the cluster as it was first read. It makes no read twice, and is safe
// for concurrent use.
type snapshot struct {
	client kube.Interface
	// discovery asks what the cluster serves.
	discovery *kube.Client
	// wide says to list in all namespaces at once, where that is allowed.
	wide    bool
	answers sync.Map
}

func newSnapshot(config *rest.Config) (*snapshot, error) {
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
	return &snapshot{client: client.DryRun(), discovery: client}, nil
}

var errWrite = errors.New("segue diff makes no request that writes")

// readOnly stands behind the dry-run client, in case the code that the controller
// shares gains a write. It refuses every delete: the server takes a delete's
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

// once asks only the first time for a key.
func once[T any](s *snapshot, key any, ask func() (T, error)) (T, error) {
	answer, _ := s.answers.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (T, error))()
}

type (
	groupKey string
	readKey  struct {
		verb, user      string
		kind            schema.GroupVersionKind
		namespace, what string
	}
)

func (s *snapshot) discover(ctx context.Context, group string) ([]kube.Kind, error) {
	return once(s, groupKey(group), func() ([]kube.Kind, error) { return s.discovery.Discover(ctx, group) })
}

// kind finds a kind that the cluster serves now.
func (s *snapshot) kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	kinds, err := s.discover(ctx, gvk.Group)
	if err != nil {
		return kube.Kind{}, err
	}
	return pick(kinds, gvk)
}

// pick takes the first version if none is asked for.
func pick(kinds []kube.Kind, gvk schema.GroupVersionKind) (kube.Kind, error) {
	unknown := &kube.UnknownKindError{Kind: gvk}
	for _, kind := range kinds {
		if kind.Kind != gvk.Kind {
			continue
		}
		if gvk.Version == "" || gvk.Version == kind.Version {
			return kind, nil
		}
		unknown.Served = append(unknown.Served, kind.Version)
	}
	return kube.Kind{}, unknown
}

// stored returns the kind in which the cluster has its objects now, if it has any.
func (s *snapshot) stored(ctx context.Context, kind kube.Kind) (kube.Kind, bool, error) {
	served, err := s.kind(ctx, kind.GroupVersionKind)
	if kube.IsUnknownKind(err) {
		if served, err = s.kind(ctx, kind.GroupKind().WithVersion("")); kube.IsUnknownKind(err) {
			return kind, false, nil
		}
	}
	return served, err == nil, err
}

func (s *snapshot) get(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	kind, exists, err := s.stored(ctx, kind)
	if !exists {
		return nil, err
	}
	return once(s, readKey{"get", client.User(), kind.GroupVersionKind, kind.Ref(namespace, name).Namespace, name}, func() (*kube.Object, error) {
		return client.Get(ctx, kind, namespace, name)
	})
}

func (s *snapshot) list(ctx context.Context, client kube.Interface, kind kube.Kind, namespace, selector string) (map[kube.Ref]*kube.Object, error) {
	kind, exists, err := s.stored(ctx, kind)
	if !exists {
		return nil, err
	}
	namespace = kind.Ref(namespace, "").Namespace
	return once(s, readKey{"list", client.User(), kind.GroupVersionKind, namespace, selector}, func() (map[kube.Ref]*kube.Object, error) {
		objects, err := client.ListWhole(ctx, kind, namespace, selector)
		byRef := make(map[kube.Ref]*kube.Object, len(objects))
		for _, object := range objects {
			byRef[object.Ref()] = object
		}
		return byRef, err
	})
}

// listed finds one of many objects that will be asked for, in the widest list that
// is worth having and that the user may read.
func (s *snapshot) listed(ctx context.Context, kind kube.Kind, namespace, name, selector string) (*kube.Object, error) {
	scopes := []string{namespace}
	if s.wide {
		scopes = []string{"", namespace}
	}
	for _, scope := range scopes {
		if objects, err := s.list(ctx, s.client, kind, scope, selector); !apierrors.IsForbidden(err) {
			return objects[kind.Ref(namespace, name)], err
		}
	}
	return s.get(ctx, s.client, kind, namespace, name)
}

// Version implements expanders.Cluster.
func (s *snapshot) Version(ctx context.Context) (string, error) {
	return once(s, "version", func() (string, error) { return s.discovery.Version(ctx) })
}

// APIs implements expanders.Cluster.
func (s *snapshot) APIs(ctx context.Context) ([]string, error) {
	return once(s, "apis", func() (apis []string, _ error) {
		groups, err := s.discovery.Groups(ctx)
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			kinds, err := s.discover(ctx, group.Name)
			if err != nil && !apierrors.IsServiceUnavailable(err) { // the versions of one that is down still count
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

func crdName(kind kube.Kind) string { return kind.Resource + "." + kind.Group }

func decode[T any](object *kube.Object) (*T, error) {
	typed := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, fmt.Errorf("reading %s: %w", object.Ref(), err)
	}
	return typed, nil
}
