package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Object reads an object of any kind. It returns nil if there is none.
func (c *Cluster) Object(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := kind.Ref(namespace, name)
	if err := c.ensureWatch(ctx, kind, ref.Namespace, named(name)); err != nil {
		return nil, err
	}
	object, err := c.Kube.Get(ctx, kind, namespace, name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return object, nil
}

// Objects lists a kind's objects. An empty namespace means all.
func (c *Cluster) Objects(ctx context.Context, kind kube.Kind, namespace string, options ...client.ListOption) ([]*kube.Object, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, kind, kind.Ref(namespace, "").Namespace, &list, options...); err != nil {
		return nil, err
	}
	objects := make([]*kube.Object, len(list.Items))
	for i, item := range list.Items {
		objects[i] = kube.NewObject(item.Object)
	}
	return objects, nil
}

// Get reads an object of one of Segue's kinds, and says whether it exists.
func (c *Cluster) Get(ctx context.Context, kind kube.Kind, namespace, name string, into client.Object) (bool, error) {
	// The mapping fails if Segue is not installed, which a Get would report as a missing
	// object.
	if _, err := c.Client.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return false, err
	}
	if err := c.ensureWatch(ctx, kind, namespace, named(name)); err != nil {
		return false, err
	}
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into); kube.IsAbsent(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("reading %s: %w", kind.Ref(namespace, name), err)
	}
	return true, nil
}

// List reads the objects of a kind into a list.
func (c *Cluster) List(ctx context.Context, kind kube.Kind, namespace string, into client.ObjectList, options ...client.ListOption) error {
	selected := (&client.ListOptions{}).ApplyOptions(options).AsListOptions()
	if err := c.ensureWatch(ctx, kind, namespace, selectors{labels: selected.LabelSelector, fields: selected.FieldSelector}); err != nil {
		return err
	}
	if err := c.Client.List(ctx, into, append(options, client.InNamespace(namespace))...); err != nil {
		return fmt.Errorf("listing %s: %w", kind.Resource, err)
	}
	return nil
}

// Composition reads a Composition. If there is none, the error names those there are.
func (c *Cluster) Composition(ctx context.Context, name string) (*v1alpha1.Composition, error) {
	composition := &v1alpha1.Composition{}
	if found, err := c.Get(ctx, kube.Compositions, "", name, composition); found || err != nil {
		return composition, err
	}
	others, _ := c.Compositions(ctx) // only for the message
	if len(others) == 0 {
		return nil, fmt.Errorf("there is no Composition %q", name)
	}
	var names []string
	for _, other := range others {
		names = append(names, other.Name)
	}
	return nil, fmt.Errorf("there is no Composition %q; there are %s", name, strings.Join(names, ", "))
}

// Plan reads a facade's Plan. It returns nil if there is none.
func (c *Cluster) Plan(ctx context.Context, kind kube.Kind, facade kube.Ref) (*v1alpha1.Plan, error) {
	return plan.Find(kind.Resource, facade, func(namespace, name string) (*v1alpha1.Plan, error) {
		stored := &v1alpha1.Plan{}
		found, err := c.Get(ctx, plan.Kind, namespace, name, stored)
		if !found {
			return nil, err
		}
		return stored, err
	})
}

// Plans lists the Plans of a namespace, or of all, by their facades.
func (c *Cluster) Plans(ctx context.Context, namespace string) (map[kube.Ref]*v1alpha1.Plan, error) {
	var list v1alpha1.PlanList
	if err := c.List(ctx, plan.Kind, namespace, &list); err != nil {
		return nil, err
	}
	plans := make(map[kube.Ref]*v1alpha1.Plan, len(list.Items))
	for i := range list.Items {
		stored := &list.Items[i]
		if facade, resource, ok := plan.FacadeOf(stored); ok && stored.Namespace == plan.Namespace(facade) && slices.Contains(plan.Names(resource, facade), stored.Name) {
			plans[facade] = stored
		}
	}
	return plans, nil
}
