package composition

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/revision"
)

// revisions makes a revision of the spec, and has it rolled out.
type revisions struct {
	cache    *store.Revisions
	client   kube.Interface
	history  rollout.History
	rollouts rollout.Reconciler
}

// resolveSpec reads all that the spec refers to. The reads are published with the kind, and a facade
// has the server confirm them before it prunes.
func resolveSpec(ctx context.Context, s *scope) (*compiler.Definition, error) {
	api, err := readAPI(ctx, s)
	if err != nil {
		return nil, err
	}
	definition, err := compiler.Resolve(ctx, s.library, s.composition.Spec, api)
	if err != nil {
		return nil, err
	}
	s.api = api
	s.configurations = definition.Configurations()
	return definition, nil
}

// compileSpec compiles the spec, unless the memo has the result.
func (r revisions) compileSpec(ctx context.Context, s *scope) (requeue.Requeue, error) {
	definition, err := resolveSpec(ctx, s)
	if err != nil {
		return requeue.Requeue{}, err
	}
	catalog := s.catalog(r.cache)
	digest := definition.Digest() + s.crdName
	if digest != s.memo.digest || s.memo.candidate.Validation.Retry {
		s.memo.candidate = compiler.NewCandidate(ctx, s.composition.Name, s.crdName, definition, catalog)
		s.memo.digest = digest
		s.memo.expanders = definition.Expanders()
	}
	s.validation = s.memo.candidate.Review(catalog, s.request.Reader.CustomVersions)
	s.addProblem(s.memo.candidate.Check(catalog))
	if s.validation.Retry {
		return requeue.WithBackoff(requeue.RequestFailed), nil
	}
	return requeue.Requeue{}, nil
}

// storeCurrent makes the revision of a valid spec the current one.
func (r revisions) storeCurrent(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.kind == nil || s.problem() != nil || isCurrent(s, s.catalog(r.cache)) && !s.memo.revisionsInvalidated {
		return requeue.Requeue{}, nil //nolint:nilerr // The status reports it.
	}
	err := r.makeCurrent(ctx, s)
	if err == nil || errors.Is(err, kube.ErrStale) {
		return requeue.Requeue{}, err
	}
	problem := diag.ForRequest(v1alpha1.ReasonCreateRevisionFailed, err)
	problem.Reason = v1alpha1.ReasonCreateRevisionFailed // also for a missing permission
	s.addProblem(problem)
	return requeue.ForError(err), nil
}

// isCurrent says whether the spec's revision is the current one of a catalog.
func isCurrent(s *scope, catalog *revision.Catalog) bool {
	current := catalog.Current()
	return current != nil && current.Name == s.memo.candidate.Revision.Name
}

// makeCurrent creates the spec's revision, or brings it back. Its sequence and the check of
// its version go by the server's list, not by the cache.
func (r revisions) makeCurrent(ctx context.Context, s *scope) error {
	reader := s.request.Reader
	listed, err := r.history.List(ctx, reader, s.composition.Name)
	if err != nil {
		return err
	}
	s.memo.revisionsInvalidated = false
	catalog := revision.NewCatalog(s.composition, s.crdName, listed)
	s.addProblem(s.memo.candidate.Check(catalog))
	if s.problem() != nil || isCurrent(s, catalog) {
		return nil //nolint:nilerr // The status reports it.
	}

	// A Composition that has gone would leave the revision behind for ever.
	stored, err := r.client.Get(ctx, kube.Compositions, "", s.composition.Name)
	if err != nil {
		return fmt.Errorf("reading the Composition again: %w", err)
	}
	if stored == nil || stored.GetUID() != s.composition.UID || stored.GetGeneration() != s.composition.Generation {
		return kube.ErrStale
	}

	next := catalog.Get(s.memo.candidate.Revision.Name).DeepCopy()
	write := r.cache.Update
	if next == nil {
		next = s.memo.candidate.Revision.DeepCopy()
		next.Finalizers = []string{v1alpha1.Finalizer}
		write = r.cache.Create
	}
	next.Rollout = rollout.Begin(s.composition, next.Rollout, catalog.Current(), s.memo.facadesKnownSince)
	err = write(ctx, reader, next)
	s.memo.revisionsInvalidated = err != nil
	if apierrors.IsAlreadyExists(err) {
		return kube.Stale(err)
	}
	return err
}

// advanceRollout stores the rollout's next step.
func (r revisions) advanceRollout(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.members == nil {
		return requeue.Requeue{}, nil
	}
	var err error
	s.rollout, err = r.rollouts.Advance(ctx, s.request.Reader, rolloutInput(s))
	if s.rollout == nil {
		return requeue.Requeue{}, err
	}
	return requeue.After(s.rollout.After, requeue.RolloutTimer), err
}

// trimHistory removes the revisions that nothing needs.
func (r revisions) trimHistory(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.members == nil {
		return requeue.Requeue{}, nil
	}
	return requeue.Requeue{}, r.history.Trim(ctx, rolloutInput(s))
}

func rolloutInput(s *scope) rollout.Input {
	return rollout.Input{
		Composition: s.composition, Invalid: s.problem() != nil,
		Kind: s.served.Kind, Catalog: s.served.Catalog, Members: s.members, KnownSince: s.memo.facadesKnownSince,
	}
}
