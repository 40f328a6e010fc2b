// Package rbac works out the rights that a Composition needs, and prints them as roles.
//
// Its invariants:
//   - The same survey gives the same text.
//   - No rule has a wildcard.
//   - In doubt it grants less and warns: a missing right shows on the facade, and a
//     right too many shows nowhere.
package rbac

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Needs is the rights of one Composition.
type Needs struct {
	// Warnings says what could not be told, and which rights reach far.
	Warnings diag.List

	survey *offline.PermissionAnalysis
	// controller is Segue's rights in the whole cluster, and local those in one namespace.
	controller grants
	local      map[string]grants
	// actor is the rights of whoever applies: the service account, or else Segue.
	actor grants
	// lasting holds the kinds whose objects may outlive their facade within a Namespace.
	lasting map[string]schema.GroupResource
}

// Of returns the needs of a surveyed Composition.
func Of(survey *offline.PermissionAnalysis) *Needs {
	n := &Needs{survey: survey, controller: grants{}, local: map[string]grants{}, lasting: map[string]schema.GroupResource{}}
	facade := resourceOf(survey.Facade)
	n.controller.add(facade, "get", "list", "watch", "patch")
	n.controller.add(subresource(facade, "status"), "patch")

	n.actor = n.controller
	if account := survey.Composition.Spec.ServiceAccount; account != nil {
		n.actor = grants{}
		// The get tells a deletion that the account is gone for good.
		n.within(account.Namespace).addNamed(resourceOf(kube.ServiceAccounts), account.Name, "get", "impersonate")
	}
	for _, child := range survey.Children {
		n.child(child)
	}
	for _, source := range survey.Sources {
		n.checkPlural(source.Kind, survey.Composition.Document.Source.Place())
		reader := n.where(source)
		if reader.add(resourceOf(source.Kind), "list", "watch"); n.impersonates() {
			reader = n.actor
		}
		reader.add(resourceOf(source.Kind), "get")
	}
	for _, read := range survey.Configuration {
		if !offline.IsOwn(read.Kind.GroupKind()) { // Segue may read its own kinds
			n.checkPlural(read.Kind, survey.Composition.Document.Source.Place())
			n.where(read).add(resourceOf(read.Kind), "get", "list", "watch")
		}
	}
	return n
}

func (n *Needs) impersonates() bool { return n.survey.Composition.Spec.ServiceAccount != nil }

// where keeps the right to read Secrets to one namespace if that is enough.
func (n *Needs) where(read offline.Read) grants {
	if read.Kind.GroupKind() != kube.Secrets.GroupKind() {
		return n.controller
	}
	return n.within(read.Namespace)
}

// within returns the rights in one namespace if that is named, and can be there before
// the first facade. Else it returns those in the whole cluster.
func (n *Needs) within(namespace string) grants {
	if namespace == "" || n.renders(kube.Namespaces.GroupKind(), namespace) {
		return n.controller
	}
	if n.local[namespace] == nil {
		n.local[namespace] = grants{}
	}
	return n.local[namespace]
}

func (n *Needs) renders(kind schema.GroupKind, name string) bool {
	return slices.ContainsFunc(n.survey.Children, func(child offline.Child) bool {
		return child.Kind.GroupKind() == kind && text(child, "metadata", "name") == name
	})
}

func (n *Needs) child(child offline.Child) {
	resource := resourceOf(child.Kind)
	n.checkPlural(child.Kind, child.Place)
	n.controller.add(resource, "list", "watch")
	// An apply is a patch, and also a create if the object is new.
	n.actor.add(resource, "get", "create", "patch")

	deleted := child.Policy.Mode != manifest.Shared && !child.Policy.Keep
	if !deleted && child.Kind.Namespaced {
		n.lasting[resource.String()] = resource
	}
	owners := (&unstructured.Unstructured{Object: child.Content}).GetOwnerReferences()
	// Where OwnerReferencesPermissionEnforcement is on, only who may delete an object may change its owners.
	if deleted || child.Policy.Mode != manifest.Shared && (n.survey.Composition.Spec.OwnerReferences || len(owners) > 0) {
		n.actor.add(resource, "delete")
	}
	for _, owner := range owners {
		kind, err := n.survey.Kind(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
		if err == nil && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion {
			n.actor.add(subresource(resourceOf(kind), "finalizers"), "update")
		}
	}

	switch resource {
	case rbacv1.Resource("roles"), rbacv1.Resource("clusterroles"):
		n.actor.add(resource, "escalate")
		n.warn(child.Place, "a %s needs the right to escalate, with which its holder can grant itself any other: see that you trust the Composition that far", child.Kind.Kind)
	case rbacv1.Resource("rolebindings"), rbacv1.Resource("clusterrolebindings"):
		n.bind(child)
	case resourceOf(kube.Jobs):
		// Segue takes its own finalizer off where the account has lost its rights.
		if _, expires, _ := unstructured.NestedFieldNoCopy(child.Content, "spec", "ttlSecondsAfterFinished"); expires {
			n.controller.add(resource, "patch")
		}
	case resourceOf(kube.CRDs):
		if deleted {
			n.lookInto(child)
		}
	case resourceOf(kube.Namespaces):
		if deleted {
			n.controller.add(schema.GroupResource{Resource: "persistentvolumeclaims"}, "list")
			n.warn(child.Place, "before Segue deletes a Namespace it looks for kept objects only among the kinds that it may list: grant list on any other kind that you mark as kept by hand")
		}
	}
}

// bind grants the right to bind a binding's role.
func (n *Needs) bind(binding offline.Child) {
	kind, name := text(binding, "roleRef", "kind"), text(binding, "roleRef", "name")
	roles := rbacv1.Resource(strings.ToLower(kind) + "s")
	switch {
	case kind != "Role" && kind != "ClusterRole" || name == "":
		n.warn(binding.Place, "the role of the %s is not known: grant bind on it yourself", binding.Kind.Kind)
	case !offline.Varies(name):
		n.actor.addNamed(roles, name, "bind")
	case n.renders(schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}, name):
		n.actor.add(roles, "bind") // no more than escalate gives already
	default:
		n.warn(binding.Place, "the input chooses the %s of the %s, and only those of the facades in the files may be bound: list the roles in an enum of the schema", kind, binding.Kind.Kind)
	}
}

// lookInto lets Segue see whether a CRD has objects that must stay.
func (n *Needs) lookInto(crd offline.Child) {
	defined := schema.GroupResource{Group: text(crd, "spec", "group"), Resource: text(crd, "spec", "names", "plural")}
	if defined.Resource == "" || offline.Varies(defined.String()) {
		n.warn(crd.Place, "the kind that the CRD defines is not known: grant list on it yourself, or Segue cannot delete the CRD")
		return
	}
	n.controller.add(defined, "list")
}

func (n *Needs) checkPlural(kind kube.Kind, place diag.Position) {
	if kind.Assumed {
		n.warn(place, "the CRD of %s is not in the files, so its resource is taken to be %s: if it is not, add the CRD or its Composition", kind.GroupKind(), kind.Resource)
	}
}

func (n *Needs) warn(place diag.Position, format string, args ...any) {
	n.Warnings = append(n.Warnings, diag.Diagnostic{Position: place, Message: fmt.Sprintf(format, args...), Severity: diag.Warning})
}

func text(child offline.Child, path ...string) string {
	value, _, _ := unstructured.NestedString(child.Content, path...)
	return value
}

func resourceOf(kind kube.Kind) schema.GroupResource {
	return kind.GroupVersionResource().GroupResource()
}

func subresource(resource schema.GroupResource, name string) schema.GroupResource {
	resource.Resource += "/" + name
	return resource
}

func (n *Needs) namespaces() []string { return slices.Sorted(maps.Keys(n.local)) }
