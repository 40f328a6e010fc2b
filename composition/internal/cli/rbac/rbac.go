// Package rbac works out the permissions that a Composition needs, and prints them as roles.
//
// Its invariants:
//   - The same analysis gives the same text.
//   - No rule has a wildcard.
//   - Where it cannot tell, it grants less and warns. A missing permission shows on the facade,
//     but a needless one shows nowhere.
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

// Needs holds the permissions that one Composition needs.
type Needs struct {
	// Warnings says what could not be told, and which permissions reach far.
	Warnings diag.List

	analysis *offline.PermissionAnalysis
	// controller is Segue's permissions in the whole cluster, and local those in one namespace.
	controller grants
	local      map[string]grants
	// actor is the permissions of whoever applies: the service account, or else Segue.
	actor grants
	// kept holds the kinds whose objects may outlive their facade within a Namespace.
	kept map[string]schema.GroupResource
}

// Of returns the needs of an analyzed Composition.
func Of(analysis *offline.PermissionAnalysis) *Needs {
	n := &Needs{analysis: analysis, controller: grants{}, local: map[string]grants{}, kept: map[string]schema.GroupResource{}}
	facade := resourceOf(analysis.Facade)
	n.controller.add(facade, "get", "list", "watch", "patch")
	n.controller.add(subresource(facade, "status"), "patch")

	n.actor = n.controller
	if account := analysis.Composition.Spec.ServiceAccount; account != nil {
		n.actor = grants{}
		// With get, Segue can confirm during a facade's deletion that the account no longer exists.
		n.within(account.Namespace).addNamed(resourceOf(kube.ServiceAccounts), account.Name, "get", "impersonate")
	}
	for _, child := range analysis.Children {
		n.addChild(child)
	}
	for _, source := range analysis.Sources {
		n.checkPlural(source.Kind, analysis.Composition.Document.Source.Place())
		reader := n.where(source)
		reader.add(resourceOf(source.Kind), "list", "watch")
		if n.impersonates() {
			reader = n.actor
		}
		reader.add(resourceOf(source.Kind), "get")
	}
	for _, read := range analysis.Configuration {
		if !offline.IsOwn(read.Kind.GroupKind()) { // Segue may read its own kinds
			n.checkPlural(read.Kind, analysis.Composition.Document.Source.Place())
			n.where(read).add(resourceOf(read.Kind), "get", "list", "watch")
		}
	}
	return n
}

func (n *Needs) impersonates() bool { return n.analysis.Composition.Spec.ServiceAccount != nil }

// where returns the grants that a read belongs in. It limits reading Secrets to one namespace
// if that is enough.
func (n *Needs) where(read offline.Read) grants {
	if read.Kind.GroupKind() != kube.Secrets.GroupKind() {
		return n.controller
	}
	return n.within(read.Namespace)
}

// within returns the permissions in one namespace if that is named, and can be there before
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
	return slices.ContainsFunc(n.analysis.Children, func(child offline.Child) bool {
		return child.Kind.GroupKind() == kind && text(child, "metadata", "name") == name
	})
}

// addChild grants what it takes to watch, apply and delete a child.
func (n *Needs) addChild(child offline.Child) {
	resource := resourceOf(child.Kind)
	n.checkPlural(child.Kind, child.Position)
	n.controller.add(resource, "list", "watch")
	// An apply is a patch, and also a create if the object is new.
	n.actor.add(resource, "get", "create", "patch")

	deleted := child.Policy.Mode != manifest.Shared && !child.Policy.Keep
	if !deleted && child.Kind.Namespaced {
		n.kept[resource.String()] = resource
	}
	owners := (&unstructured.Unstructured{Object: child.Content}).GetOwnerReferences()
	// Where OwnerReferencesPermissionEnforcement is on, only who may delete an object may change its owners.
	if deleted || child.Policy.Mode != manifest.Shared && (n.analysis.Composition.Spec.OwnerReferences || len(owners) > 0) {
		n.actor.add(resource, "delete")
	}
	for _, owner := range owners {
		kind, err := n.analysis.Kind(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
		if err == nil && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion {
			n.actor.add(subresource(resourceOf(kind), "finalizers"), "update")
		}
	}

	switch resource {
	case rbacv1.Resource("roles"), rbacv1.Resource("clusterroles"):
		n.actor.add(resource, "escalate")
		n.warn(diag.BroadPermission, child.Position, "a %s needs the permission to escalate, with which its holder can grant itself any other: see that you trust the Composition that far", child.Kind.Kind)
	case rbacv1.Resource("rolebindings"), rbacv1.Resource("clusterrolebindings"):
		n.bind(child)
	case resourceOf(kube.Jobs):
		// Segue takes its own finalizer off where the account has lost its permissions.
		_, expires, _ := unstructured.NestedFieldNoCopy(child.Content, "spec", "ttlSecondsAfterFinished")
		if expires {
			n.controller.add(resource, "patch")
		}
	case resourceOf(kube.CRDs):
		if deleted {
			n.listDefinedKind(child)
		}
	case resourceOf(kube.Namespaces):
		if deleted {
			n.controller.add(schema.GroupResource{Resource: "persistentvolumeclaims"}, "list")
			n.warn(diag.NotChecked, child.Position, "before Segue deletes a Namespace it looks for kept objects only among the kinds that it may list: grant list on any other kind that you mark as kept by hand")
		}
	}
}

// bind grants the permission to bind a binding's role.
func (n *Needs) bind(binding offline.Child) {
	kind, name := text(binding, "roleRef", "kind"), text(binding, "roleRef", "name")
	roles := rbacv1.Resource(strings.ToLower(kind) + "s")
	switch {
	case kind != "Role" && kind != "ClusterRole" || name == "":
		n.warn(diag.NotChecked, binding.Position, "the role of the %s is not known: grant bind on it yourself", binding.Kind.Kind)
	case !offline.Varies(name):
		n.actor.addNamed(roles, name, "bind")
	case n.renders(schema.GroupKind{Group: rbacv1.GroupName, Kind: kind}, name):
		n.actor.add(roles, "bind") // no more than escalate gives already
	default:
		n.warn(diag.NotChecked, binding.Position, "the input chooses the %s of the %s, and only those of the facades in the files may be bound: list the roles in an enum of the schema", kind, binding.Kind.Kind)
	}
}

// listDefinedKind lets Segue see whether a CRD has objects that must stay.
func (n *Needs) listDefinedKind(crd offline.Child) {
	defined := schema.GroupResource{Group: text(crd, "spec", "group"), Resource: text(crd, "spec", "names", "plural")}
	if defined.Resource == "" || offline.Varies(defined.String()) {
		n.warn(diag.NotChecked, crd.Position, "the kind that the CRD defines is not known: grant list on it yourself, or Segue cannot delete the CRD")
		return
	}
	n.controller.add(defined, "list")
}

// checkPlural warns of a kind whose resource is only guessed.
func (n *Needs) checkPlural(kind kube.Kind, position diag.Position) {
	if kind.Assumed {
		n.warn(diag.NotChecked, position, "the CRD of %s is not in the files, so its resource is taken to be %s: if it is not, add the CRD or its Composition", kind.GroupKind(), kind.Resource)
	}
}

func (n *Needs) warn(code diag.Code, position diag.Position, format string, args ...any) {
	n.Warnings = append(n.Warnings, diag.Diagnostic{Code: code, Position: position, Message: fmt.Sprintf(format, args...), Severity: diag.Warning})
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
