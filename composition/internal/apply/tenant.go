package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

var volumeClaims = schema.GroupKind{Kind: "PersistentVolumeClaim"}

// tenant looks into a Namespace or a CRD for an object that must outlive it, and
// says which. It asks the server, since a kept object is in no cache.
func (r remover) tenant(ctx context.Context, kind kube.Kind, container *kube.Object) (found string, err error) {
	var going *kube.Object
	visit := func(object *kube.Object) bool {
		if r.isOtherPlan(object) && object.Deleting() && slices.Contains(object.GetFinalizers(), v1alpha1.Finalizer) {
			going = object
		}
		if why := r.mustStay(object); why != "" {
			found = fmt.Sprintf("it holds %s, which %s", object.Ref(), why)
		}
		return found == ""
	}
	if kind.GroupKind() == kube.Namespaces.GroupKind() {
		var hidden map[schema.GroupKind]error
		if hidden, err = visitAll(ctx, r.Client, container.GetName(), "", visit); found == "" && err == nil && len(hidden) > 0 {
			found, err = r.recordedTenant(ctx, container.GetName(), hidden)
			err = cmp.Or(err, hidden[volumeClaims]) // a Namespace is never deleted blind to its volumes
		}
	} else {
		err = r.visitDefined(ctx, container, visit)
	}
	if found == "" && err != nil {
		return "", fmt.Errorf("looking for objects in it that must stay: %w", err)
	}
	if found == "" && going != nil {
		// That teardown may act as an account here.
		return "", fmt.Errorf("it holds %s, whose facade has yet to finish its deletion", going.Ref())
	}
	return found, nil
}

// holdsFacade says whether an object is the Namespace of the facade's Plan, or the
// facade's CRD. Neither could go before the facade, which waits for its children.
func (r remover) holdsFacade(ref kube.Ref) bool {
	return ref == kube.Namespaces.Ref("", r.owner.plan.Namespace) || ref == kube.CRDs.Ref("", r.Inventory.Facade.Resource+"."+r.Inventory.Facade.Group)
}

func (r remover) isOtherPlan(object *kube.Object) bool {
	return object.Ref().GroupKind() == plan.Kind.GroupKind() && object.Ref() != r.owner.plan
}

// recordedTenant is tenant for the kinds that Segue may not list. It may have had
// that right once, so the Plans can have children of them.
func (r remover) recordedTenant(ctx context.Context, namespace string, hidden map[schema.GroupKind]error) (string, error) {
	inside := func(entry plan.Entry) bool {
		return entry.Namespace == namespace && hidden[entry.GroupKind()] != nil && !r.leaving[entry.Ref]
	}
	if own := r.Inventory.Entries(inside); len(own) > 0 {
		return fmt.Sprintf("it holds %s, which is still in use", own[0].Ref), nil
	}
	var candidates []kube.Ref
	err := r.Client.Visit(ctx, plan.Kind, "", "", func(other *kube.Object) bool {
		if other.Ref() != r.owner.plan && plan.Reaches(other, namespace) {
			candidates = append(candidates, other.Ref())
		}
		return true
	})
	if err != nil {
		return "", err
	}
	for _, ref := range candidates {
		object, err := r.Client.Get(ctx, plan.Kind, ref.Namespace, ref.Name)
		var other v1alpha1.Plan
		if object != nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &other)
		}
		if err != nil {
			return "", fmt.Errorf("reading %s: %w", ref, err)
		}
		if other.Inventory == nil {
			continue
		}
		if entries := plan.Open(&other).Entries(inside); len(entries) > 0 {
			return fmt.Sprintf("it holds %s, which belongs to another Plan", entries[0].Ref), nil
		}
	}
	return "", nil
}

func (r remover) visitDefined(ctx context.Context, crd *kube.Object, visit func(*kube.Object) bool) error {
	defined := manifest.DefinedBy(crd.Object)
	kind, err := r.Cache.Kind(ctx, defined.WithVersion(""))
	if kube.IsUnknownKind(err) && !established(crd) {
		return nil // it never held anything
	} else if err != nil {
		return err
	}
	return r.Client.Visit(ctx, kind, "", "", visit)
}

func established(crd *kube.Object) bool {
	status, _ := crd.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		return condition["type"] == "Established" && condition["status"] == "True"
	})
}

func (r remover) mustStay(object *kube.Object) string {
	applied := slices.ContainsFunc(object.Managers, func(m kube.Manager) bool { return m.Applied })
	set, entry := object.Label(plan.MemberLabel), r.Inventory.Entry(object.Ref())
	switch {
	case object.Deleting():
		return ""
	case manifest.Kept(object):
		return "asks to be kept"
	case shared(object):
		return "is shared"
	case r.isOtherPlan(object):
		return "is another facade's Plan"
	case set != "" && set != r.owner.setID && (applied || len(object.GetOwnerReferences()) == 0 && object.Annotation(v1alpha1.AnnotationOwner) != ""):
		return "belongs to another Plan"
	case entry.Stage != "" && !r.leaving[entry.Ref] && r.owner.owns(object, entry):
		return "is still in use"
	}
	return ""
}

// visitAll visits the objects of every kind, in one namespace or everywhere. It
// skips the kinds that Segue may not list, and returns their refusals.
func visitAll(ctx context.Context, client kube.Interface, namespace, selector string, visit func(*kube.Object) bool) (map[schema.GroupKind]error, error) {
	kinds, failed, err := client.DiscoverAll(ctx)
	if err != nil {
		return nil, err
	}
	more, hidden := true, map[schema.GroupKind]error{}
	for _, kind := range kinds {
		if namespace != "" && !kind.Namespaced {
			continue
		}
		err := client.Visit(ctx, kind, namespace, selector, func(object *kube.Object) bool {
			more = visit(object)
			return more
		})
		if apierrors.IsForbidden(err) {
			hidden[kind.GroupKind()] = err
		} else if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
		if !more {
			return hidden, nil
		}
	}
	if len(failed) > 0 {
		return nil, failed[slices.Min(slices.Collect(maps.Keys(failed)))]
	}
	return hidden, nil
}
