package status

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/status/pods"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Reader reads trees. It remembers only the cluster's kinds.
type Reader struct {
	kinds cluster.Kinds
	// rediscovered holds the unknown kinds for which discovery has been repeated, so that each
	// costs only one.
	rediscovered map[schema.GroupKind]bool
}

// NewReader returns a Reader that starts with these kinds.
func NewReader(kinds cluster.Kinds) *Reader {
	return &Reader{kinds: kinds, rediscovered: map[schema.GroupKind]bool{}}
}

// Read returns a facade's whole tree. One that does not exist is Gone.
func (r *Reader) Read(ctx context.Context, c *cluster.Cluster, kind cluster.Kind, namespace, name string) (*Facade, error) {
	f, err := r.read(ctx, c, kind, kind.Ref(namespace, name), nil)
	if err != nil {
		return nil, err
	}
	finder := pods.NewFinder(c)
	r.findCauses(ctx, finder, f)
	f.Unread = finder.Unread
	// The Finder takes an interrupted request for one more thing that it cannot read.
	return f, context.Cause(ctx)
}

// findCauses gives the unhealthy workloads in a tree the causes of their Pods.
func (r *Reader) findCauses(ctx context.Context, finder *pods.Finder, f *Facade) {
	for _, stage := range f.Stages {
		for i := range stage.Objects {
			object := &stage.Objects[i]
			kind, known := r.kinds.Find(plan.RefOf(object.ObjectReference).GroupKind())
			switch {
			case object.Facade != nil:
				r.findCauses(ctx, finder, object.Facade)
			case known && !kind.Facade && (object.State == Unhealthy || object.State == Drifted):
				object.Causes = finder.Causes(ctx, kind.Kind, object.Namespace, object.Name, stage.manifest)
			}
		}
	}
}

func (r *Reader) read(ctx context.Context, c *cluster.Cluster, kind cluster.Kind, ref kube.Ref, above []kube.Ref) (*Facade, error) {
	facade, err := c.Object(ctx, kind.Kind, ref.Namespace, ref.Name)
	if err != nil {
		return nil, err
	} else if facade == nil {
		return &Facade{ObjectReference: plan.Reference(ref, kind.Version), State: Gone}, nil
	}
	stored, err := c.Plan(ctx, kind.Kind, ref)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	f := describe(kind, facade, stored)
	if err != nil {
		f.Hidden = "you may not read the Plans in the namespace " + plan.Namespace(ref) + ", which the ClusterRole segue-view allows"
	}
	for _, stage := range f.Stages {
		for i := range stage.Objects {
			if err := r.nest(ctx, c, &stage.Objects[i], append(slices.Clip(above), ref)); err != nil {
				return nil, err
			}
		}
	}
	f.collectBlockers()
	return f, nil
}

// nest gives a child its own tree, if it is a facade that the user may read.
func (r *Reader) nest(ctx context.Context, c *cluster.Cluster, object *Object, above []kube.Ref) (err error) {
	ref := plan.RefOf(object.ObjectReference)
	kind, known := r.kinds.Find(ref.GroupKind())
	if !known && object.State != Unknown && !r.rediscovered[ref.GroupKind()] {
		r.rediscovered[ref.GroupKind()] = true
		r.kinds, err = c.Kinds(ctx)
		if err != nil {
			return err
		}
		kind, _ = r.kinds.Find(ref.GroupKind())
	}
	// Avoid a cycle: a shared child may be one of the facade's own ancestors.
	if !kind.Facade || slices.Contains(above, ref) {
		return nil
	}
	nested, err := r.read(ctx, c, kind, ref, above)
	if apierrors.IsForbidden(err) {
		return nil
	} else if err == nil && nested.State != Gone {
		object.Facade = nested
	}
	return err
}

// List describes the facades of some kinds that match a selector, in a namespace, or in all
// if that is empty. It reads no child. Of several kinds, it leaves out those that the user
// may not list.
func List(ctx context.Context, c *cluster.Cluster, kinds cluster.Kinds, namespace string, selector labels.Selector) ([]*Facade, error) {
	facades := []*Facade{}
	plans := map[string]map[kube.Ref]*v1alpha1.Plan{}
	refused := 0
	for _, kind := range kinds {
		objects, err := c.Objects(ctx, kind.Kind, namespace, client.MatchingLabelsSelector{Selector: selector})
		if apierrors.IsForbidden(err) && refused+1 < len(kinds) {
			refused++
			continue
		} else if err != nil {
			return nil, err
		}
		for _, object := range objects {
			planNamespace := namespace
			if planNamespace != "" {
				planNamespace = plan.Namespace(object.Ref())
			}
			_, read := plans[planNamespace]
			if !read {
				plans[planNamespace], err = c.Plans(ctx, planNamespace)
				if err != nil && !apierrors.IsForbidden(err) {
					return nil, err
				}
			}
			facades = append(facades, describe(kind, object, plans[planNamespace][object.Ref()]))
		}
	}
	return facades, nil
}
