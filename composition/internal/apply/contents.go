package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

var volumeClaims = schema.GroupKind{Kind: "PersistentVolumeClaim"}

// ProtectedObject is an object that must outlive the Namespace or the CRD that holds it.
type ProtectedObject struct {
	Ref kube.Ref
	// Why completes the words "it holds the object, which".
	Why string
	// OtherPlan says that the object is another facade's Plan or child.
	OtherPlan bool
}

// holdsFacade says whether an object is the Namespace of the facade's Plan, or the facade's
// CRD. Neither could go before the facade, which in turn waits for its children.
func (r remover) holdsFacade(ref kube.Ref) bool {
	facade := r.set.Inventory.Facade
	return ref == kube.Namespaces.Ref("", r.owner.plan.Namespace) || ref == kube.CRDs.Ref("", facade.Resource+"."+facade.Group)
}

// findProtected looks inside a Namespace or a CRD, and returns an object that must outlive
// it, or nil. It asks the server, since a kept object is in no cache.
func (r remover) findProtected(ctx context.Context, container *kube.Object) (*ProtectedObject, error) {
	var protected *ProtectedObject
	var deletingPlan *kube.Object
	visit := func(object *kube.Object) bool {
		if r.isOtherPlan(object) && object.Deleting() && slices.Contains(object.GetFinalizers(), v1alpha1.Finalizer) {
			deletingPlan = object
		}
		protected = r.protection(object)
		return protected == nil
	}

	var err error
	if container.Ref().GroupKind() == kube.Namespaces.GroupKind() {
		var forbidden map[schema.GroupKind]error
		forbidden, err = visitAll(ctx, r.set.Client, container.GetName(), "", visit)
		if protected == nil && err == nil && len(forbidden) > 0 {
			protected, err = r.findProtectedInPlans(ctx, container.GetName(), forbidden)
			// A Namespace is never deleted without a look at its volume claims.
			err = cmp.Or(err, forbidden[volumeClaims])
		}
	} else {
		err = r.visitCustomResources(ctx, container, visit)
	}

	switch {
	case protected != nil:
		return protected, nil
	case err != nil:
		return nil, fmt.Errorf("looking for objects in it that must stay: %w", err)
	case deletingPlan != nil:
		// That facade's deletion may act as a ServiceAccount of this Namespace.
		return nil, fmt.Errorf("it holds %s, whose facade has yet to finish its deletion", deletingPlan.Ref())
	default:
		return nil, nil
	}
}

// protection says why an object must outlive its Namespace or CRD, or returns nil.
func (r remover) protection(object *kube.Object) *ProtectedObject {
	ref := object.Ref()
	entry := r.set.Inventory.Entry(ref)
	switch {
	case object.Deleting():
		return nil
	case manifest.Kept(object):
		return &ProtectedObject{Ref: ref, Why: "asks to be kept"}
	case manifest.Protected(object) && metav1.GetControllerOf(object) == nil:
		return &ProtectedObject{Ref: ref, Why: "is protected"}
	case isShared(object):
		return &ProtectedObject{Ref: ref, Why: "is shared"}
	case r.isOtherPlan(object):
		return &ProtectedObject{Ref: ref, Why: "is another facade's Plan", OtherPlan: true}
	case r.isOtherPlansChild(object):
		return &ProtectedObject{Ref: ref, Why: "belongs to another Plan", OtherPlan: true}
	case entry.Stage != "" && !r.leaving[ref] && r.owner.Owns(object, entry):
		return &ProtectedObject{Ref: ref, Why: "is still in use"}
	default:
		return nil
	}
}

func (r remover) isOtherPlan(object *kube.Object) bool {
	return object.Ref().GroupKind() == plan.Kind.GroupKind() && object.Ref() != r.owner.plan
}

// isOtherPlansChild tells another Plan's child from an object to which a controller has only
// copied the label. A child was applied or, after a restore, names its facade and has no owner.
func (r remover) isOtherPlansChild(object *kube.Object) bool {
	label := object.Label(plan.MemberLabel)
	applied := slices.ContainsFunc(object.Managers, func(manager kube.Manager) bool { return manager.Applied })
	restored := len(object.GetOwnerReferences()) == 0 && object.Annotation(v1alpha1.AnnotationOwner) != ""
	if label == "" {
		// A webhook may strip the label from a child, which then still names its facade.
		facade := object.Annotation(v1alpha1.AnnotationOwner)
		return applied && facade != "" && facade != r.owner.name
	}
	return label != r.owner.setID && (applied || restored)
}

// findProtectedInPlans searches the inventories for children in a Namespace, of the kinds that
// Segue may not list. It may have had that permission when it created them.
func (r remover) findProtectedInPlans(ctx context.Context, namespace string, forbidden map[schema.GroupKind]error) (*ProtectedObject, error) {
	stays := func(entry plan.Entry) bool {
		return entry.Namespace == namespace && forbidden[entry.GroupKind()] != nil && !r.leaving[entry.Ref]
	}
	own := r.set.Inventory.Entries(stays)
	if len(own) > 0 {
		return &ProtectedObject{Ref: own[0].Ref, Why: "is still in use"}, nil
	}

	var candidates []kube.Ref
	err := r.set.Client.Visit(ctx, plan.Kind, "", "", func(other *kube.Object) bool {
		if other.Ref() != r.owner.plan && plan.MayHaveChildrenIn(other, namespace) {
			candidates = append(candidates, other.Ref())
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	for _, ref := range candidates {
		other, err := r.readPlan(ctx, ref)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", ref, err)
		}
		if other.Inventory == nil {
			continue
		}
		entries := plan.Open(other).Entries(stays)
		if len(entries) > 0 {
			return &ProtectedObject{Ref: entries[0].Ref, Why: "belongs to another Plan", OtherPlan: true}, nil
		}
	}
	return nil, nil
}

// readPlan returns an empty Plan if there is none.
func (r remover) readPlan(ctx context.Context, ref kube.Ref) (*v1alpha1.Plan, error) {
	stored := &v1alpha1.Plan{}
	object, err := r.set.Client.Get(ctx, plan.Kind, ref.Namespace, ref.Name)
	if object == nil {
		return stored, err
	}
	return stored, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, stored)
}

// visitCustomResources visits the objects of the kind that a CRD defines.
func (r remover) visitCustomResources(ctx context.Context, crd *kube.Object, visit func(*kube.Object) bool) error {
	kind, err := r.set.Cache.Kind(ctx, manifest.DefinedBy(crd.Object).WithVersion(""))
	if kube.IsUnknownKind(err) && !isEstablished(crd) {
		return nil // it has never had any objects
	}
	if err != nil {
		return err
	}
	return r.set.Client.Visit(ctx, kind, "", "", visit)
}

func isEstablished(crd *kube.Object) bool {
	status, _ := crd.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == "Established" && condition["status"] == "True"
	})
}

// visitAll visits the objects of every kind, in one namespace or everywhere, until visit
// returns false. It skips the kinds that Segue may not list, and returns their errors.
func visitAll(ctx context.Context, client kube.Interface, namespace, selector string, visit func(*kube.Object) bool) (map[schema.GroupKind]error, error) {
	kinds, failedGroups, err := client.DiscoverAll(ctx)
	if err != nil {
		return nil, err
	}
	forbidden := map[schema.GroupKind]error{}
	more := true
	for _, kind := range kinds {
		if namespace != "" && !kind.Namespaced {
			continue
		}
		err := client.Visit(ctx, kind, namespace, selector, func(object *kube.Object) bool {
			more = visit(object)
			return more
		})
		if apierrors.IsForbidden(err) {
			forbidden[kind.GroupKind()] = err
		} else if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
		if !more {
			return forbidden, nil
		}
	}
	if len(failedGroups) > 0 {
		return nil, failedGroups[slices.Min(slices.Collect(maps.Keys(failedGroups)))]
	}
	return forbidden, nil
}
