// Package library finds in the cluster what a Composition refers to: its expanders and its
// configuration objects.
//
// Every read is tracked. A read that fails never falls back on a built-in expander.
package library

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/controller/crds"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// ExpanderVersionCRD names the CRD of ExpanderVersions. A cluster need not have it.
var ExpanderVersionCRD = kube.CRDs.Ref("", registration.Kind.GroupVersionResource().GroupResource().String())

// Library implements compiler.Library for one reconcile.
type Library struct {
	reader *tracker.Reader
	retry  requeue.Requeue
}

// New returns a Library that reads through a reconcile's reader.
func New(reader *tracker.Reader) *Library { return &Library{reader: reader} }

// Requeue asks for another try if a read has failed. The compiler reports such an error as
// one of the stage, and does not know that it may pass.
func (l *Library) Requeue() requeue.Requeue { return l.retry }

// Expander implements compiler.Library.
func (l *Library) Expander(ctx context.Context, name, version string) (compiler.Expander, error) {
	ref := registration.Ref(name)
	registered, err := l.ExpanderVersion(ctx, ref.Namespace, ref.Name)
	if err != nil {
		// The built-in expander may have been replaced, and would then render something else.
		l.retry = requeue.ForError(err).AsBackoff()
		return compiler.Expander{}, fmt.Errorf("looking for %s: %w", ref, err)
	}
	return registration.Choose(ctx, l, registered, name, version)
}

// Object implements compiler.Library.
func (l *Library) Object(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	var object *kube.Object
	kind, err := l.reader.Kind(ctx, gvk)
	if err == nil {
		object, err = l.reader.Fetch(ctx, kind, namespace, name)
	}
	// The watch on CRDs shows when an unknown kind arrives.
	if err != nil && !kube.IsUnknownKind(err) {
		l.retry = requeue.ForError(err).AsBackoff()
	}
	return object, err
}

// HasExpanderVersions says whether the cluster serves that kind. It makes no request.
func (l *Library) HasExpanderVersions() bool {
	_, problem := crds.EstablishedKind(l.reader, ExpanderVersionCRD.Name)
	return problem == nil
}

// ExpanderVersion returns the cached object, or nil.
func (l *Library) ExpanderVersion(ctx context.Context, namespace, name string) (*kube.Object, error) {
	if !l.HasExpanderVersions() {
		return nil, nil
	}
	return l.reader.GetCached(ctx, registration.Kind, namespace, name)
}
