package plan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Kind is the kind of Plans.
var Kind = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Plan"), Resource: "plans", Namespaced: true}

// Names returns the names that a facade's Plan may have, the preferred one first.
// The last has a hash, and is for when the plain one is too long or taken.
func Names(resource string, facade kube.Ref) []string {
	plain := resource + "-" + facade.Name
	suffix := "-" + kube.Digest([]string{facade.Group, facade.Kind, facade.Namespace, facade.Name})[:10]
	stem := plain[:min(len(plain), validation.DNS1123SubdomainMaxLength-len(suffix))]
	hashed := strings.TrimRight(stem, ".-") + suffix
	if len(plain) > validation.DNS1123SubdomainMaxLength {
		return []string{hashed}
	}
	return []string{plain, hashed}
}

// Find returns a facade's Plan, or nil. get reads one Plan, or returns nil.
func Find(resource string, facade kube.Ref, get func(namespace, name string) (*v1alpha1.Plan, error)) (*v1alpha1.Plan, error) {
	try := func(name string) (*v1alpha1.Plan, error) {
		stored, err := get(Namespace(facade), name)
		if err != nil || stored == nil || !BelongsTo(stored, facade) {
			return nil, err
		}
		return stored, nil
	}
	// Nearly every Plan has the plain name, so the hash is computed only if that is not found.
	plain := resource + "-" + facade.Name
	if len(plain) <= validation.DNS1123SubdomainMaxLength {
		stored, err := try(plain)
		if stored != nil || err != nil {
			return stored, err
		}
	}
	names := Names(resource, facade)
	return try(names[len(names)-1])
}

// Namespace returns the namespace of a facade's Plan.
func Namespace(facade kube.Ref) string {
	if facade.Namespace == "" {
		return v1alpha1.SystemNamespace
	}
	return facade.Namespace
}

// FacadeOf returns the facade that a Plan names, and the plural of its kind.
func FacadeOf(stored *v1alpha1.Plan) (facade kube.Ref, resource string, ok bool) {
	if stored.Inventory != nil {
		return RefOf(stored.Inventory.Facade.ObjectReference), stored.Inventory.Facade.Resource, true
	}
	owner, resource := inheritedOwner(stored)
	if owner == nil {
		return kube.Ref{}, "", false
	}
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	return kube.Ref{Group: group, Kind: owner.Kind, Namespace: stored.Namespace, Name: owner.Name}, resource, true
}

// FacadeUID returns the UID of the facade that a Plan was last written for, or "".
func FacadeUID(stored *v1alpha1.Plan) types.UID {
	if stored.Inventory != nil {
		return stored.Inventory.Facade.UID
	}
	owner, _ := inheritedOwner(stored)
	if owner != nil {
		return owner.UID
	}
	return ""
}

// BelongsTo says whether a Plan with one of a facade's names is that facade's. A
// Plan of KCC Compositions that has lost its owner goes by its name.
func BelongsTo(stored *v1alpha1.Plan, facade kube.Ref) bool {
	owner, _, named := FacadeOf(stored)
	return owner == facade || !named && len(stored.OwnerReferences) == 0 && facade.Namespace != ""
}

// RefOf is the inverse of Reference.
func RefOf(r v1alpha1.ObjectReference) kube.Ref {
	return kube.Ref{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// Reference returns the API's form of an object's name.
func Reference(ref kube.Ref, version string) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{Group: ref.Group, Version: version, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// Describes says whether a Plan's status is about a facade as it now is.
func Describes(stored *v1alpha1.Plan, facade *kube.Object) bool {
	return stored.Inventory != nil && stored.Inventory.Facade.UID == facade.GetUID() && stored.Status.InputGeneration == facade.GetGeneration()
}

// FromBackup says whether a Plan with an inventory shows that it has been restored:
// its status was not written for its UID, and it is not simply new, because it has lost its
// owner reference or records a child's UID.
func FromBackup(stored *v1alpha1.Plan) bool {
	return stored.Status.PlanUID != stored.UID && (!OwnedByFacade(stored) || slices.ContainsFunc(stored.Inventory.Stages, func(stage v1alpha1.InventoryStage) bool {
		return slices.ContainsFunc(stage.Objects, func(entry v1alpha1.InventoryEntry) bool { return entry.UID != "" })
	}))
}

// inheritedOwner returns the facade that owns a Plan of KCC Compositions, and the
// plural that the Plan's name gives for it.
func inheritedOwner(stored *v1alpha1.Plan) (*metav1.OwnerReference, string) {
	for i, owner := range stored.OwnerReferences {
		if resource, ok := strings.CutSuffix(stored.Name, "-"+owner.Name); ok {
			return &stored.OwnerReferences[i], resource
		}
	}
	return nil, ""
}
