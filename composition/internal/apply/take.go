package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// A child moves to another facade in one write, which changes its ownership metadata and names the
// resource version that was read. The giver's deletes name one too, so only one of the two wins.
// The taker's stored inventory has the object before that write, and the giver's until after it.

// Givers are the facades whose children a Set may take.
type Givers interface {
	// Offer says whether the facade that has an object lets this one take it.
	Offer(ctx context.Context, live *kube.Object) (Offer, error)
	// FinishedJob returns the outcome that a giver has recorded for a Job, or nil.
	FinishedJob(ref kube.Ref) *v1alpha1.FinishedJob
}

// Offer is another facade's answer about one of its children. The zero value is no.
type Offer struct {
	// From is the giver's inventory, if the object may be taken now.
	From *plan.Inventory
	// Awaited says why the answer may yet become yes, or is empty.
	Awaited string
}

// takeOffered takes those of a stage's objects that have met another facade's child, and are offered.
func (s Set) takeOffered(ctx context.Context, stage string, objects []*manifest.Object, results []Result) {
	for i, result := range results {
		conflict, ok := errors.AsType[*OwnershipError](result.Err)
		if !ok || !conflict.Movable || s.Givers == nil {
			continue
		}
		offer, err := s.Givers.Offer(ctx, result.Before)
		conflict.Awaited = offer.Awaited
		if err != nil {
			results[i].Err = fmt.Errorf("asking whether it is handed over: %w", err)
		} else if offer.From != nil {
			results[i] = s.take(ctx, stage, objects[i], result.Before, offer.From)
			results[i].Before = result.Before
		}
	}
}

// take makes an offered object a child, and then applies its manifest.
func (s Set) take(ctx context.Context, stage string, object *manifest.Object, live *kube.Object, from *plan.Inventory) Result {
	// After a crash, the UID may be the only proof that the object is the facade's.
	entry := s.Inventory.Entry(object.Ref)
	entry.UID, entry.Fields, entry.Keep = live.GetUID(), "", from.Entry(object.Ref).Keep
	s.Inventory.Add(entry)
	s.Inventory.EditRelations(func(r *plan.Relations) { r.Received = true })
	if err := s.Store.StoreInventory(ctx); err != nil {
		return Result{Err: err}
	}
	if err := s.Inputs.ConfirmInputs(ctx); err != nil {
		return Result{Err: err}
	}

	c := s.child(s.Owner(), stage, object)
	taken, err := c.takeFrom(ctx, ownerOf(from.Facade, from.Name), live)
	if err != nil {
		return Result{Err: err}
	}
	if s.Operation.Approval != "" && s.Operation.Approval != v1alpha1.ApprovalNever {
		// The next run sees what the manifest changes, and asks for an Approval if that needs one.
		return Result{Live: taken, Action: Moved, Err: kube.Stale(errors.New("it has just been taken over"))}
	}
	result := c.execute(ctx, taken, c.decide(taken))
	if isChanged(result.Err) {
		result.Err = kube.Stale(result.Err)
	}
	if result.Action != Replaced {
		result.Action = Moved
	}
	return result
}

// takeFrom gives an object this facade's ownership metadata, and the fields that the giver has applied.
func (c child) takeFrom(ctx context.Context, giver Owner, live *kube.Object) (*kube.Object, error) {
	entries, err := c.readFields(ctx, live)
	if err != nil {
		return nil, err
	}
	patch := c.owner.missingMetadata(c.desired, live)
	if giver.manager != c.owner.manager && slices.ContainsFunc(entries, giver.manages) {
		entries = slices.DeleteFunc(entries, c.owner.manages)
		for i, entry := range entries {
			if giver.manages(entry) {
				entries[i].Manager = c.owner.manager + entry.Manager[len(giver.manager):]
			}
		}
		patch["managedFields"] = entries
	}
	// The garbage collector would delete the object with the giver's Plan.
	others, namesPlan := giver.otherOwners(live)
	if namesPlan {
		patch["ownerReferences"] = others
	}
	return c.patch(ctx, live, patch)
}

func (o Owner) manages(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == o.manager || entry.Manager == o.updater()
}

// inheritJobs gives the inventory the outcomes of the Jobs that have finished for a giver. One that
// its TTL has removed would otherwise run again.
func (s Set) inheritJobs(objects []*manifest.Object) {
	if s.Givers == nil {
		return
	}
	for _, object := range objects {
		entry := s.Inventory.Entry(object.Ref)
		if object.GroupKind() == kube.Jobs.GroupKind() && entry.UID == "" && entry.Finished == nil {
			s.Inventory.RecordJobOutcome(object.Ref, s.Givers.FinishedJob(object.Ref))
		}
	}
}

// ForgetMoved is for a facade that offers all its children. It takes those that another facade now
// has out of the inventory, and records that they have moved.
func (s Set) ForgetMoved(ctx context.Context) error {
	entries := s.Inventory.All()
	objects := make([]*kube.Object, len(entries))
	errs := make([]error, len(entries))
	span{end: len(entries)}.inParallel(func(i int) { objects[i], errs[i] = s.Find(ctx, entries[i]) })
	for i, live := range objects {
		entry := entries[i]
		if errs[i] != nil {
			return fmt.Errorf("reading %s: %w", entry.Ref, errs[i])
		}
		if live == nil || s.Owner().Owns(live, entry) {
			continue
		}
		_, isChild := NamedFacade(live)
		if isChild && (entry.UID == live.GetUID() || entry.Restored) {
			s.Inventory.EditRelations(func(r *plan.Relations) { r.Moved = append(r.Moved, entry.Ref) })
		}
		s.Inventory.Forget(entry.Ref)
	}
	return nil
}
