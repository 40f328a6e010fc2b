package tracker

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/segue-project/segue/composition/internal/kube"
)

// CRD is a CustomResourceDefinition without its schemas, which in a cluster with
// a cloud provider's CRDs come to hundreds of megabytes.
type CRD struct {
	metav1.ObjectMeta

	GroupKind schema.GroupKind
	// Served holds the kind at each served version, the preferred one first. It
	// is empty until the CRD is established.
	Served []kube.Kind
	// Storage is the version in which objects are stored.
	Storage string
	// Refusal is why the API server does not accept the CRD's names, if it does not.
	Refusal string

	// whole is the CRD with its schemas, once Reader.WholeCRD has read it.
	whole atomic.Pointer[apiextensionsv1.CustomResourceDefinition]
}

// decodeCRD decodes a CRD, and keeps of each schema only whether it has status.conditions.
func decodeCRD(encoded []byte) (runtime.Object, error) {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	err := kube.DecodeInto(encoded, crd)
	crd.ManagedFields = nil
	delete(crd.Annotations, corev1.LastAppliedConfigAnnotation)
	for i, v := range crd.Spec.Versions {
		if !kube.KindOf(crd, v).DeclaresConditions {
			crd.Spec.Versions[i].Schema = nil
		} else {
			v.Schema.OpenAPIV3Schema = onlyConditions
		}
	}
	return crd, err
}

var onlyConditions = &apiextensionsv1.JSONSchemaProps{Properties: map[string]apiextensionsv1.JSONSchemaProps{
	"status": {Properties: map[string]apiextensionsv1.JSONSchemaProps{"conditions": {}}},
}}

func toCRD(raw runtime.Object) (*CRD, error) {
	full, ok := raw.(*apiextensionsv1.CustomResourceDefinition)
	if !ok {
		return nil, fmt.Errorf("the watch gave a %T", raw)
	}
	crd := &CRD{
		ObjectMeta: metav1.ObjectMeta{
			Name: full.Name, UID: full.UID, ResourceVersion: full.ResourceVersion, Generation: full.Generation,
			Labels: full.Labels, DeletionTimestamp: full.DeletionTimestamp,
		},
		GroupKind: schema.GroupKind{Group: full.Spec.Group, Kind: full.Spec.Names.Kind},
	}
	if names := apihelpers.FindCRDCondition(full, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
		crd.Refusal = names.Message
	}
	for _, v := range full.Spec.Versions {
		if v.Storage {
			crd.Storage = v.Name
		}
		if !v.Served || !apihelpers.IsCRDConditionTrue(full, apiextensionsv1.Established) {
			continue
		}
		crd.Served = append(crd.Served, kube.KindOf(full, v))
	}
	slices.SortFunc(crd.Served, func(a, b kube.Kind) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
	return crd, nil
}

// CRD returns what is known of the CRD of that name, or nil.
func (r *Reader) CRD(name string) *CRD {
	r.Track(kube.CRDs.Ref("", name))
	return r.tracker.kinds.crds.Get("", name)
}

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

// CustomVersions lists the versions in which a CRD serves a kind, whatever the version of gvk.
// Unlike Kind, it makes no request.
func (r *Reader) CustomVersions(gvk schema.GroupVersionKind) (versions []string) {
	r.Track(kube.Ref{Group: gvk.Group, Kind: gvk.Kind})
	kinds := r.tracker.kinds
	kinds.mu.Lock()
	defer kinds.mu.Unlock()
	crd := kinds.custom[gvk.GroupKind()]
	if crd == nil {
		return nil
	}
	for _, kind := range crd.Served {
		versions = append(versions, kind.Version)
	}
	return versions
}
