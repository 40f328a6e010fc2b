package composition

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// claims decides which Composition serves a kind, and records that in its finalizer.
type claims struct {
	compositions *store.Compositions
	client       kube.Interface
	crds         crds.Writer
	history      rollout.History
	publisher    publisher
}

// claim gives the Composition its finalizer, unless another one is to serve the kind.
func (c claims) claim(ctx context.Context, s *scope) (requeue.Requeue, error) {
	claimants := crdschema.Claimants(c.compositions.List(), s.crdName)
	for _, claimant := range claimants {
		s.request.Reader.Track(kube.Compositions.Ref("", claimant.Name))
	}
	if len(claimants) == 0 || !slices.Equal(claimants, crdschema.Claimants(c.compositions.List(), s.crdName)) {
		return requeue.Soon(requeue.StaleRead), nil // one of them changed before it was tracked
	}
	winner := claimants[0].Name
	if winner != s.composition.Name {
		s.kindTaken = true
		s.problems = slices.Insert(s.problems, 0, crdschema.KindTaken(winner, s.crdName))
		c.publisher.withdraw(s)
	}
	return requeue.Requeue{}, c.setFinalizer(ctx, s, !s.kindTaken)
}

// releaseIfDeleted lets a deleted Composition go, once the server confirms that it has no facades.
func (c claims) releaseIfDeleted(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.composition.DeletionTimestamp == nil || len(s.members) > 0 {
		return requeue.Requeue{}, nil
	}
	kind, exists, problem := c.crds.StoredKind(ctx, s.request.Reader, s.crdName)
	if problem != nil {
		s.problems = slices.Insert(s.problems, 0, problem)
		return requeue.Requeue{}, nil
	}
	if exists {
		hasFacades := false
		err := c.client.Visit(ctx, kind, "", "", func(*kube.Object) bool {
			hasFacades = true
			return false
		})
		if err != nil {
			return requeue.Requeue{}, s.reportReadError(fmt.Errorf("looking for facades before the Composition goes: %w", err))
		}
		if hasFacades {
			// The facade may be gone before the cache shows it, so no event need follow.
			return requeue.Soon(requeue.StaleRead), nil
		}
	}
	if err := c.history.RemoveAll(ctx, s.request.Reader, s.composition.Name); err != nil {
		return requeue.Requeue{}, err
	}
	return requeue.Requeue{}, c.setFinalizer(ctx, s, false)
}

func (c claims) setFinalizer(ctx context.Context, s *scope, wanted bool) error {
	if slices.Contains(s.composition.Finalizers, v1alpha1.Finalizer) == wanted {
		return nil
	}
	next := s.composition.DeepCopy()
	if wanted {
		next.Finalizers = append(next.Finalizers, v1alpha1.Finalizer)
	} else {
		next.Finalizers = slices.DeleteFunc(next.Finalizers, func(finalizer string) bool { return finalizer == v1alpha1.Finalizer })
	}
	// An update would write the spec back in this program's own form, so this is a patch.
	if err := c.compositions.Patch(ctx, s.request.Reader, s.composition, next); err != nil {
		return err
	}
	s.composition = next
	return nil
}
