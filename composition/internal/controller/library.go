package controller

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/kube"
)

// library finds what a Composition refers to in the cluster, and follows it.
type library struct {
	turn *turn
}

// Expander implements compiler.Library.
func (l library) Expander(ctx context.Context, name, version string) (compiler.Expander, error) {
	ref := registration.Ref(name)
	live, err := readExpanderVersion(ctx, l.turn, ref.Namespace, ref.Name)
	if err != nil {
		// Not the built-in one: it may have been replaced, and would render something else.
		l.turn.retry = true
		return compiler.Expander{}, fmt.Errorf("looking for %s: %w", ref, err)
	}
	return registration.Choose(ctx, l, live, name, version)
}

// Object implements compiler.Library.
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
