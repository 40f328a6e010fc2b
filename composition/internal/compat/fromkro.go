package compat

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// A take-over from kro has no step of its own at the start: each stage adopts the children that it
// renders. The instance keeps kro's finalizer and kro's record of its children until all stages
// are healthy, so a deletion before then still finds the rest, and nothing else has to be stored.

// ComesFromKro says whether a facade is an instance of kro whose take-over is not complete.
func ComesFromKro(operation v1alpha1.Operation, facade *kube.Object) bool {
	return operation.TakeOverFrom == v1alpha1.PredecessorKro && facade != nil && kro.IsMarked(facade)
}

// KroChild is an object that kro made for an instance, and that Segue has not taken.
type KroChild struct {
	// Object has only the metadata.
	*kube.Object

	Kind kube.Kind
}

// KroChildren lists the children of a facade that are still kro's, in kro's order of applying.
func KroChildren(ctx context.Context, set apply.Set, facade *kube.Object) ([]KroChild, error) {
	groupKinds, namespaces := kro.WhereChildrenAre(facade)
	selector := kro.InstanceOf(facade.Ref(), facade.GetUID()).Selector()
	owner := set.Owner()
	var children []KroChild
	for _, groupKind := range groupKinds {
		kind, err := set.Cache.Kind(ctx, groupKind.WithVersion(""))
		if kube.IsUnknownKind(err) {
			err = confirmRemoved(ctx, set, groupKind)
			if err == nil {
				continue
			}
		}
		if err != nil {
			return nil, fmt.Errorf("looking for the children that kro made: %w", err)
		}
		scopes := namespaces
		if !kind.Namespaced {
			scopes = []string{""}
		}
		for _, namespace := range scopes {
			err := set.Client.Visit(ctx, kind, namespace, selector, func(member *kube.Object) bool {
				if owner.Inherits(member) {
					children = append(children, KroChild{Object: member, Kind: kind})
				}
				return true
			})
			if err != nil {
				return nil, fmt.Errorf("looking for the children that kro made: listing %s: %w", kind.Resource, err)
			}
		}
	}
	slices.SortStableFunc(children, func(a, b KroChild) int { return cmp.Compare(kro.ApplyOrder(a.Object), kro.ApplyOrder(b.Object)) })
	return children, nil
}

// confirmRemoved fails unless a kind that is not served is gone, and its objects with it.
func confirmRemoved(ctx context.Context, set apply.Set, kind schema.GroupKind) error {
	removed, err := set.Cache.KindRemoved(ctx, kind)
	if err == nil && !removed {
		return fmt.Errorf("the kind %s exists but is not served: serve a version of its CRD", kind)
	}
	return err
}

// RecordKroChildren is for a facade that is deleted before its take-over is complete. It adds the
// children that are still kro's to the inventory. Each step of kro's order becomes a stage after
// the facade's own, so they go first, and in reverse.
func RecordKroChildren(ctx context.Context, set apply.Set, facade *kube.Object) error {
	children, err := KroChildren(ctx, set, facade)
	if err != nil {
		return err
	}
	for _, child := range children {
		entry := set.Inventory.Entry(child.Ref())
		if entry.UID != child.GetUID() {
			stage := cmp.Or(entry.Stage, fmt.Sprintf("kro-%d", kro.ApplyOrder(child.Object)))
			set.Inventory.Add(plan.Entry{Ref: child.Ref(), Version: child.Kind.Version, Stage: stage, UID: child.GetUID()})
		}
	}
	return nil
}

// UnmarkKroInstance returns the merge patch of metadata that completes a take-over. A label or an
// annotation stays if a child has its key beyond its own metadata: a template that copies the
// facade's into a pod template would otherwise restart the Pods.
func UnmarkKroInstance(ctx context.Context, set apply.Set, facade *kube.Object) (map[string]any, error) {
	var contents []string
	for _, entry := range set.Inventory.All() {
		child, err := set.FindChild(ctx, entry)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", entry.Ref, err)
		}
		if child != nil {
			content := maps.Clone(child.Object)
			delete(content, "metadata")
			delete(content, "status")
			text, _ := json.Marshal(content) // decoded JSON always encodes
			contents = append(contents, string(text))
		}
	}
	return kro.UnmarkInstance(facade, func(key string) bool {
		return slices.ContainsFunc(contents, func(content string) bool { return strings.Contains(content, key) })
	}), nil
}
