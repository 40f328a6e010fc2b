package pipeline

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Family is the facades that are related to a run's. Package family documents its methods.
type Family interface {
	Exists(ctx context.Context) bool
	HoldPrunes(ctx context.Context, due []plan.Entry, claimed map[kube.Ref]bool) (map[kube.Ref]string, error)
	MarkRead(ctx context.Context, source *kube.Object) error
}

func (s *scheduler) isNestedFacade(object *manifest.Object) bool {
	return !kube.IsBuiltIn(object.GroupKind()) && !isShared(object) && s.target.IsFacade(object.Kind)
}

// changesNestedFacade says whether applying some objects would create or edit a nested facade.
func (s *scheduler) changesNestedFacade(ctx context.Context, stage *compiler.Stage, objects []*manifest.Object) bool {
	return s.input.Family != nil && slices.ContainsFunc(objects, func(object *manifest.Object) bool {
		return s.isNestedFacade(object) && s.target.Current(ctx, stage.Name, object) == nil
	})
}

// Relatives learn what a stage renders from the inventory, and what its nested facades will render
// from their specs. So a stage is visible to them once all its objects are in the inventory, and all
// its nested facades are applied. It must also not read a child that has yet to recover. A Plan that
// says Unrendered goes on saying so until every stage is visible.

// recordForFamily runs before a stage's objects enter the inventory. It tells the family whether a
// change is on its way. That is stored before a nested facade can hear of the change. recorded lists
// the objects that the inventory is about to get.
func (s *scheduler) recordForFamily(ctx context.Context, stage *compiler.Stage, output *render.Output, recorded []*manifest.Object) {
	if s.input.Family == nil || stage.OnDelete {
		return
	}
	inventory := s.input.Inventory
	hasNew := slices.ContainsFunc(recorded, func(object *manifest.Object) bool {
		entry := inventory.Entry(object.Ref)
		return !isShared(object) && (entry.Stage == "" || entry.Offered)
	})
	changesNested := s.changesNestedFacade(ctx, stage, recorded)
	omitsAny := len(recorded) < len(output.Objects)+len(output.Unmapped)
	s.visible[stage.Name] = !changesNested && !omitsAny && !s.mayReadUnsettled(stage)

	unrendered := changesNested ||
		!s.allVisible() && (inventory.Relations().Unrendered || (hasNew || omitsAny) && s.input.Family.Exists(ctx))
	inventory.EditRelations(func(r *plan.Relations) { r.Unrendered = unrendered })
}

// markVisible runs after a stage's objects have been applied, or have failed to be.
func (s *scheduler) markVisible(stage *compiler.Stage, output *render.Output, objects []ObjectResult) {
	s.visible[stage.Name] = len(output.Unmapped) == 0 && !s.mayReadUnsettled(stage) && !slices.ContainsFunc(objects, func(object ObjectResult) bool {
		return !object.Applied && (object.entry.Stage == "" && !isShared(object.Desired) || s.isNestedFacade(object.Desired))
	})
}

func (s *scheduler) allVisible() bool {
	return !slices.ContainsFunc(s.program.Stages, func(stage *compiler.Stage) bool { return !s.visible[stage.Name] })
}

// offerUnrendered offers the family the objects that have left their stages.
func (s *scheduler) offerUnrendered(ctx context.Context) {
	if s.input.Family == nil {
		return
	}
	declared := s.program.StageNames()
	left := s.input.Inventory.Entries(func(entry plan.Entry) bool {
		_, rendered := s.rendered[entry.Ref]
		return !rendered && !entry.Offered && (s.recorded[entry.Stage] || !slices.Contains(declared, entry.Stage))
	})
	if len(left) > 0 && s.input.Family.Exists(ctx) {
		for _, entry := range left {
			s.input.Inventory.Offer(entry.Ref)
		}
	}
}

// withoutHeld returns the entries whose prune waits for no related facade. claimed holds the objects
// that the stages to come will render.
func (s *scheduler) withoutHeld(ctx context.Context, due []plan.Entry, claimed map[kube.Ref]bool) ([]plan.Entry, *diag.Diagnostic) {
	if len(due) == 0 || s.input.Family == nil {
		return due, nil
	}
	held, err := s.input.Family.HoldPrunes(ctx, due, claimed)
	if err != nil {
		return nil, diag.ForRequest(v1alpha1.ReasonApplyFailed, fmt.Errorf("cannot tell whether a related facade renders %s: %w", due[0].Ref, err))
	}
	for _, entry := range due {
		delete(s.held, entry.Ref)
	}
	maps.Copy(s.held, held)
	if len(held) > 0 {
		s.result.Recheck = s.result.Recheck.Merge(requeue.WithBackoff(requeue.RelatedFacade))
	}
	return slices.DeleteFunc(due, func(entry plan.Entry) bool { return held[entry.Ref] != "" }), nil
}

// awaitedObject returns the object that an apply has met, if a related facade may yet hand it over.
func awaitedObject(applied apply.Result) *kube.Object {
	conflict, ok := errors.AsType[*apply.OwnershipError](applied.Err)
	if ok && conflict.Awaited != "" {
		return applied.Before
	}
	return nil
}

// awaitedProblem is the wait for an object that a related facade may yet hand over. Only a healthy
// one lets its stage pass the gate.
func (s *scheduler) awaitedProblem(ctx context.Context, desired *manifest.Object, applied apply.Result) *diag.Diagnostic {
	problem := diag.Wait(diag.AwaitsHandOver, v1alpha1.ReasonWaitingForHandOver, fmt.Sprintf("%s: %v", desired.Ref, applied.Err))
	problem.Requeue = requeue.WithBackoff(requeue.RelatedFacade)
	if s.health(ctx, desired, applied.Before).State != health.Ready {
		problem.Code = diag.OwnershipConflict
		problem.Reason = v1alpha1.ReasonWaitingForResources
		problem.Message += ", and it is not healthy"
	}
	return problem
}

// protectSources records the facades that a stage has read with protect. The Plan is stored before
// a source gets its mark, and both before the stage's values are passed on.
func (s *scheduler) protectSources(ctx context.Context, reads []render.Read) *diag.Diagnostic {
	for _, read := range reads {
		if !read.Query.Protect || len(read.Found) == 0 {
			continue
		}
		if !read.Kind.Assumed && !s.target.IsFacade(read.Kind) {
			err := fmt.Errorf("protect works only for a source that is a facade, and %s is none: give it the label %s instead", read.Found[0], v1alpha1.LabelProtected)
			return diag.Terminal(diag.ExpanderFailed, v1alpha1.ReasonEvaluateFailed, err)
		}
		if err := s.protect(ctx, read); err != nil {
			return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
		}
	}
	return nil
}

func (s *scheduler) protect(ctx context.Context, read render.Read) error {
	if s.input.Family == nil {
		return nil
	}
	inventory := s.input.Inventory
	var sources []*kube.Object
	for _, ref := range read.Found {
		source, err := s.target.Fetch(ctx, read.Kind, ref.Namespace, ref.Name)
		if err != nil {
			return err
		}
		known := slices.Contains(inventory.Relations().Protects, ref)
		// A deletion that has begun does not stop halfway for a new reader.
		if source == nil || ref == s.input.Facade.Ref() || source.Deleting() && !known {
			continue
		}
		sources = append(sources, source)
		s.protected = append(s.protected, ref)
		if !known {
			inventory.EditRelations(func(r *plan.Relations) { r.Protects = append(r.Protects, ref) })
		}
	}
	if err := s.target.StoreInventory(ctx); err != nil {
		return err
	}
	for _, source := range sources {
		if err := s.input.Family.MarkRead(ctx, source); err != nil {
			return fmt.Errorf("marking %s as read: %w", source.Ref(), err)
		}
	}
	return nil
}

// closeRelations runs at the end of a run. Once every stage is visible, no change is on its way. Once
// every child is applied, the sources that the getters no longer read are released.
func (s *scheduler) closeRelations() {
	if !s.result.AppliedAll() || s.result.Requeue().Soon {
		return
	}
	s.result.Visible = s.allVisible()
	anyFailed := slices.ContainsFunc(s.result.Stages, func(stage StageResult) bool {
		return slices.ContainsFunc(stage.Objects, func(object ObjectResult) bool { return !object.Applied && object.entry.UID != "" })
	})
	s.input.Inventory.EditRelations(func(r *plan.Relations) {
		r.Unrendered = r.Unrendered && !s.result.Visible
		if !anyFailed {
			r.Protects = slices.DeleteFunc(r.Protects, func(ref kube.Ref) bool { return !slices.Contains(s.protected, ref) })
		}
	})
}
