package diff

import (
	"context"
	"fmt"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
)

// library finds what a Composition refers to in the files, or else in the cluster.
type library struct{ *Forecast }

// Expander implements compiler.Library.
func (l library) Expander(ctx context.Context, name, version string) (compiler.Expander, error) {
	ref := registration.Ref(name)
	live, err := l.Object(ctx, registration.Kind.GroupVersionKind, ref.Namespace, ref.Name)
	if err != nil && !kube.IsUnknownKind(err) {
		return compiler.Expander{}, fmt.Errorf("looking for %s: %w", ref, err)
	}
	return registration.Choose(ctx, l, live, name, version)
}

// Object implements compiler.Library.
func (l library) Object(ctx context.Context, gvk runtimeschema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	kind, err := l.kindWith(ctx, l.definitions, gvk)
	if err != nil {
		return nil, err
	}
	if e := l.edits[kind.Ref(namespace, name)]; e != nil {
		e.used.Store(true)
		return e.after, nil
	}
	object, err := l.get(ctx, l.client, kind, namespace, name)
	if err != nil {
		// The controller has other rights, so this is no fault of the Composition.
		return nil, &expanders.Error{Message: err.Error(), Temporary: true}
	}
	return object, nil
}
