package tracker

import (
	"context"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/kube"
)

// WholeCRD returns a CRD with its schemas, or nil. It reads with Segue's own permissions, once
// for each change to the CRD. The caller must not change the result.
func (r *Reader) WholeCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	cached := r.CRD(name)
	if cached == nil {
		return nil, nil
	}
	whole := cached.whole.Load()
	if whole != nil {
		return whole, nil
	}
	object, err := r.tracker.client.Get(ctx, kube.CRDs, "", name)
	if object == nil {
		return nil, err
	}
	whole = &apiextensionsv1.CustomResourceDefinition{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, whole); err != nil {
		return nil, err
	}
	cached.whole.Store(whole)
	return whole, nil
}
