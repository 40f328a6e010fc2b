// Package crds writes the CRDs that Compositions and Facade objects define. Package
// crdschema decides what to write.
//
// Its invariants:
//   - A CRD is changed only after the server's own list shows that no facade is harmed.
//   - No facade is written for a schema that the server would refuse.
//   - While a Composition changes its CRD, no facade of that kind is read.
package crds

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/controller/webhook"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// Writer creates and updates CRDs.
type Writer struct {
	Clients      store.Clients
	Compositions *store.Compositions
	Facades      *store.Facades
	// Webhook is nil if it is off.
	Webhook *webhook.Server
}

// Ensure makes a CRD as a request wants it, and returns nil once the cache shows it so. After
// a write it returns a Diagnostic whose Requeue is Soon.
func (w Writer) Ensure(ctx context.Context, reader *tracker.Reader, request crdschema.Request) *diag.Diagnostic {
	name := request.Desired.Name
	reader.Track(kube.CRDs.Ref("", name))
	current, err := reader.Fetch(ctx, kube.CRDs, "", name)
	if err != nil {
		return requestFailed(err)
	}
	decision := crdschema.Decide(request, current, authors{writer: w, reader: reader})
	if decision.CRD != nil {
		if err := w.Webhook.Connect(ctx, decision.CRD); errors.Is(err, webhook.ErrOff) {
			return crdschema.Diagnose(err)
		} else if err != nil {
			return requestFailed(err)
		}
	}
	var problem *diag.Diagnostic
	switch decision.Action {
	case crdschema.Create:
		problem = writeProblem(name, w.Clients.Typed.Create(ctx, decision.CRD))
	case crdschema.Update:
		problem = w.update(ctx, reader, request.Author, decision)
	default:
		return decision.Problem
	}
	if problem != nil {
		return problem
	}
	written := diag.Terminal(diag.CRDNotWritten, v1alpha1.ReasonCreateFacadeCRDFailed, fmt.Errorf("the CRD %s is written, and the cache does not show that", name))
	written.Requeue = requeue.Soon(requeue.WriteNotCached)
	return written
}

func (w Writer) update(ctx context.Context, reader *tracker.Reader, author kube.Ref, decision crdschema.Decision) *diag.Diagnostic {
	crd := decision.CRD
	if decision.Evolution != nil {
		problem := w.prepareFacades(ctx, reader, decision)
		if problem != nil {
			return problem
		}
		if len(crdschema.RemovedVersions(decision.Current, crd)) > 0 {
			if err := w.convertManagers(ctx, decision.Kind, decision.Current, crd); err != nil {
				return requestFailed(err)
			}
		}
	}
	if author.Kind == kube.Compositions.Kind {
		// Until the new program is served, the old one would find a removed field unset, and
		// prune what it has made from that field.
		reader.Suspend(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind})
	}
	return writeProblem(crd.Name, w.Clients.Typed.Update(ctx, crd))
}

// writeProblem explains the error of a write to a CRD. It returns nil for no error.
func writeProblem(name string, err error) *diag.Diagnostic {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return requestFailed(kube.Stale(err))
	case apierrors.IsInvalid(err):
		return crdschema.Diagnose(crdschema.Refusal(err))
	default:
		return requestFailed(fmt.Errorf("writing the CRD %s: %w", name, err))
	}
}

// requestFailed is always retried, and has the same reason whatever the error.
func requestFailed(err error) *diag.Diagnostic {
	problem := diag.ForRequest(v1alpha1.ReasonCreateFacadeCRDFailed, err)
	problem.Reason = v1alpha1.ReasonCreateFacadeCRDFailed
	problem.Requeue = requeue.ForError(err)
	return problem
}

// authors implements crdschema.Authors, and tracks what it reads.
type authors struct {
	writer Writer
	reader *tracker.Reader
}

func (a authors) Composition(name string) *v1alpha1.Composition {
	return a.writer.Compositions.Read(a.reader, "", name)
}

func (a authors) Facade(namespace, name string) *v1alpha1.Facade {
	return a.writer.Facades.Read(a.reader, namespace, name)
}
