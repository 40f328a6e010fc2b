package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/expanders"
)

// Cluster is what a render reads.
type Cluster interface {
	expanders.Cluster

	// Kind finds a kind, or returns a *kube.UnknownKindError.
	Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error)
	// Fetch returns any object, or nil.
	Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	// Select returns the objects that match, sorted by name.
	Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error)
	// CRDOf returns the CRD of a kind, with its schemas, or nil. The caller must not change it.
	CRDOf(ctx context.Context, kind kube.Kind) (*apiextensionsv1.CustomResourceDefinition, error)
	// IsFacade says whether the objects of a kind are facades.
	IsFacade(kind kube.Kind) bool
}

// Read is one query that a stage made, and what it found.
type Read struct {
	Query expanders.Query
	// Kind is the zero Kind if the cluster does not serve it.
	Kind  kube.Kind
	Found []kube.Ref
}

// reader reads for one evaluation. It records the reads, the Secrets among them and any
// failed request, whatever the expander makes of those.
type reader struct {
	cluster Cluster
	known   *redact.Secrets
	// looksUp says that the reads are a chart's.
	looksUp bool

	reads   []Read
	objects []*kube.Object
	secrets []map[string]any
	err     error
}

func (r *reader) readsSoFar() []Read { return r.reads }

// Read implements expanders.Reader.
func (r *reader) Read(ctx context.Context, query expanders.Query) ([]map[string]any, error) {
	kind, objects, err := r.read(ctx, query)
	if err != nil {
		err = orCause(ctx, err)
		r.err = fmt.Errorf("reading %s %s: %w", query.Kind, cmp.Or(query.Name, "by the selector "+strconv.Quote(query.Selector)), err)
		return nil, err
	}
	read := Read{Query: query, Kind: kind}
	contents := make([]map[string]any, len(objects))
	for i, object := range objects {
		contents[i] = object.Object
		read.Found = append(read.Found, object.Ref())
		if redact.IsSecret(object.Object) {
			r.secrets = append(r.secrets, object.Object)
			r.known.Learn(object.Object)
		}
	}
	r.reads = append(r.reads, read)
	r.objects = append(r.objects, objects...)
	return contents, nil
}

func (r *reader) read(ctx context.Context, query expanders.Query) (kube.Kind, []*kube.Object, error) {
	kind, err := r.cluster.Kind(ctx, schema.GroupVersionKind{Group: query.Group, Version: query.Version, Kind: query.Kind})
	unknown, isUnknown := errors.AsType[*kube.UnknownKindError](err)
	switch {
	case isUnknown && len(unknown.Served) == 0 && unknown.Defined:
		// A CRD is in this state for a moment after its creation.
		return kind, nil, kube.Stale(errors.New("its CRD serves no version, so its objects cannot be read"))
	case isUnknown && len(unknown.Served) == 0:
		return kind, nil, nil
	case err != nil:
		return kind, nil, err
	case kind.Namespaced && query.Namespace == "" && r.looksUp:
		return kind, nil, errors.New("lookup reads only the release's namespace and cluster-scoped kinds: turn that part of the chart off, or read the object in a getter stage")
	case kind.Namespaced && query.Namespace == "":
		return kind, nil, errors.New("the facade has no namespace: name one in the getter's resourceRef")
	case query.Name == "":
		selector, err := labels.Parse(query.Selector)
		if err != nil {
			return kind, nil, err
		}
		objects, err := r.cluster.Select(ctx, kind, query.Namespace, selector)
		return kind, objects, err
	}
	object, err := r.cluster.Fetch(ctx, kind, query.Namespace, query.Name)
	if object == nil {
		return kind, nil, err
	}
	return kind, []*kube.Object{object}, nil
}

// Version implements expanders.Cluster.
func (r *reader) Version(ctx context.Context) (string, error) {
	version, err := r.cluster.Version(ctx)
	err = orCause(ctx, err)
	r.err = cmp.Or(r.err, err)
	return version, err
}

// APIs implements expanders.Cluster.
func (r *reader) APIs(ctx context.Context) ([]string, error) {
	apis, err := r.cluster.APIs(ctx)
	err = orCause(ctx, err)
	r.err = cmp.Or(r.err, err)
	return apis, err
}

// orCause replaces the error of a read that the render's end has cut short by the cause of that end.
func orCause(ctx context.Context, err error) error {
	if err != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}
