package facade

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// deleter tears down the children of a facade that is being deleted, or is gone.
type deleter struct {
	facades            facadeClient
	plans              planStore
	inventories        inventoryOpener
	children           childSets
	policies           deletionPolicies
	expectations       *Expectations
	compositions       *store.Compositions
	relatives          relatives
	protector          protector
	enqueueComposition func(name string)
}

// reconcile tears down a facade that is being deleted.
func (d deleter) reconcile(ctx context.Context, s *Scope) (requeue.Requeue, error) {
	uid := s.Facade.GetUID()
	// An instance of kro that is being deleted can get no new finalizer, so kro's stands in for Segue's.
	isHeld := s.hasFinalizer() || s.comesFromKro()
	if !isHeld && (s.Plan == nil || plan.FacadeUID(s.Plan) != uid) {
		return requeue.Requeue{}, nil // Segue never made anything for it
	}
	if d.awaitsTakeOver(s) {
		return requeue.Requeue{}, nil
	}
	stillWaiting := d.foregroundWait(s, uid).requeue(ctx, s.Request.Reader)
	if !stillWaiting.IsZero() {
		return stillWaiting, nil
	}
	blocked := func(err error) (requeue.Requeue, error) { return s.stop(v1alpha1.ReasonDeletionBlocked, err) }

	// The cache may not show yet that an orphaning delete has taken the Plan's owner.
	if err := d.plans.loadLiveForDeletion(ctx, s); err != nil {
		return blocked(err)
	}
	expected := d.expectations.get(s.Request.Ref)
	if s.Plan == nil && (!isHeld || expected.childrenDeleted == uid) {
		return requeue.Requeue{}, d.finish(ctx, s, uid)
	}
	orphaned := isOrphaning(s.Facade) || expected.orphaned == uid
	if orphaned {
		if err := d.plans.removeOwner(ctx, s); err != nil {
			return blocked(err)
		}
	}
	config, err := d.policies.current(ctx, s)
	if err != nil {
		return blocked(err)
	}
	if err := d.inventories.open(ctx, s, config); err != nil {
		return blocked(err)
	}
	if s.comesFromKro() {
		if err := compat.RecordKroChildren(ctx, d.children.of(s), s.Facade); err != nil {
			return blocked(err)
		}
	}
	return d.teardown(ctx, s, orphaned || !mayDeleteChildren(s.Plan, uid, config))
}

// mayDeleteChildren says whether it is certain that a facade's children were meant to go
// with it. config is nil if no Composition serves the kind.
//
// A Plan that has lost its owner shows an orphaning delete. A Plan from before a restore
// cannot tell how the facade was deleted. Without a Plan and a Composition, nothing tells
// the policy. In all three cases the children stay, because that mistake can be fixed.
func mayDeleteChildren(stored *v1alpha1.Plan, facade types.UID, config *plan.DeletionConfig) bool {
	if stored == nil {
		return config != nil
	}
	return plan.OwnedByFacade(stored) && plan.FacadeUID(stored) == facade
}

// reconcileOrphanedPlan deals with a Plan whose facade is gone. Either someone took the
// facade's finalizer off, or the Plan was restored from a backup ahead of the facade.
func (d deleter) reconcileOrphanedPlan(ctx context.Context, s *Scope) (requeue.Requeue, error) {
	gone, err := d.confirmFacadeIsGone(ctx, s)
	if err != nil {
		return requeue.Requeue{}, err
	} else if !gone {
		return requeue.WithBackoff(requeue.Unwatched), nil
	}
	if err := d.plans.loadLive(ctx, s); err != nil || s.Plan == nil {
		return requeue.Requeue{}, err
	}
	if s.Plan.Inventory == nil || s.Plan.Status.PlanUID != s.Plan.UID {
		// This is not the Plan that Segue stored. The children keep their labels, by which a
		// restored facade finds them.
		if s.Plan.DeletionTimestamp == nil {
			return requeue.Requeue{}, nil
		}
		return requeue.Requeue{}, d.plans.removeFinalizer(ctx, s)
	}

	config, err := d.policies.current(ctx, s)
	if err != nil {
		return requeue.Requeue{}, err
	}
	s.inventory = plan.Open(s.Plan)
	d.inventories.resumeSearch(ctx, s)
	if config != nil {
		s.inventory.SetDeletionConfig(*config)
	}
	orphaned := !plan.OwnedByFacade(s.Plan) || d.expectations.get(s.Request.Ref).orphaned == plan.FacadeUID(s.Plan)
	return d.teardown(ctx, s, orphaned)
}

// confirmFacadeIsGone asks the server for the facade or, if its kind is not served, for the kind.
func (d deleter) confirmFacadeIsGone(ctx context.Context, s *Scope) (bool, error) {
	if !s.KindExists() {
		return s.Request.Reader.KindRemoved(ctx, s.Request.Ref.GroupKind())
	}
	err := d.facades.confirm(ctx, s)
	return err == nil, err
}

// teardown deletes the children, or with orphan only releases them, as far as that goes now.
func (d deleter) teardown(ctx context.Context, s *Scope, orphan bool) (requeue.Requeue, error) {
	orphan = orphan || s.inventory.DeletionConfig().DeletionPolicy == v1alpha1.DeletionPolicyOrphan
	if hold := d.findHold(ctx, s); hold != nil {
		return d.wait(ctx, s, orphan, pipeline.Stopped(hold))
	}
	if !orphan && s.inventory.IsOnDeleteDue() {
		result := d.runOnDelete(ctx, s)
		if result.Blocker() != nil {
			return d.wait(ctx, s, orphan, result)
		}
		s.announceRun(result)
	}
	earlier := d.foregroundWait(s, s.inventory.Facade.UID)
	begun := blockedStages(s.Plan)
	if earlier != nil {
		earlier.restore(s.inventory)
		begun = append(begun, earlier.begun...)
	}
	postDelete := func(stage string) pipeline.Result { return d.runPostDelete(ctx, s, stage) }
	teardown := pipeline.Teardown(ctx, d.children.of(s), pipeline.TeardownInput{Inventory: s.inventory, Orphan: orphan, Begun: begun, PostDelete: postDelete})
	learnFromTeardown(ctx, s, teardown.Failures)
	for _, event := range teardown.Events {
		s.announce(event)
	}
	teardown.Events = nil
	if err := d.plans.checkShard(s); err != nil {
		return requeue.Requeue{}, err
	}
	if orphan && len(teardown.Abandoned) > 0 && s.Plan != nil {
		// An abandoned child may still name the Plan as its owner, and would go with it.
		if err := d.plans.markDeleted(ctx, s, metav1.DeletePropagationOrphan); err != nil {
			return requeue.Requeue{}, err
		}
	}
	for _, child := range teardown.Abandoned {
		d.announceOnComposition(s, pipeline.Event{Warning: true, Reason: "LeftBehind", Message: fmt.Sprintf("The deletion of %s had to leave %s", s.Request.Ref, child)})
	}
	if teardown.Blocker() == nil {
		return requeue.Requeue{}, d.finish(ctx, s, s.inventory.Facade.UID)
	}

	now := time.Now()
	waiting := newForegroundWait(s, teardown, earlier, now)
	if waiting != nil {
		d.expectations.edit(s.Request.Ref, func(e *expectation) { e.foreground = waiting })
		return requeue.After(waiting.until.Sub(now), requeue.ForegroundDeletion), nil
	}
	return d.wait(ctx, s, orphan, teardown.Result)
}

// wait stores how far a deletion has come, and leaves what blocks it for the exit.
func (d deleter) wait(ctx context.Context, s *Scope, orphan bool, result pipeline.Result) (requeue.Requeue, error) {
	redactJobOutcomes(s)
	// A rebuilt Plan gets its owner, or the next reconcile would take it for orphaned. A
	// namespace that is being deleted takes no Plan. Then each reconcile rebuilds it.
	rebuilt := s.Plan == nil
	if err := d.plans.store(ctx, s, rebuilt && !orphan); err != nil && !rebuilt {
		return requeue.Requeue{}, err
	}
	s.outcome = &outcome{result: result}
	return requeue.Requeue{}, nil
}

// foregroundWait returns the wait that an earlier teardown of a facade has begun, or nil.
func (d deleter) foregroundWait(s *Scope, facade types.UID) *foregroundWait {
	waiting := d.expectations.get(s.Request.Ref).foreground
	if waiting == nil || waiting.facade != facade {
		return nil
	}
	return waiting
}

// blockedStages returns the stages at which a Plan shows its teardown to be blocked. It
// returns nil if the Plan shows no teardown.
func blockedStages(stored *v1alpha1.Plan) []string {
	if stored == nil || stored.Status.Stage == "" {
		return nil
	}
	ready := meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.ConditionReady)
	if ready == nil || ready.Reason != v1alpha1.ReasonDeletionBlocked {
		return nil
	}
	stages := []string{stored.Status.Stage}
	for _, blocker := range stored.Status.Blockers {
		stages = append(stages, blocker.Stage)
	}
	return stages
}

// announceOnComposition is for an event that the facade's namespace may no longer take.
func (d deleter) announceOnComposition(s *Scope, event pipeline.Event) {
	announced := announcement{Event: event}
	if composition := d.compositions.Get("", s.inventory.DeletionConfig().Composition); composition != nil {
		announced.subject = composition
	}
	s.events = append(s.events, announced)
}

// finish removes the Plan and then lets the facade go, so that whoever waits for the facade
// finds nothing left.
func (d deleter) finish(ctx context.Context, s *Scope, facade types.UID) error {
	d.expectations.edit(s.Request.Ref, func(e *expectation) { e.childrenDeleted = facade })
	if s.Plan != nil {
		if err := d.plans.remove(ctx, s); err != nil {
			return err
		}
		s.Plan = nil
	}
	if s.Facade != nil {
		if err := d.facades.removeFinalizer(ctx, s); err != nil {
			return err
		}
	}
	d.expectations.edit(s.Request.Ref, func(e *expectation) { e.finished = facade })
	d.clearBlocker(ctx, s)
	return nil
}

// clearBlocker is for a facade that outlives Segue's finalizer. What has held its deletion up is
// no longer true, and no later reconcile would say so.
func (d deleter) clearBlocker(ctx context.Context, s *Scope) {
	if s.Facade == nil || len(s.Facade.GetFinalizers()) < 2 || conditions.CurrentReady(s.Facade)["reason"] != v1alpha1.ReasonDeletionBlocked {
		return
	}
	left, _ := d.facades.client.Get(ctx, s.Kind, s.Request.Ref.Namespace, s.Request.Ref.Name) // the deletion is done in any case
	if left == nil || left.GetUID() != s.Facade.GetUID() {
		return
	}
	s.Facade = left
	s.uncached = true
	message := "its children are gone, and it waits for the finalizers of others: " + strings.Join(left.GetFinalizers(), ", ")
	s.outcome = &outcome{result: pipeline.Stopped(diag.Wait(diag.ChildTerminating, v1alpha1.ReasonDeletionBlocked, message)), facadeOnly: true}
}

// deletionPolicies finds out how a facade's children are to be deleted.
type deletionPolicies struct {
	cache *store.Compositions
	live  *store.LiveCompositions
}

// current asks the server, because a policy is often changed just before the deletion that
// it is meant for. It returns nil if no Composition serves the kind.
func (p deletionPolicies) current(ctx context.Context, s *Scope) (*plan.DeletionConfig, error) {
	claimants := crdschema.Claimants(p.cache.List(), s.crdName())
	if len(claimants) == 0 {
		return nil, nil
	}
	composition, err := p.live.Get(ctx, claimants[0].Name)
	if err != nil {
		return nil, fmt.Errorf("reading the Composition's deletion policy: %w", err)
	} else if composition == nil {
		return nil, nil
	}
	config := plan.DeletionConfigOf(composition.Name, composition.Spec.Operation, s.Request.Ref.Namespace)
	if config.Account.Name != "" && config.Account.Namespace == "" {
		return nil, fmt.Errorf("the serviceAccount of the Composition %s needs a namespace", composition.Name)
	}
	return &config, nil
}
