package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// serve starts, updates or stops the serving of the kind. While the Composition
// is not valid, its facades stay on their revisions.
func (p *compositionPass) serve(ctx context.Context) error {
	if p.rival != "" {
		return nil
	}
	kind, obstacle := establishedKind(p.turn, p.crdName)
	if obstacle != nil {
		p.publish(nil)
		if p.problem == nil && obstacle.reason == v1alpha1.ReasonMissingFacadeCRD && crdschema.Defines(p.composition.Spec) && p.composition.DeletionTimestamp == nil {
			return kube.ErrStale
		}
		p.problem = cmp.Or(p.problem, obstacle)
		return nil
	}
	return p.serveKind(ctx, kind)
}

// follow is serve in a shard, which writes nothing but for its own facades. It goes
// by what the default process has stored.
func (p *compositionPass) follow(ctx context.Context) error {
	p.crdName = p.composition.Status.CRD
	kind, obstacle := establishedKind(p.turn, p.crdName)
	if obstacle != nil {
		p.publish(nil)
		return nil
	}
	if _, err := p.resolve(ctx); err != nil {
		return err
	}
	return p.serveKind(ctx, kind)
}

// seen returns the generation of the Composition that its revisions answer to, or 0.
func (p *compositionPass) seen() int64 {
	status, current := p.composition.Status, p.catalog().Current()
	answered := status.Generation == p.composition.Generation && status.ConfigurationsDigest == p.configurations
	if p.runsFleet() || answered && current != nil && current.Name == status.CurrentRevision {
		return p.composition.Generation
	}
	return 0
}

func (p *compositionPass) serveKind(ctx context.Context, kind kube.Kind) error {
	if err := p.readShape(ctx, kind); err != nil {
		return p.blocked(err)
	}
	// No facade meets the new program in the shape that an older CRD gave it.
	if err := p.ReadAs(kind.GroupKind(), p.memo.shape.Generation, p.memo.shape.Read); err != nil {
		return err
	}

	if p.runsFleet() {
		if err := p.storeRevision(ctx); err != nil {
			return err
		}
	}
	p.api.ClusterScoped = !kind.Namespaced
	p.served = &served{
		composition: p.composition.Name, uid: p.composition.UID, kind: kind, shape: p.memo.shape,
		operation: p.composition.Spec.Operation, seen: p.seen(),
	}
	if err := p.offer(ctx, slices.Collect(maps.Keys(p.memo.programs))); err != nil {
		return err
	}

	// A watch that has yet to fill will wake each facade by itself.
	var err error
	if p.facades, err = p.ListCached(ctx, kind); err == nil {
		p.muster()
	}
	return p.blocked(err)
}

// publish hands the facades' passes what they are served with, or nil, and lets
// them go on if a write of the CRD had stopped them.
func (p *compositionPass) publish(next *served) {
	if p.registry.set(p.composition.Name, next); next == nil {
		p.memo.announced = nil
	}
	p.Resume()
}

// blocked reports a failed read on the Composition, and asks for a retry.
func (p *compositionPass) blocked(err error) error {
	if err == nil || errors.Is(err, kube.ErrStale) {
		return err
	}
	halt := diag.ForRequest(v1alpha1.ReasonMissingFacadeCRD, err)
	p.problem, p.retry = cmp.Or(p.problem, wrong(halt.Reason, halt.Message)), true
	return nil
}

func (p *compositionPass) readShape(ctx context.Context, kind kube.Kind) error {
	live, err := p.Fetch(ctx, kube.CRDs, "", p.crdName)
	if err != nil || live == nil {
		return cmp.Or(err, kube.ErrStale)
	}
	version := fmt.Sprint(live.GetUID(), live.GetGeneration(), kind.Version)
	if version == p.memo.crdVersion {
		return nil
	}
	crd, err := decode[*apiextensionsv1.CustomResourceDefinition](live.Object)
	if err != nil {
		return err
	}
	shape, err := crdschema.ShapeOf(crd, kind.Version)
	if err != nil {
		return kube.Stale(err)
	}
	p.memo.shape, p.memo.crdVersion = shape, version
	return nil
}
