// Package rollouts reads and steers the rollouts of a Composition, for the commands.
//
// Its invariants:
//   - It writes only what a user could write with kubectl: the Composition, and the
//     configurations that it names.
//   - It reports no outcome from a status that is older than the user's last edit.
//   - No facade acts on a mix of two revisions while an undo is under way.
package rollouts

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

// Fleet is a Composition and its revisions, as they were read.
type Fleet struct {
	Composition *v1alpha1.Composition
	Catalog     *revision.Catalog

	cluster *cluster.Cluster
	crd     string
}

// Read reads a Composition, and then its revisions, which are thus no older than
// its status.
func Read(ctx context.Context, c *cluster.Cluster, name string) (*Fleet, error) {
	composition, err := c.Composition(ctx, name)
	if err != nil {
		return nil, err
	}
	var list v1alpha1.CompositionRevisionList
	if err := c.List(ctx, kube.Revisions, "", &list, client.MatchingFields{"spec.composition": name}); err != nil {
		return nil, err
	}
	revisions := make([]*v1alpha1.CompositionRevision, len(list.Items))
	for i := range list.Items {
		revisions[i] = &list.Items[i]
	}
	crd := cmp.Or(composition.Status.CRD, crdschema.CRDName(composition.Spec))
	return &Fleet{Composition: composition, Catalog: revision.NewCatalog(composition, crd, revisions), cluster: c, crd: crd}, nil
}

// observed says whether the Composition's status describes its spec.
func (f *Fleet) observed() bool { return f.Composition.Status.Generation == f.Composition.Generation }

// specError returns the Composition's Error condition, if it has one for the current spec.
func (f *Fleet) specError() *metav1.Condition {
	if !f.observed() {
		return nil
	}
	return meta.FindStatusCondition(f.Composition.Status.Conditions, v1alpha1.ConditionError)
}

// member is a facade with its Plan and its revisions.
type member struct {
	facade *kube.Object
	// plan is nil until the facade's first reconcile.
	plan     *v1alpha1.Plan
	standing revision.Standing
}

// members reads the facades of every namespace.
func (f *Fleet) members(ctx context.Context) ([]member, error) {
	mapper := f.cluster.Client.RESTMapper()
	gvk, err := mapper.KindFor(runtimeschema.ParseGroupResource(f.crd).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	kind, err := kindOf(f.cluster, gvk)
	if err != nil {
		return nil, err
	}
	facades, err := f.cluster.Objects(ctx, kind, "")
	if err != nil {
		return nil, err
	}
	plans, err := f.cluster.Plans(ctx, "")
	if err != nil {
		return nil, err
	}
	members := make([]member, len(facades))
	for i, facade := range facades {
		stored := plans[facade.Ref()]
		members[i] = member{facade, stored, revision.StandingOf(facade, stored)}
	}
	return members, nil
}

func kindOf(c *cluster.Cluster, gvk runtimeschema.GroupVersionKind) (kube.Kind, error) {
	mapping, err := c.Client.RESTMapper().RESTMapping(gvk.GroupKind(), gvk.Version)
	if err != nil {
		return kube.Kind{}, err
	}
	return kube.Kind{GroupVersionKind: gvk, Resource: mapping.Resource.Resource, Namespaced: mapping.Scope.Name() == meta.RESTScopeNameNamespace}, nil
}

// Label names a revision with its sequence and version.
func Label(r *v1alpha1.CompositionRevision) string {
	if r.Spec.Version == "" {
		return fmt.Sprintf("%s (sequence %d)", r.Name, r.Rollout.Sequence)
	}
	return fmt.Sprintf("%s (sequence %d, version %s)", r.Name, r.Rollout.Sequence, r.Spec.Version)
}
