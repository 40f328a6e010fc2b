package controller

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/kube"
)

var (
	expanderVersionKind = registration.Kind
	// expanderVersionCRD is also the subject of the pass that keeps the kind
	// watched. The kind has no store, because its CRD may be absent.
	expanderVersionCRD = kube.CRDs.Ref("", expanderVersionKind.GroupVersionResource().GroupResource().String())
)

// hasExpanderVersions says, without a request, whether the cluster serves the kind.
func hasExpanderVersions(t *turn) bool {
	_, obstacle := establishedKind(t, expanderVersionCRD.Name)
	return obstacle == nil
}

// readExpanderVersion returns the cached object, or nil, and follows it.
func readExpanderVersion(ctx context.Context, t *turn, namespace, name string) (*kube.Object, error) {
	if !hasExpanderVersions(t) {
		return nil, nil
	}
	return t.GetCached(ctx, expanderVersionKind, namespace, name)
}

// reconcileExpanderVersion writes an ExpanderVersion's status. That is only for
// people: a Composition's pass goes by the spec.
func (e *engine) reconcileExpanderVersion(ctx context.Context, t *turn) error {
	if t.ref == expanderVersionCRD {
		var err error
		if hasExpanderVersions(t) {
			_, err = t.ListCached(ctx, expanderVersionKind) // the watch wakes each one's pass
		}
		return err
	}
	live, err := readExpanderVersion(ctx, t, t.ref.Namespace, t.ref.Name)
	if err != nil {
		return err
	} else if live == nil {
		t.Leave()
		return nil
	}
	registered, err := registration.New(live)
	if err != nil {
		return err
	}
	state, versions, err := judgeRegistration(ctx, registered, library{t})
	if err != nil {
		return err
	}
	t.Trim()

	previous := registered.Status
	status := v1alpha1.ExpanderVersionStatus{VersionMap: versions, Conditions: state.conditions(previous.Conditions, registered.Generation)}
	if equality.Semantic.DeepEqual(status, previous) {
		return nil
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return err
	}
	updated, err := e.kube.SetStatus(ctx, expanderVersionKind, live, content)
	if apierrors.IsConflict(err) || kube.IsAbsent(err) {
		return kube.Stale(err)
	} else if err != nil {
		return fmt.Errorf("writing the status of %s: %w", t.ref, err)
	}
	if _, err := t.RecordWrite(expanderVersionKind, updated); err != nil {
		return err
	}
	if state.isNews(previous.Conditions) {
		e.events.record(updated.Unstructured, state.notice())
	}
	return nil
}

// judgeRegistration returns the state of a registration and its addresses. It calls no expander.
func judgeRegistration(ctx context.Context, r registration.Registration, l library) (*verdict, map[string]string, error) {
	versions, err := r.Addresses()
	if err == nil && r.Shadowed() {
		return &verdict{ready: true, reason: v1alpha1.ReasonBuiltIn, message: fmt.Sprintf(
			"the built-in %s expander is used: delete this object, or set spec.endpoint to replace that", r.StageType())}, versions, nil
	}
	if err == nil {
		_, err = r.Expander(ctx, l, registration.Latest)
	}
	if errors.Is(err, kube.ErrStale) {
		return nil, nil, err
	} else if err != nil {
		return wrong(v1alpha1.ReasonValidationFailed, err.Error()), versions, nil
	}
	return &verdict{ready: true, reason: v1alpha1.ReasonRegistered, message: fmt.Sprintf("stages of type %s go to %s", r.StageType(), versions[registration.Latest])}, versions, nil
}
