package pipeline

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/expanders"
)

// reader reads for one evaluation. The pass learns through it of Secrets and of
// failed requests, whatever the expander makes of them.
type reader struct {
	pass       *pass
	readSecret bool
	err        error
}

// Read implements expanders.Reader.
func (r *reader) Read(ctx context.Context, query expanders.Query) ([]map[string]any, error) {
	objects, err := r.read(ctx, query)
	if err != nil {
		r.err = fmt.Errorf("reading %s %s: %w", query.Kind, query.Name, err)
		return nil, err
	}
	contents := make([]map[string]any, len(objects))
	for i, object := range objects {
		contents[i] = object.Object
		r.readSecret = r.readSecret || manifest.IsSecret(object.Object)
		r.pass.secrets.Learn(object.Object)
	}
	return contents, nil
}

func (r *reader) read(ctx context.Context, query expanders.Query) ([]*kube.Object, error) {
	kind, err := r.pass.cluster.Kind(ctx, schema.GroupVersionKind{Group: query.Group, Version: query.Version, Kind: query.Kind})
	if kube.IsUnknownKind(err) && !servedAtAll(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	object, err := r.pass.cluster.Fetch(ctx, kind, query.Namespace, query.Name)
	if object == nil {
		return nil, err
	}
	return []*kube.Object{object}, nil
}

// servedAtAll says whether an unknown kind is served at some other version.
func servedAtAll(err error) bool {
	unknown, ok := errors.AsType[*kube.UnknownKindError](err)
	return ok && len(unknown.Served) > 0
}
