package facade

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Denials wraps the reconciler of facades. It remembers a missing permission that has kept
// a facade from reporting anything, such as the one to write its status. The Composition
// shows that instead.
//
// It keeps one denial for each kind, until the same facade is reconciled without one. The
// other denied facades take its place when they try again.
type Denials struct {
	Next queue.Reconciler
	// Recount has the Composition of a kind update its status soon.
	Recount func(schema.GroupKind)

	// byKind maps a kind to its denial.
	byKind sync.Map
}

type denial struct {
	facade  kube.Ref
	message string
}

// Reconcile implements queue.Reconciler.
func (d *Denials) Reconcile(ctx context.Context, request queue.Request) (requeue.Requeue, error) {
	next, err := d.Next.Reconcile(ctx, request)
	kind := request.Ref.GroupKind()
	facade, message := d.Denial(kind)
	if message != "" && facade != request.Ref {
		return next, err
	}
	_, reported := errors.AsType[queue.ReportedError](err)
	switch {
	case kube.IsPermissionDenied(err):
		latest := denial{facade: request.Ref, message: fmt.Sprintf("%s: %v", request.Ref, err)}
		if latest.message != message {
			d.byKind.Store(kind, latest)
			d.Recount(kind)
		}
	case message != "" && !next.Soon && (err == nil || reported):
		d.byKind.Delete(kind)
		d.Recount(kind)
	}
	return next, err
}

// Denial returns a facade of a kind that has been denied, and the message. That is empty if
// there is none.
func (d *Denials) Denial(kind schema.GroupKind) (facade kube.Ref, message string) {
	known, _ := d.byKind.Load(kind)
	found, _ := known.(denial)
	return found.facade, found.message
}
