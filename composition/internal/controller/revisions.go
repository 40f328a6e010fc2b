package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
)

func (p *compositionPass) catalog() *revision.Catalog {
	return revision.NewCatalog(p.composition, p.crdName, p.revisions.List())
}

// listRevisions asks the server for the Composition's revisions, and caches them.
func (p *compositionPass) listRevisions(ctx context.Context) ([]*v1alpha1.CompositionRevision, error) {
	var list v1alpha1.CompositionRevisionList
	if err := p.typed.List(ctx, &list, client.MatchingFields{"spec.composition": p.composition.Name}); err != nil {
		return nil, fmt.Errorf("listing the revisions: %w", err)
	}
	listed := make([]*v1alpha1.CompositionRevision, len(list.Items))
	for i := range list.Items {
		listed[i] = list.Items[i].DeepCopy()
		if err := p.revisions.saw(p.turn, listed[i], nil); err != nil {
			return nil, err
		}
	}
	return listed, nil
}

func (p *compositionPass) checkVersion(catalog *revision.Catalog) {
	if p.problem != nil {
		return
	}
	if err := catalog.CheckVersion(p.memo.revision.Name, p.composition.Spec.Version); err != nil {
		p.problem = wrong(v1alpha1.ReasonVersionReused, err.Error())
	}
}

// storeRevision makes the revision of a valid spec the current one. Its sequence and
// the check of its version go by the server's list.
func (p *compositionPass) storeRevision(ctx context.Context) error {
	if current := p.catalog().Current(); p.problem != nil || current != nil && current.Name == p.memo.revision.Name && !p.memo.unsure {
		return nil
	}
	err := p.makeCurrent(ctx)
	if err != nil && !errors.Is(err, kube.ErrStale) {
		p.problem, p.retry = wrong(v1alpha1.ReasonCreateRevisionFailed, err.Error()), true
		return nil
	}
	return err
}

func (p *compositionPass) makeCurrent(ctx context.Context) error {
	listed, err := p.listRevisions(ctx)
	if err != nil {
		return err
	}
	p.memo.unsure = false
	catalog := revision.NewCatalog(p.composition, p.crdName, listed)
	current := catalog.Current()
	if p.checkVersion(catalog); p.problem != nil || current != nil && current.Name == p.memo.revision.Name {
		return nil
	}
	// A Composition that has gone would leave the revision behind for ever.
	if live, err := p.kube.Get(ctx, kube.Compositions, "", p.composition.Name); err != nil {
		return fmt.Errorf("reading the Composition again: %w", err)
	} else if live == nil || live.GetUID() != p.composition.UID || live.GetGeneration() != p.composition.Generation {
		return kube.ErrStale
	}
	next := catalog.Get(p.memo.revision.Name).DeepCopy()
	if next == nil {
		next = p.memo.revision.DeepCopy()
		next.Finalizers = []string{v1alpha1.Finalizer}
	}
	var sequence int64 = 1
	if current != nil {
		sequence = current.Rollout.Sequence + 1
	}
	next.Rollout = rollout.Begin(next.Rollout, sequence, p.composition.Generation, p.moment())
	if current == nil || p.composition.Spec.Rollout == nil {
		next.Rollout = rollout.End(next.Rollout, v1alpha1.RolloutComplete)
	}
	if next.UID != "" {
		err = p.revisions.update(ctx, p.turn, next)
	} else if err = p.revisions.create(ctx, p.turn, next); apierrors.IsAlreadyExists(err) {
		err = kube.Stale(err)
	}
	p.memo.unsure = err != nil
	return err
}

// offer compiles the revisions that facades need, and publishes them.
func (p *compositionPass) offer(ctx context.Context, needed []string) error {
	next := *p.served
	next.catalog, next.programs = p.catalog(), map[string]*compiled{}
	for _, r := range next.catalog.All() {
		if r != next.catalog.Current() && r != next.catalog.Stable() && !slices.Contains(needed, r.Name) {
			continue
		}
		program, err := p.compileRevision(ctx, r)
		if err != nil {
			return err
		}
		next.programs[r.Name], p.retry = program, p.retry || program.retry
	}
	next.basis, next.facades = p.ReadSet(), len(p.facades)
	p.served, p.memo.programs = &next, next.programs
	p.publish(p.served)
	return nil
}

// compileRevision keeps an earlier program while a new try fails, as it does when a
// gRPC expander is down.
func (p *compositionPass) compileRevision(ctx context.Context, r *v1alpha1.CompositionRevision) (*compiled, error) {
	if done := p.compiledNow[r.Name]; done != nil {
		return done, nil
	}
	next, earlier := &compiled{program: p.memo.program, expanders: p.memo.expanders}, p.memo.programs[r.Name]
	fromSpec := next.program != nil && r.Name == p.memo.revision.Name
	var definition *compiler.Definition
	if !fromSpec {
		var err error
		if definition, err = compiler.ResolveRevision(ctx, library{p.turn}, r.Spec, p.api); err != nil {
			return nil, err
		}
		next.expanders = definition.Expanders()
	}
	switch {
	case earlier != nil && earlier.expanders == next.expanders && !earlier.retry:
		*next = *earlier
	case !fromSpec:
		var validation compiler.Validation
		next.program, validation = compiler.Compile(ctx, definition)
		next.fault, next.retry = strings.Join(validation.Errors(), "; "), validation.Retry
		if next.program == nil && earlier != nil {
			next.program = earlier.program
		}
	}
	if next.shape != p.served.shape {
		next.shape, next.lacking = p.served.shape, p.served.shape.Lacks(r.Spec.Content)
	}
	if earlier != nil && *next == *earlier {
		next = earlier
	}
	p.compiledNow[r.Name] = next
	return next, nil
}
