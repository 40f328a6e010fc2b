package crdschema

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdvalidation "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/composition/internal/kube"
)

// CheckCRD lists why the API server would refuse to create a CRD, each in the
// words of Refusal.
func CheckCRD(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) []error {
	crd = crd.DeepCopy()
	crd.Status = apiextensionsv1.CustomResourceDefinitionStatus{}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(crd)
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(crd, &internal, nil); err != nil {
		return []error{err}
	}
	var refusals []error
	for _, fieldErr := range crdvalidation.ValidateCustomResourceDefinition(ctx, &internal) {
		refusals = append(refusals, Refusal(apierrors.NewInvalid(kube.CRDs.GroupKind(), crd.Name, field.ErrorList{fieldErr})))
	}
	return refusals
}

// Admission treats new objects of one version of a CRD as the API server does.
type Admission struct {
	*validator

	namespaced, hasStatus bool
}

// NewAdmission prepares for the objects of one version.
func NewAdmission(crd *apiextensionsv1.CustomResourceDefinition, version string) (*Admission, error) {
	index := versionIndex(crd, version)
	if index < 0 || crd.Spec.Versions[index].Schema == nil || crd.Spec.Versions[index].Schema.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("the CRD %s has no schema for version %s", crd.Name, version)
	}
	served := crd.Spec.Versions[index]
	v, err := newValidator(served.Schema.OpenAPIV3Schema, true)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of the CRD %s: %w", crd.Name, err)
	}
	return &Admission{v, crd.Spec.Scope != apiextensionsv1.ClusterScoped, served.Subresources != nil && served.Subresources.Status != nil}, nil
}

// Admit changes an object into what the server would store. It returns the paths
// of the unknown fields that it dropped, and why the server would refuse the rest.
func (a *Admission) Admit(object map[string]any) (unknown []string, errs field.ErrorList) {
	if a.hasStatus {
		delete(object, "status")
	}
	at := field.NewPath("metadata")
	metadata, _, unknown, err := objectmeta.GetObjectMetaWithOptions(object, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return nil, field.ErrorList{field.Invalid(at, field.OmitValueType{}, err.Error())}
	} else if metadata == nil || metadata.Name == "" {
		// As with kubectl apply, a generateName is not enough.
		return nil, field.ErrorList{field.Required(at.Child("name"), "give the object a name")}
	}
	unknown = append(unknown, pruning.PruneWithOptions(object, a.structural, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, a.structural)
	defaulting.Default(object, a.structural)

	metadata.ManagedFields = nil // a file saved from a cluster has them
	errs = metavalidation.ValidateObjectMeta(metadata, a.namespaced, metavalidation.NameIsDNSSubdomain, at)
	return unknown, slices.Concat(errs, a.validateUpdate(nil, object))
}
