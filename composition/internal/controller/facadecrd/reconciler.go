// Package facadecrd makes the CRD that a Facade object describes.
//
// It never deletes a CRD, also not when the Facade object goes.
package facadecrd

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Reconciler reconciles Facade objects.
type Reconciler struct {
	Facades *store.Facades
	CRDs    crds.Writer
	Events  *events.Recorder
}

// Reconcile implements queue.Reconciler.
func (r Reconciler) Reconcile(ctx context.Context, request queue.Request) (requeue.Requeue, error) {
	object := r.Facades.Read(request.Reader, request.Ref.Namespace, request.Ref.Name)
	if object == nil || object.DeletionTimestamp != nil {
		request.Reader.Leave()
		return requeue.Requeue{}, nil
	}
	var next requeue.Requeue
	state := conditions.Ready(v1alpha1.ReasonCRDEstablished, "the CRD "+crdschema.FacadeCRDName(object.Spec)+" can be used")
	problem := r.ensureCRD(ctx, request, object)
	switch {
	case problem == nil:
	case problem.Reason == v1alpha1.ReasonMissingFacadeCRD:
		// The CRD exists, and only one of its two caches shows that yet.
		return requeue.Soon(requeue.WriteNotCached), nil
	case problem.Requeue.Soon && !request.RacePersists:
		return problem.Requeue, nil
	default:
		state = conditions.For(problem)
		next = problem.Requeue.AsBackoff()
	}
	request.Reader.Trim()
	return next, cmp.Or(r.writeStatus(ctx, request, object, state), queue.ErrorFor(problem))
}

// ensureCRD returns nil once the API server serves the CRD.
func (r Reconciler) ensureCRD(ctx context.Context, request queue.Request, object *v1alpha1.Facade) *diag.Diagnostic {
	crd, err := crdschema.ForFacade(object.Spec)
	if err != nil {
		return crdschema.Diagnose(err)
	}
	problem := r.CRDs.Ensure(ctx, request.Reader, crdschema.Request{Author: request.Ref, Desired: crd, Allowed: crdschema.Allowed(object.Annotations)})
	if problem == nil {
		_, problem = crds.EstablishedKind(request.Reader, crd.Name)
	}
	return problem
}

func (r Reconciler) writeStatus(ctx context.Context, request queue.Request, object *v1alpha1.Facade, state conditions.State) error {
	next := object.DeepCopy()
	next.Status.Conditions = state.Conditions(object.Status.Conditions, object.Generation)
	if equality.Semantic.DeepEqual(next.Status, object.Status) {
		return nil
	}
	if err := r.Facades.UpdateStatus(ctx, request.Reader, next); err != nil {
		return err
	}
	if state.DiffersFrom(object.Status.Conditions) {
		r.Events.Record(next, state.Event())
	}
	return nil
}
