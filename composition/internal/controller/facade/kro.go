package facade

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compat"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// comesFromKro says whether the facade is being taken over from kro. A Composition that has never
// been valid takes nothing over.
func (s *Scope) comesFromKro() bool {
	return s.Served != nil && s.Served.Catalog.Current() != nil && compat.ComesFromKro(s.Served.Operation, s.Facade)
}

// completeTakeOver returns the result of a run, with what the end of the take-over adds to it. All
// stages must be healthy, the Plan stored and Segue's finalizer on.
func (r stageRunner) completeTakeOver(ctx context.Context, s *Scope, result pipeline.Result) pipeline.Result {
	changed, err := r.plans.facades.leaveKro(ctx, s, r.children.of(s))
	if err != nil {
		problem := diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
		result.Override(problem)
		result.Recheck = result.Recheck.Merge(requeue.ForError(err))
	} else if changed {
		// The stages have seen labels that are now gone, and no event follows a reconcile's own write.
		result.Recheck = result.Recheck.Merge(requeue.WithBackoff(requeue.StaleRead))
	}
	return result
}

// leaveKro releases the children of kro that no stage renders, and then takes kro's finalizer
// and marks off the facade. It says whether the facade has changed.
func (c facadeClient) leaveKro(ctx context.Context, s *Scope, children apply.Set) (changed bool, err error) {
	unrendered, err := compat.KroChildren(ctx, children, s.Facade)
	if err != nil {
		return false, err
	}
	for _, child := range unrendered {
		if err := children.ReleaseInherited(ctx, child.Kind, child.Ref()); err != nil {
			return false, fmt.Errorf("releasing %s, which kro made and no stage renders: %w", child.Ref(), err)
		}
		message := fmt.Sprintf("kro made %s, and no stage renders it as a child, so it is left in place: delete it if nothing needs it", child.Ref())
		s.announce(pipeline.Event{Warning: true, Reason: "LeftBehind", Message: message})
	}
	patch, err := compat.UnmarkKroInstance(ctx, children, s.Facade)
	if err != nil || len(patch) == 0 {
		return false, err
	}
	updated, err := c.client.PatchMetadata(ctx, s.Kind, s.Facade, patch)
	if err != nil {
		return false, staleIfChanged(fmt.Errorf("removing kro's finalizer from the facade: %w", err))
	}
	s.announce(pipeline.Event{Reason: "TakenOver", Message: "The facade and its children are taken over from kro"})
	return true, recordFacadeWrite(s, updated)
}

// removeKroFinalizer is for a facade whose children have gone. It returns the facade as it is
// afterwards, as far as its finalizers go.
func (c facadeClient) removeKroFinalizer(ctx context.Context, s *Scope) (*kube.Object, error) {
	if err := c.client.RemoveFinalizer(ctx, s.Kind, s.Facade, kro.Finalizer); err != nil {
		return nil, fmt.Errorf("removing kro's finalizer from the facade: %w", err)
	}
	left := kube.NewObject(s.Facade.DeepCopy().Object)
	left.SetFinalizers(slices.DeleteFunc(left.GetFinalizers(), func(name string) bool { return name == kro.Finalizer }))
	return left, nil
}

// awaitsTakeOver says whether a deletion has to wait for the first reconcile of the Composition,
// which enqueues the facade. If the Plan went first, nothing would tell that the children which
// are still kro's were meant to be orphaned.
func (d deleter) awaitsTakeOver(s *Scope) bool {
	if s.Served != nil || !kro.IsMarked(s.Facade) {
		return false
	}
	claimants := crdschema.Claimants(d.compositions.List(), s.crdName())
	return len(claimants) > 0 && compat.ComesFromKro(claimants[0].Spec.Operation, s.Facade)
}
