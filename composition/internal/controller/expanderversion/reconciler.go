// Package expanderversion writes the status of ExpanderVersions.
//
// That status is only for people: a Composition goes by the spec. No expander is called.
package expanderversion

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/library"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Reconciler reconciles ExpanderVersions.
//
// The kind has no store, because its CRD may be absent. A request for
// library.ExpanderVersionCRD keeps the kind watched whenever it exists.
type Reconciler struct {
	Client *kube.Client
	Events *events.Recorder
}

// Reconcile implements queue.Reconciler.
func (r Reconciler) Reconcile(ctx context.Context, request queue.Request) (requeue.Requeue, error) {
	objects := library.New(request.Reader)
	if request.Ref == library.ExpanderVersionCRD {
		var err error
		if objects.HasExpanderVersions() {
			_, err = request.Reader.ListCached(ctx, registration.Kind) // the watch enqueues each object
		}
		return requeue.Requeue{}, err
	}

	object, err := objects.ExpanderVersion(ctx, request.Ref.Namespace, request.Ref.Name)
	if err != nil {
		return requeue.Requeue{}, err
	} else if object == nil {
		request.Reader.Leave()
		return requeue.Requeue{}, nil
	}
	registered, err := registration.New(object)
	if err != nil {
		return requeue.Requeue{}, err
	}
	state, versions, err := validate(ctx, registered, objects)
	if err != nil {
		return requeue.Requeue{}, err
	}
	request.Reader.Trim()

	previous := registered.Status
	status := v1alpha1.ExpanderVersionStatus{VersionMap: versions, Conditions: state.Conditions(previous.Conditions, registered.Generation)}
	if equality.Semantic.DeepEqual(status, previous) {
		return objects.Requeue(), nil
	}
	updated, err := r.writeStatus(ctx, request, object, status)
	if err == nil && state.DiffersFrom(previous.Conditions) {
		r.Events.Record(updated.Unstructured, state.Event())
	}
	return objects.Requeue(), err
}

func (r Reconciler) writeStatus(ctx context.Context, request queue.Request, object *kube.Object, status v1alpha1.ExpanderVersionStatus) (*kube.Object, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return nil, err
	}
	updated, err := r.Client.SetStatus(ctx, registration.Kind, object, content)
	if apierrors.IsConflict(err) || kube.IsAbsent(err) {
		return nil, kube.Stale(err)
	} else if err != nil {
		return nil, fmt.Errorf("writing the status of %s: %w", request.Ref, err)
	}
	return request.Reader.RecordWrite(registration.Kind, updated)
}

// validate returns the state of a registration, and its addresses by version. Its only
// error is a stale read.
func validate(ctx context.Context, r registration.Registration, objects registration.Objects) (conditions.State, map[string]string, error) {
	versions, err := r.Addresses()
	if err == nil && r.Shadowed() {
		message := fmt.Sprintf("the built-in %s expander is used: delete this object, or set spec.endpoint to replace that", r.StageType())
		return conditions.Ready(v1alpha1.ReasonBuiltIn, message), versions, nil
	}
	if err == nil {
		_, err = r.Expander(ctx, objects, registration.Latest)
	}
	if errors.Is(err, kube.ErrStale) {
		return conditions.State{}, nil, err
	} else if err != nil {
		return conditions.Failed(v1alpha1.ReasonValidationFailed, err.Error()), versions, nil
	}
	message := fmt.Sprintf("stages of type %s go to %s", r.StageType(), versions[registration.Latest])
	return conditions.Ready(v1alpha1.ReasonRegistered, message), versions, nil
}
