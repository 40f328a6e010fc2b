package crdschema

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/segue-project/segue/composition/internal/conversion"
	"github.com/segue-project/segue/composition/internal/kube"
)

// ImmutableError says that an edit asks for what no update of a CRD can give.
type ImmutableError struct {
	crd, field, has, wanted string
}

func (e *ImmutableError) Error() string {
	return fmt.Sprintf("schema.%s is %s, but the CRD %s has the %s %s, which cannot change: set it back, or use another kind", e.field, e.wanted, e.crd, e.field, e.has)
}

// AnnotationRemovedVersions lists, on a CRD, the versions that it has lost. It stays until no
// managedFields name them.
const AnnotationRemovedVersions = "compositions.google.com/removed-versions"

// Updated returns a live CRD as it is to be. It keeps its metadata. Unless Segue converts it,
// it also keeps its conversion and its other versions, in which objects may be stored or asked for.
func Updated(live, desired *apiextensionsv1.CustomResourceDefinition) (*apiextensionsv1.CustomResourceDefinition, error) {
	if live.Spec.Scope != desired.Spec.Scope {
		return nil, &ImmutableError{live.Name, "scope", string(live.Spec.Scope), string(desired.Spec.Scope)}
	}
	if live.Spec.Names.Kind != desired.Spec.Names.Kind {
		return nil, &ImmutableError{live.Name, "kind", live.Spec.Names.Kind, desired.Spec.Names.Kind}
	}
	next := live.DeepCopy()
	own := desired.DeepCopy().Spec
	next.Spec.Names = own.Names
	if IsConverted(live) || IsConverted(desired) {
		next.Spec.Versions, next.Spec.Conversion = own.Versions, own.Conversion
		delete(next.Annotations, conversion.AnnotationRules)
		if IsConverted(desired) {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, conversion.AnnotationRules, desired.Annotations[conversion.AnnotationRules])
		}
		if removed := RemovedVersions(live, next); len(removed) > 0 {
			metav1.SetMetaDataAnnotation(&next.ObjectMeta, AnnotationRemovedVersions, strings.Join(removed, ","))
		}
		return next, nil
	}
	for i := range next.Spec.Versions {
		next.Spec.Versions[i].Storage = false
	}
	i := versionIndex(next, own.Versions[0].Name)
	if i >= 0 {
		next.Spec.Versions[i] = own.Versions[0]
	} else {
		next.Spec.Versions = append(next.Spec.Versions, own.Versions[0])
	}
	return next, nil
}

// ReadVersion returns the version in which Segue reads a CRD's objects. It reports
// false if none is served.
func ReadVersion(crd *apiextensionsv1.CustomResourceDefinition) (apiextensionsv1.CustomResourceDefinitionVersion, bool) {
	served := slices.DeleteFunc(slices.Clone(crd.Spec.Versions), func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Served })
	if len(served) == 0 {
		return apiextensionsv1.CustomResourceDefinitionVersion{}, false
	}
	return ReadAmong(served, func(v apiextensionsv1.CustomResourceDefinitionVersion) (string, bool) { return v.Name, v.Storage }), true
}

// KindsOf lists a CRD's served versions, first the one that Segue reads.
func KindsOf(crd *apiextensionsv1.CustomResourceDefinition) (kinds []kube.Kind) {
	read, _ := ReadVersion(crd)
	for _, v := range crd.Spec.Versions {
		if v.Served && v.Name == read.Name {
			kinds = slices.Insert(kinds, 0, kube.KindOf(crd, v))
		} else if v.Served {
			kinds = append(kinds, kube.KindOf(crd, v))
		}
	}
	return kinds
}

// ReadAmong picks the version to read from the served ones, of which there must be some: the
// stored one, or else the one that the API server prefers.
func ReadAmong[V any](served []V, describe func(V) (name string, stored bool)) V {
	for _, v := range served {
		_, stored := describe(v)
		if stored {
			return v
		}
	}
	return slices.MaxFunc(served, func(a, b V) int {
		first, _ := describe(a)
		second, _ := describe(b)
		return version.CompareKubeAwareVersionStrings(first, second)
	})
}

func versionIndex(crd *apiextensionsv1.CustomResourceDefinition, name string) int {
	return slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name })
}
