package controller

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/builtin"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// library finds what a Composition refers to in the cluster, and follows it.
type library struct {
	turn *turn
}

// Expander implements pipeline.Library.
func (library) Expander(_ context.Context, name, version string) (pipeline.Expander, error) {
	return builtin.Expander(name, version)
}

// Object implements pipeline.Library.
func (l library) Object(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	kind, err := l.turn.Kind(ctx, gvk)
	if err == nil {
		var object *kube.Object
		if object, err = l.turn.Fetch(ctx, kind, namespace, name); err == nil {
			return object, nil
		}
	}
	l.turn.retry = l.turn.retry || !kube.IsUnknownKind(err)
	return nil, err
}
