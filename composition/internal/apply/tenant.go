package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// tenant looks into a Namespace or a CRD for an object that must outlive it, and
// says which. It asks the server, since a kept object is in no cache.
func (r remover) tenant(ctx context.Context, kind kube.Kind, container *kube.Object) (found string, err error) {
	visit := func(object *kube.Object) bool {
		if why := r.mustStay(object); why != "" {
			found = fmt.Sprintf("it holds %s, which %s", object.Ref(), why)
		}
		return found == ""
	}
	if kind.GroupKind() == kube.Namespaces.GroupKind() {
		err = visitAll(ctx, r.Client, container.GetName(), "", visit)
	} else {
		err = r.visitDefined(ctx, container, visit)
	}
	if found == "" && err != nil {
		return "", fmt.Errorf("looking for objects in it that must stay: %w", err)
	}
	return found, nil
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
	set, entry := object.Label(plan.MemberLabel), r.Plan.Entry(object.Ref())
	switch {
	case object.Deleting():
		return ""
	case manifest.Kept(object):
		return "asks to be kept"
	case shared(object):
		return "is shared"
	case object.Ref().GroupKind() == plan.Kind.GroupKind() && object.Ref() != r.owner.plan:
		return "is another facade's Plan"
	case set != "" && set != r.owner.setID && (applied || len(object.GetOwnerReferences()) == 0 && object.Annotation(v1alpha1.AnnotationOwner) != ""):
		return "belongs to another Plan"
	case entry.Stage != "" && !r.leaving[entry.Ref] && r.owner.owns(object, entry):
		return "is still in use"
	}
	return ""
}

// visitAll visits the objects of every kind, in one namespace or everywhere. It
// skips the kinds that Segue may not list: of those it has made no children, since
// it watches what it makes.
func visitAll(ctx context.Context, client *kube.Client, namespace, selector string, visit func(*kube.Object) bool) error {
	kinds, failed, err := client.DiscoverAll(ctx)
	if err != nil {
		return err
	}
	more := true
	for _, kind := range kinds {
		if namespace != "" && !kind.Namespaced {
			continue
		}
		err := client.Visit(ctx, kind, namespace, selector, func(object *kube.Object) bool {
			more = visit(object)
			return more
		})
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
			return fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
		if !more {
			return nil
		}
	}
	if len(failed) > 0 {
		return failed[slices.Min(slices.Collect(maps.Keys(failed)))]
	}
	return nil
}
