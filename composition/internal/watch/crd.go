package watch

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
}

func toCRD(raw runtime.Object) (*CRD, error) {
	object, ok := raw.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("the watch gave a %T", raw)
	}
	var full apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &full); err != nil {
		return nil, err
	}
	crd := &CRD{
		ObjectMeta: metav1.ObjectMeta{
			Name: full.Name, UID: full.UID, ResourceVersion: full.ResourceVersion, Generation: full.Generation,
			Labels: full.Labels, DeletionTimestamp: full.DeletionTimestamp,
		},
		GroupKind: schema.GroupKind{Group: full.Spec.Group, Kind: full.Spec.Names.Kind},
	}
	if names := apihelpers.FindCRDCondition(&full, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
		crd.Refusal = names.Message
	}
	for _, v := range full.Spec.Versions {
		if v.Storage {
			crd.Storage = v.Name
		}
		if !v.Served || !apihelpers.IsCRDConditionTrue(&full, apiextensionsv1.Established) {
			continue
		}
		kind := kube.Kind{
			GroupVersionKind: crd.GroupKind.WithVersion(v.Name),
			Resource:         full.Spec.Names.Plural,
			Namespaced:       full.Spec.Scope == apiextensionsv1.NamespaceScoped,
		}
		if v.Schema != nil && v.Schema.OpenAPIV3Schema != nil {
			_, kind.DeclaresConditions = v.Schema.OpenAPIV3Schema.Properties["status"].Properties["conditions"]
		}
		crd.Served = append(crd.Served, kind)
	}
	slices.SortFunc(crd.Served, func(a, b kube.Kind) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
	return crd, nil
}
