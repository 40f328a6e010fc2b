package composition

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// publisher puts into the registry what the facades are served with, and enqueues those that
// a change concerns.
type publisher struct {
	registry    *registry.Registry
	revisions   *store.Revisions
	plans       *store.Plans
	facadeQueue *queue.Queue
}

// publishOwn publishes the kind in the default shard, which makes the revisions itself.
func (p publisher) publishOwn(ctx context.Context, s *scope) (requeue.Requeue, error) {
	return p.publishKind(ctx, s, s.composition.Generation)
}

// publishFollowed publishes the kind in another shard. There the revision of the spec may
// not have been made yet, or may not have reached the cache.
func (p publisher) publishFollowed(ctx context.Context, s *scope) (requeue.Requeue, error) {
	status := s.composition.Status
	current := s.catalog(p.revisions).Current()
	statusIsCurrent := status.Generation == s.composition.Generation && status.ConfigurationsDigest == s.configurations
	if statusIsCurrent && current != nil && current.Name == status.CurrentRevision {
		return p.publishKind(ctx, s, s.composition.Generation)
	}
	return p.publishKind(ctx, s, 0)
}

// publishKind starts or goes on serving the kind, with the revisions that were needed so far.
func (p publisher) publishKind(ctx context.Context, s *scope, generation int64) (requeue.Requeue, error) {
	if s.kind == nil {
		return requeue.Requeue{}, nil
	}
	served := registry.Served{
		Composition: s.composition.Name, UID: s.composition.UID, Generation: generation,
		Kind: *s.kind, Shape: s.memo.shape, Operation: s.composition.Spec.Operation,
	}
	if earlier := s.memo.enqueuedFor; earlier != nil && earlier.Kind == served.Kind && earlier.Operation.ProtectIf == served.Operation.ProtectIf {
		served.Protection = earlier.Protection
	} else {
		served.Protection = compiler.CompileProtection(served.Kind.Resource, served.Operation.ProtectIf)
	}
	return p.publish(ctx, s, served, slices.Collect(maps.Keys(s.memo.programs)))
}

// publish compiles the current revision, the stable one and those that are needed, and puts
// the entry into the registry. Then facades can be read again, if a write of the CRD had
// stopped that.
func (p publisher) publish(ctx context.Context, s *scope, served registry.Served, needed []string) (requeue.Requeue, error) {
	var next requeue.Requeue
	served.Catalog = s.catalog(p.revisions)
	served.Programs = map[string]*registry.Compiled{}
	for _, stored := range served.Catalog.All() {
		if stored != served.Catalog.Current() && stored != served.Catalog.Stable() && !slices.Contains(needed, stored.Name) {
			continue
		}
		compiled, err := compileRevision(ctx, s, stored)
		if err != nil {
			return next, err
		}
		served.Programs[stored.Name] = compiled
		if compiled.Retry {
			next = requeue.WithBackoff(requeue.RequestFailed)
		}
	}
	served.ReadSet = s.request.Reader.ReadSet()
	served.Facades = s.memo.facades

	s.served = &served
	s.memo.programs = served.Programs
	p.registry.Set(s.composition.Name, s.served)
	s.request.Reader.Resume()
	return next, nil
}

// withdraw stops serving the kind.
func (p publisher) withdraw(s *scope) {
	p.registry.Set(s.composition.Name, nil)
	s.memo.enqueuedFor = nil
	s.request.Reader.Resume()
}

// compileRevision returns the memo's own entry if nothing about a revision has changed. It
// keeps an earlier program while a new try fails, as it does when a gRPC expander is down.
func compileRevision(ctx context.Context, s *scope, stored *v1alpha1.CompositionRevision) (*registry.Compiled, error) {
	if done, ok := s.compiled[stored.Name]; ok {
		return done, nil
	}
	candidate := s.memo.candidate
	earlier := s.memo.programs[stored.Name]
	next := &registry.Compiled{Program: candidate.Program, Expanders: s.memo.expanders}
	isCandidate := candidate.Program != nil && stored.Name == candidate.Revision.Name
	var definition *compiler.Definition
	if !isCandidate {
		var err error
		definition, err = compiler.ResolveRevision(ctx, s.library, stored.Spec, s.api)
		if err != nil {
			return nil, err
		}
		next.Expanders = definition.Expanders()
	}
	switch {
	case earlier != nil && earlier.Expanders == next.Expanders && !earlier.Retry:
		*next = *earlier
	case !isCandidate:
		program, validation := compiler.Compile(ctx, definition)
		next.Program = program
		next.Error = strings.Join(validation.Errors(), "; ")
		next.Retry = validation.Retry
		if program == nil && earlier != nil {
			next.Program = earlier.Program
		}
	}
	if next.Shape != s.memo.shape {
		next.Shape = s.memo.shape
		next.MissingField = compiler.MissingField(stored.Spec, next.Program, s.memo.shape)
	}
	if earlier != nil && *next == *earlier {
		next = earlier
	}
	s.compiled[stored.Name] = next
	return next, nil
}

// listFacades lists the facades from the cache. One that has yet to sync enqueues each
// facade by itself.
func (p publisher) listFacades(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.served == nil {
		return requeue.Requeue{}, nil
	}
	facades, err := s.request.Reader.ListCached(ctx, s.served.Kind)
	if err != nil {
		return requeue.Requeue{}, s.reportReadError(err)
	}
	s.memo.facadesKnownSince = cmp.Or(s.memo.facadesKnownSince, time.Now())
	s.members = make([]rollout.Member, len(facades))
	for i, facade := range facades {
		s.members[i] = rollout.MemberOf(facade, s.served.Kind, s.served.Catalog, p.plans)
	}
	return requeue.Requeue{}, nil
}

// enqueueFacades publishes the revisions that the facades choose after the rollout's step,
// and enqueues the facades for which anything has changed.
func (p publisher) enqueueFacades(ctx context.Context, s *scope) (requeue.Requeue, error) {
	if s.members == nil {
		return requeue.Requeue{}, nil
	}
	s.memo.facades = len(s.members)
	catalog := s.catalog(p.revisions)
	needed := map[string]bool{}
	for i := range s.members {
		m := &s.members[i]
		m.Choice = catalog.Choose(m.Standing)
		needed[m.Choice.Name()] = true
		if m.Facade.Deleting() {
			needed[m.Standing.Move.Desired] = true // for its onDelete stages
		}
	}
	next, err := p.publish(ctx, s, *s.served, slices.Collect(maps.Keys(needed)))
	if err != nil {
		return next, err
	}

	before, now := s.memo.enqueuedFor, s.served
	s.memo.enqueuedFor = now
	all := !now.SameSettings(before)
	if !all && now.Catalog.Same(before.Catalog) && maps.Equal(now.Programs, before.Programs) {
		return next, nil
	}
	for _, m := range s.members {
		if !all && !isConcerned(m, before, now) {
			continue
		}
		subscriber := p.facadeQueue.Subscriber(m.Facade.Ref())
		if isUrgent(m) {
			subscriber.Enqueue()
		} else {
			subscriber.EnqueueLowPriority()
		}
	}
	return next, nil
}

// isUrgent says whether someone has created, edited or deleted a facade, and waits for it.
func isUrgent(m rollout.Member) bool {
	return !m.IsReconciled() || m.Standing.Installed == "" && stateOf(m) == metrics.Progressing
}

// isConcerned says whether a change to the revisions gives a facade anything to do. One whose
// choice has changed has, even if its Plan agrees, because a reconcile may be under way.
func isConcerned(m rollout.Member, before, now *registry.Served) bool {
	earlier, choice := before.Catalog.Choose(m.Standing), now.Catalog.Choose(m.Standing)
	name := choice.Name()
	return m.Facade.Deleting() || earlier.Name() != name || earlier.Sequence != choice.Sequence || earlier.Problem != nil || choice.Problem != nil ||
		now.Programs[name] != before.Programs[name] || !m.IsReconciled() || m.Plan.Status.DesiredRevision != name
}
