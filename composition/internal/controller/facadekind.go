package controller

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// reconcileFacadeKind makes the CRD that a Facade object describes.
func (e *engine) reconcileFacadeKind(ctx context.Context, t *turn) error {
	facade := e.facadeKinds.read(t, t.ref.Namespace, t.ref.Name)
	if facade == nil || facade.DeletionTimestamp != nil {
		t.Leave()
		return nil
	}
	crd, err := crdschema.ForFacade(facade.Spec)
	if err == nil {
		err = e.ensureCRD(ctx, t, crd, crdschema.Allowed(facade.Annotations))
	}
	var state *verdict
	if errors.Is(err, kube.ErrStale) && !t.impatient {
		return err
	} else if err != nil {
		state = crdProblem(err)
	} else if _, state = establishedKind(t, crd.Name); state == nil {
		state = &verdict{ready: true, reason: v1alpha1.ReasonCRDEstablished, message: "the CRD " + crd.Name + " can be used"}
	} else if state.reason == v1alpha1.ReasonMissingFacadeCRD {
		return kube.ErrStale
	}
	t.Trim()

	next := facade.DeepCopy()
	next.Status.Conditions = state.conditions(facade.Status.Conditions, facade.Generation)
	if equality.Semantic.DeepEqual(next.Status, facade.Status) {
		return nil
	}
	if err := e.facadeKinds.updateStatus(ctx, t, next); err != nil {
		return err
	}
	if state.isNews(facade.Status.Conditions) {
		e.events.record(next, state.notice())
	}
	return nil
}
