package facade

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/internal/target/live"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// relatives implements family.Controller.
//
// What this process has written is in its caches at once, and a family is in one shard except while
// it moves. All else is fetched, and so is confirmed by the server before a prune or a take.
type relatives struct {
	nested       nestedFacades
	children     childSets
	shard        shard.Name
	compositions *store.LiveCompositions
	// runs maps each facade that has relatives to its lastRun.
	runs *sync.Map

	scope *Scope
}

// of returns the family of a scope whose inventory is open.
func (r relatives) of(s *Scope) *family.Family {
	r.scope = s
	r.nested = r.nested.readBy(s.Request.Reader)
	return family.New(r, s.Facade, s.inventory)
}

func (r relatives) FacadeKind(ctx context.Context, groupKind schema.GroupKind) (kube.Kind, bool, error) {
	if served := r.nested.registry.Get(groupKind); served != nil {
		return served.Kind, true, nil
	}
	kind, err := r.nested.reader.Kind(ctx, groupKind.WithVersion(""))
	if kube.IsUnknownKind(err) {
		return kind, false, nil
	}
	return kind, err == nil && (&live.Target{Reader: r.nested.reader, Facades: r.nested}).IsFacade(kind), err
}

func (r relatives) Facade(ctx context.Context, kind kube.Kind, ref kube.Ref, nested bool) (facade *kube.Object, stored *v1alpha1.Plan, err error) {
	reader := r.nested.reader
	if nested {
		facade, _ = reader.Child(ctx, kind, ref.Namespace, ref.Name) // the fetch reports an error
	}
	if facade == nil {
		facade, err = reader.Fetch(ctx, kind, ref.Namespace, ref.Name)
	}
	if err != nil {
		return nil, nil, err
	}
	stored, err = plan.Find(kind.Resource, ref, func(namespace, name string) (*v1alpha1.Plan, error) {
		cached := r.nested.plans.Read(reader, namespace, name)
		switch {
		case cached == nil && r.shard == shard.Default:
			return nil, nil // this cache has the Plans of all shards
		case cached != nil && r.nested.plans.IsInvalidated(namespace, name):
			return r.nested.plans.ReadLive(ctx, reader, namespace, name)
		case cached != nil && shard.Of(cached) == r.shard:
			return cached, nil
		}
		return r.nested.fetchPlan(ctx, namespace, name)
	})
	return facade, stored, err
}

func (r relatives) Object(ctx context.Context, entry plan.Entry) (*kube.Object, error) {
	return r.children.of(r.scope).Find(ctx, entry)
}

func (r relatives) Behind(ctx context.Context, members []*family.Member) (*family.Member, error) {
	for _, m := range members {
		if !r.isOnLatestRevision(m) {
			return m, nil
		}
	}
	confirmed := tracker.ReadSet{}
	compositions := map[string]bool{}
	for _, m := range members {
		served := r.nested.registry.Get(m.Ref.GroupKind())
		var err error
		if served != nil && !compositions[served.Composition] {
			compositions[served.Composition] = true
			err = confirmServed(ctx, r.compositions, served)
		}
		if err == nil {
			err = r.confirmLastRun(ctx, m, confirmed)
		}
		if errors.Is(err, kube.ErrStale) {
			return m, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// isOnLatestRevision says whether a facade has run the revision that it has, or that a rollout is
// bringing it.
func (r relatives) isOnLatestRevision(m *family.Member) bool {
	served := r.nested.registry.Get(m.Ref.GroupKind())
	if served == nil || served.Catalog.Current() == nil {
		return false
	}
	standing := revision.StandingOf(m.Facade, m.Plan)
	choice := served.Catalog.Choose(standing)
	if choice.Follows && served.Catalog.Current().Rollout.Phase != v1alpha1.RolloutRolledBack {
		choice.Revision = served.Catalog.Current()
	}
	return choice.Name() == standing.Move.Desired && m.Plan.Status.DesiredRevision == standing.Move.Desired
}

func (r relatives) Readers(ctx context.Context, source kube.Ref) (readers []kube.Ref, _ error) {
	objects, err := r.children.client.ListObjects(ctx, plan.Kind, "", plan.ProtectsLabel(source))
	for _, object := range objects {
		stored, err := store.Decode[*v1alpha1.Plan](object)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", object.Ref(), err)
		}
		if reader, _, ok := plan.FacadeOf(stored); ok {
			readers = append(readers, reader)
		}
	}
	return readers, err
}

func (r relatives) MarkRead(ctx context.Context, source *kube.Object) error {
	kind, _, err := r.FacadeKind(ctx, source.Ref().GroupKind())
	if err == nil {
		_, err = r.children.client.PatchMetadata(ctx, kind, source, map[string]any{"annotations": map[string]any{v1alpha1.AnnotationHasReaders: "true"}})
	}
	return staleIfChanged(err)
}
