package kube

import (
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
)

// Kind is a kind that the cluster serves, at one version.
type Kind struct {
	schema.GroupVersionKind

	// Resource is the plural.
	Resource   string
	Namespaced bool
	// DeclaresConditions says that the kind's CRD has status.conditions.
	DeclaresConditions bool
	// Assumed is true if there was no cluster or CRD to ask about the kind. An object that
	// names a namespace is then treated as namespaced, whatever Namespaced says.
	Assumed bool
}

// Kinds that every cluster serves, and that Segue treats specially.
var (
	Namespaces = Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, Resource: "namespaces"}
	CRDs       = Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"},
		Resource:         "customresourcedefinitions",
	}
	Secrets = Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Resource: "secrets", Namespaced: true}

	ServiceAccounts = Kind{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "ServiceAccount"}, Resource: "serviceaccounts", Namespaced: true}
	Jobs            = Kind{GroupVersionKind: schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}, Resource: "jobs", Namespaced: true}
)

// Segue's own kinds that several packages read. The Plan's kind is in package plan.
var (
	Compositions = Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Composition"), Resource: "compositions"}
	Revisions    = Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("CompositionRevision"), Resource: "compositionrevisions"}
	Approvals    = Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Approval"), Resource: "approvals", Namespaced: true}
	Contexts     = Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Context"), Resource: "contexts", Namespaced: true}
)

// KindOf returns the kind that a CRD defines at one of its versions.
func KindOf(crd *apiextensionsv1.CustomResourceDefinition, version apiextensionsv1.CustomResourceDefinitionVersion) Kind {
	kind := Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind},
		Resource:         crd.Spec.Names.Plural, Namespaced: crd.Spec.Scope != apiextensionsv1.ClusterScoped,
	}
	if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
		_, kind.DeclaresConditions = version.Schema.OpenAPIV3Schema.Properties["status"].Properties["conditions"]
	}
	return kind
}

// GroupVersionResource returns the resource under which the kind is served.
func (k Kind) GroupVersionResource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.Resource)
}

// Ref names an object of the kind. A cluster-scoped kind ignores the namespace.
func (k Kind) Ref(namespace, name string) Ref {
	if !k.Namespaced {
		namespace = ""
	}
	return Ref{Group: k.Group, Kind: k.Kind, Namespace: namespace, Name: name}
}

// UnknownKindError says that the cluster does not serve a kind.
type UnknownKindError struct {
	Kind schema.GroupVersionKind
	// Served lists the versions at which the cluster does serve it.
	Served []string
	// Defined says that the kind has a CRD, and so may have objects.
	Defined bool
}

func (e *UnknownKindError) Error() string {
	if len(e.Served) > 0 {
		return fmt.Sprintf("the cluster does not serve the kind %s at %s: use version %s",
			e.Kind.Kind, e.Kind.GroupVersion(), strings.Join(e.Served, " or "))
	}
	return fmt.Sprintf("the cluster has no kind %s in %s: install its CRD, or correct apiVersion and kind",
		e.Kind.Kind, strings.TrimSuffix(e.Kind.GroupVersion().String(), "/"))
}

// IsUnknownKind says whether err is an UnknownKindError.
func IsUnknownKind(err error) bool {
	_, ok := errors.AsType[*UnknownKindError](err)
	return ok
}
