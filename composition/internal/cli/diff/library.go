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
type library struct{ differ *Differ }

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
	kind, err := l.differ.cluster.KindWith(ctx, l.differ.crds, gvk)
	if err != nil {
		return nil, err
	}
	if e, ok := l.differ.edits[kind.Ref(namespace, name)]; ok {
		e.used.Store(true)
		return e.after, nil
	}
	object, err := l.differ.cluster.Get(ctx, kind, namespace, name)
	if err != nil {
		// The controller has other permissions, so this is no error of the Composition.
		return nil, &expanders.Error{Message: err.Error(), Temporary: true}
	}
	return object, nil
}
