package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/expanders"
)

// reader reads for one evaluation. The pass learns through it of Secrets and of
// failed requests, whatever the expander makes of them.
type reader struct {
	pass    *pass
	secrets []map[string]any
	err     error
}

// Read implements expanders.Reader.
func (r *reader) Read(ctx context.Context, query expanders.Query) ([]map[string]any, error) {
	objects, err := r.read(ctx, query)
	if err != nil {
		r.err = fmt.Errorf("reading %s %s: %w", query.Kind, cmp.Or(query.Name, "by the selector "+strconv.Quote(query.Selector)), err)
		return nil, err
	}
	contents := make([]map[string]any, len(objects))
	for i, object := range objects {
		if contents[i] = object.Object; redact.IsSecret(object.Object) {
			r.secrets = append(r.secrets, object.Object)
			r.pass.secrets.Learn(object.Object)
		}
	}
	return contents, nil
}

func (r *reader) read(ctx context.Context, query expanders.Query) ([]*kube.Object, error) {
	cluster := r.pass.cluster
	kind, err := cluster.Kind(ctx, schema.GroupVersionKind{Group: query.Group, Version: query.Version, Kind: query.Kind})
	unknown, isUnknown := errors.AsType[*kube.UnknownKindError](err)
	switch {
	case isUnknown && len(unknown.Served) == 0 && unknown.Defined:
		return nil, kube.Stale(errors.New("its CRD serves no version, so its objects cannot be read"))
	case isUnknown && len(unknown.Served) == 0:
		return nil, nil
	case err != nil:
		return nil, err
	case kind.Namespaced && query.Namespace == "":
		return nil, errors.New("the facade has no namespace: name one in the getter's resourceRef")
	case query.Name == "":
		selector, err := labels.Parse(query.Selector)
		if err != nil {
			return nil, err
		}
		return cluster.Select(ctx, kind, query.Namespace, selector)
	}
	object, err := cluster.Fetch(ctx, kind, query.Namespace, query.Name)
	if object == nil {
		return nil, err
	}
	return []*kube.Object{object}, nil
}

// Version implements expanders.Cluster.
func (r *reader) Version(ctx context.Context) (string, error) {
	version, err := r.pass.cluster.Version(ctx)
	r.err = cmp.Or(r.err, err)
	return version, err
}

// APIs implements expanders.Cluster.
func (r *reader) APIs(ctx context.Context) ([]string, error) {
	apis, err := r.pass.cluster.APIs(ctx)
	r.err = cmp.Or(r.err, err)
	return apis, err
}

// servedAtAll says whether an unknown kind is served at some other version.
func servedAtAll(err error) bool {
	unknown, ok := errors.AsType[*kube.UnknownKindError](err)
	return ok && len(unknown.Served) > 0
}
