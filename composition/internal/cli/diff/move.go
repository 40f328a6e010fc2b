package diff

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
)

// In a cluster, a taker waits until the giver's Plan offers the object. No dry run stores a Plan. So a
// run takes every object that a relative has, and settleMoves then checks that the relative lets it go.

// giver is the facade from which an object would be taken.
type giver struct {
	facade kube.Ref
	// offers says that it lets the object go, whatever its own run finds.
	offers bool
}

// relatives implements family.Cluster.
type relatives struct{ *Differ }

func (d relatives) FacadeKind(ctx context.Context, groupKind schema.GroupKind) (kube.Kind, bool, error) {
	kind, err := d.cluster.Kind(ctx, groupKind.WithVersion(""))
	if kube.IsUnknownKind(err) {
		return kind, false, nil
	}
	return kind, err == nil && d.isFacade(kind), err
}

func (d relatives) Facade(ctx context.Context, kind kube.Kind, ref kube.Ref, _ bool) (*kube.Object, *v1alpha1.Plan, error) {
	stored, err := d.planOf(ctx, ref, kind.Resource)
	if err != nil {
		return nil, nil, err
	}
	if e, ok := d.edits[ref]; ok {
		return e.after, stored, nil
	}
	facade, err := d.cluster.Get(ctx, kind, ref.Namespace, ref.Name)
	return facade, stored, err
}

// Offer implements apply.Givers.
func (r *run) Offer(ctx context.Context, live *kube.Object) (apply.Offer, error) {
	tree := family.Tree{Cluster: relatives{r.differ}}
	theirs, err := tree.Holder(ctx, live)
	if err != nil || len(theirs.Members) == 0 {
		return apply.Offer{}, err
	}
	// The facades that a run renders may not exist yet, so only the first is looked up.
	var takers []*kube.Object
	top := r
	for ; top.input.parent != nil; top = top.input.parent {
		takers = append(takers, top.input.facade)
	}
	own, err := tree.Lineage(ctx, &family.Member{Ref: top.input.facade.Ref(), Facade: top.input.facade})
	if err != nil {
		return apply.Offer{}, err
	}
	for _, m := range own.Members {
		takers = append(takers, m.Facade)
	}

	holder := theirs.Members[0]
	agreed := slices.ContainsFunc(theirs.Members, func(m *family.Member) bool {
		return slices.ContainsFunc(takers, func(taker *kube.Object) bool { return family.Agree(m.Facade, taker) })
	})
	if !agreed && theirs.Root().Ref != own.Root().Ref {
		return apply.Offer{}, nil
	}
	r.givers[live.Ref()] = giver{facade: holder.Ref, offers: agreed || holder.Inventory.Entry(live.Ref()).Offered}
	return apply.Offer{From: holder.Inventory}, nil
}

// FinishedJob implements apply.Givers. A Job that its TTL has removed is shown as created.
func (r *run) FinishedJob(kube.Ref) *v1alpha1.FinishedJob { return nil }

// settleMoves takes the giver's side of each move out of the findings, since nothing is deleted or
// released there. If no giver would let the object go, the taker fails.
func settleMoves(all []*finding) {
	for _, taker := range all {
		for _, c := range slices.Clone(taker.Changes) {
			object := kube.Ref(c.Ref)
			from, isTaken := taker.taken[object]
			if !isTaken || c.Action != report.Move && c.Action != report.Replace {
				continue
			}
			for _, other := range all {
				from.offers = other.dropRemoval(object, from.facade) || from.offers
			}
			if !from.offers && taker.Failure == nil {
				taker.Changes = slices.DeleteFunc(taker.Changes, func(other report.Change) bool { return other.Ref == c.Ref })
				message := fmt.Sprintf("%s is also rendered by %s, which has it: render it in one of the two", object, from.facade)
				taker.Failure = &report.Failure{Reason: v1alpha1.ReasonOwnershipConflict, Remark: report.Remark{Stage: c.Stage, Message: message}}
			}
		}
	}
}

// dropRemoval takes the delete or the release of a facade's child out of a finding, with all that would
// go with the child. It says whether there was one.
func (f *finding) dropRemoval(object, of kube.Ref) bool {
	if kube.Ref(f.Ref) != of && f.goesWith[object] != of {
		return false
	}
	before := len(f.Changes)
	f.Changes = slices.DeleteFunc(f.Changes, func(c report.Change) bool {
		ref := kube.Ref(c.Ref)
		for ref != object && f.goesWith[ref].Name != "" {
			ref = f.goesWith[ref]
		}
		return ref == object && (c.Action == report.Delete || c.Action == report.Release)
	})
	return len(f.Changes) < before
}
