package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
)

// compositionPass is one pass over a Composition, and what it has observed.
type compositionPass struct {
	*engine
	*turn

	composition *v1alpha1.Composition
	crdName     string
	memo        *memo
	// problem is the first thing found wrong, or awaited.
	problem *verdict
	// rival is the Composition that serves the kind in this one's place.
	rival string
	// served is nil while the kind is not served.
	served  *served
	api     compiler.API
	facades []*kube.Object
	// configurations is a digest of those that the spec refers to.
	configurations string
	// compiledNow holds the revisions that this pass has seen to.
	compiledNow map[string]*compiled
	// fleet is nil unless the facades are known.
	fleet []member
	// rollout is nil unless the spec has a valid one.
	rollout *rollout.Result
}

func (e *engine) reconcileComposition(ctx context.Context, t *turn) error {
	composition := e.compositions.read(t, "", t.ref.Name)
	if composition == nil || released(composition) {
		e.registry.forget(t.ref.Name)
		e.readings.Delete(t.ref.Name)
		metrics.Composition(t.ref.Name).Forget()
		t.Resume()
		if t.Leave(); !e.runsFleet() {
			return nil
		}
		return e.letDeletedRevisionsGo(ctx, t.ref.Name)
	}
	p := &compositionPass{
		engine: e, turn: t, composition: composition, crdName: crdschema.CRDName(composition.Spec),
		memo: e.registry.memo(composition.Name), compiledNow: map[string]*compiled{},
	}
	steps := []func(context.Context) error{
		p.stayWithFacades, p.claim, p.compile, p.defineKind, p.serve, p.advance, p.wakeFacades, p.trimHistory, p.holdOrRelease, p.report,
	}
	if !e.runsFleet() {
		steps = []func(context.Context) error{p.follow, p.wakeFacades}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil || released(p.composition) {
			return err
		}
	}
	t.Trim()
	return nil
}

// released says whether a Composition is on its way out, with nothing left to serve.
func released(composition *v1alpha1.Composition) bool {
	return composition.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(composition, v1alpha1.Finalizer)
}

// claimants returns the Compositions that want to serve a CRD, the rightful one
// first: the one that does already, as far as can be told after a restart or a
// restore, else the oldest. One that still serves another kind comes last.
func (e *engine) claimants(crdName string) []*v1alpha1.Composition {
	claimants := slices.DeleteFunc(e.compositions.List(), func(c *v1alpha1.Composition) bool {
		return released(c) || crdschema.CRDName(c.Spec) != crdName && c.Status.CRD != crdName
	})
	standing := func(c *v1alpha1.Composition) int {
		switch {
		case c.Status.CRD == crdName:
			return 0
		case c.Status.CRD != "":
			return 3
		case controllerutil.ContainsFinalizer(c, v1alpha1.Finalizer):
			return 1
		}
		return 2
	}
	slices.SortFunc(claimants, func(a, b *v1alpha1.Composition) int {
		return cmp.Or(standing(a)-standing(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return claimants
}

// claim settles which Composition serves the kind. The finalizer records that,
// and comes before any facade is served.
func (p *compositionPass) claim(ctx context.Context) error {
	claimants := p.claimants(p.crdName)
	if len(claimants) == 0 {
		return kube.ErrStale
	}
	for _, other := range claimants {
		p.Track(kube.Compositions.Ref("", other.Name))
	}
	if !slices.Equal(claimants, p.claimants(p.crdName)) {
		return kube.ErrStale // one changed before it was followed
	}
	if winner := claimants[0].Name; winner != p.composition.Name {
		p.rival = winner
		p.problem = wrong(v1alpha1.ReasonDuplicateForGVK, fmt.Sprintf("the Composition %s serves %s already: delete one of the two, or use another kind", winner, p.crdName))
		p.publish(nil)
		return p.setFinalizer(ctx, false)
	}
	return p.setFinalizer(ctx, true)
}

func (p *compositionPass) setFinalizer(ctx context.Context, wanted bool) error {
	if controllerutil.ContainsFinalizer(p.composition, v1alpha1.Finalizer) == wanted {
		return nil
	}
	finalizers := slices.DeleteFunc(slices.Clone(p.composition.Finalizers), func(f string) bool { return f == v1alpha1.Finalizer })
	if wanted {
		finalizers = append(finalizers, v1alpha1.Finalizer)
	}
	// A patch, since an update would write the spec back in this program's own form.
	next := p.composition.DeepCopy()
	next.Finalizers = finalizers
	if err := p.compositions.patch(ctx, p.turn, p.composition, next); err != nil {
		return err
	}
	p.composition = next
	return nil
}

// resolve reads all that the spec refers to, which a prune then has to confirm.
func (p *compositionPass) resolve(ctx context.Context) (definition *compiler.Definition, err error) {
	if p.api, err = p.readAPI(ctx); err != nil {
		return nil, err
	}
	if definition, err = compiler.Resolve(ctx, library{p.turn}, p.composition.Spec, p.api); err == nil {
		p.configurations = definition.Configurations()
	}
	return definition, err
}

func (p *compositionPass) compile(ctx context.Context) error {
	definition, err := p.resolve(ctx)
	if err != nil {
		return err
	}
	memo, catalog := p.memo, p.catalog()
	if digest := definition.Digest() + p.crdName; digest != memo.digest || memo.validation.Retry {
		spec := v1alpha1.CompositionRevisionSpec{Composition: p.composition.Name, CRD: p.crdName, Content: p.composition.Spec.Content, Resolved: definition.Resolved(nil)}
		if like := catalog.Like(spec); like != nil {
			definition.Pin(like.Spec.Resolved)
		}
		memo.program, memo.validation = compiler.Compile(ctx, definition)
		spec.Resolved = definition.Resolved(memo.program)
		memo.revision = &v1alpha1.CompositionRevision{ObjectMeta: metav1.ObjectMeta{Name: revision.Name(spec)}, Spec: spec}
		memo.digest, memo.expanders = digest, definition.Expanders()
	}
	p.retry = p.retry || memo.validation.Retry
	if p.problem == nil && memo.program == nil {
		p.problem = wrong(v1alpha1.ReasonValidationFailed, strings.Join(memo.validation.Errors(), "; "))
	}
	p.checkVersion(catalog)
	return nil
}

// readAPI returns the kind that the stages are checked against: the one that the
// Composition defines, or else the live one. Later steps report a bad or missing CRD.
func (p *compositionPass) readAPI(ctx context.Context) (compiler.API, error) {
	var api compiler.API
	api.Resource, _, _ = strings.Cut(p.crdName, ".")
	if crdschema.Defines(p.composition.Spec) {
		if crd, err := crdschema.ForComposition(p.composition.Spec); err == nil {
			api.Schema, api.ClusterScoped = crdschema.OpenAPI(crd, crd.Spec.Versions[0].Name), crd.Spec.Scope == apiextensionsv1.ClusterScoped
		}
		return api, nil
	}
	if kind, obstacle := establishedKind(p.turn, p.crdName); obstacle == nil {
		if err := p.readShape(ctx, kind); err != nil {
			return api, p.blocked(err)
		}
		api.Schema, api.ClusterScoped = p.memo.shape.OpenAPI, !kind.Namespaced
	}
	return api, nil
}

// defineKind writes the CRD, but only for a Composition that is valid throughout.
func (p *compositionPass) defineKind(ctx context.Context) error {
	if !crdschema.Defines(p.composition.Spec) || p.problem != nil {
		return nil
	}
	if p.composition.DeletionTimestamp != nil && p.CRD(p.crdName) == nil {
		return nil
	}
	crd, err := crdschema.ForComposition(p.composition.Spec)
	if err == nil {
		err = p.ensureCRD(ctx, p.turn, crd, crdschema.Allowed(p.composition.Annotations))
	}
	if errors.Is(err, kube.ErrStale) && !p.impatient {
		return err
	} else if err != nil {
		p.problem = crdProblem(err)
	}
	return nil
}

// holdOrRelease lets a deleted Composition go once the server confirms that it
// has no facades.
func (p *compositionPass) holdOrRelease(ctx context.Context) error {
	if p.composition.DeletionTimestamp == nil || len(p.facades) > 0 {
		return nil
	}
	if kind, obstacle := establishedKind(p.turn, p.crdName); obstacle == nil {
		empty := true
		if err := p.kube.Visit(ctx, kind, "", "", func(*kube.Object) bool { empty = false; return false }); err != nil {
			return p.blocked(fmt.Errorf("looking for facades before the Composition goes: %w", err))
		}
		if !empty {
			return kube.ErrStale // the cache may never show it
		}
	}
	if err := p.removeAllRevisions(ctx); err != nil {
		return err
	}
	return p.setFinalizer(ctx, false)
}
