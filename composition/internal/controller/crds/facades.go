package crds

import (
	"context"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// prepareFacades returns nil once no facade would be harmed by an update of its CRD.
func (w Writer) prepareFacades(ctx context.Context, reader *tracker.Reader, decision crdschema.Decision) *diag.Diagnostic {
	var judgement crdschema.Judgement
	problem := w.checkFacades(ctx, reader, decision.Kind, func(facades []*kube.Object) crdschema.Breaks {
		judgement = decision.Evolution.Judge(facades)
		return judgement.Breaks
	})
	if judgement.Unsound || problem == nil && len(judgement.Defaulted) > 0 {
		// No facade is blamed, or written, for a schema that the server refuses.
		refusal := writeProblem(decision.CRD.Name, w.Clients.Typed.Update(ctx, decision.CRD.DeepCopy(), client.DryRunAll))
		if refusal != nil {
			return refusal
		}
	}
	if problem != nil {
		return problem
	}
	return w.storeDefaults(ctx, decision.Kind, judgement.Defaulted)
}

// storeDefaults has the server store facades as they read. The server gives an unset field
// its default on each read, and stores that only with the next write.
func (w Writer) storeDefaults(ctx context.Context, kind kube.Kind, facades []*kube.Object) *diag.Diagnostic {
	for _, facade := range facades {
		if err := w.rewrite(ctx, kind, facade); err != nil {
			return requestFailed(fmt.Errorf("storing the present defaults in %s before they change: %w", facade.Ref(), err))
		}
	}
	return nil
}

// checkFacades returns the breaks that judge finds among a kind's facades, and tracks the
// facades that they name. The cache is enough to refuse an edit, so a lasting refusal costs
// no request. Only the server's own list can allow one.
func (w Writer) checkFacades(ctx context.Context, reader *tracker.Reader, kind kube.Kind, judge func([]*kube.Object) crdschema.Breaks) *diag.Diagnostic {
	var breaks crdschema.Breaks
	if cached, err := reader.ListCached(ctx, kind); err == nil {
		breaks = judge(cached)
	}
	if len(breaks) == 0 {
		stored, err := w.Clients.Kube.ListObjects(ctx, kind, "", "")
		if err != nil {
			return requestFailed(fmt.Errorf("listing the facades that the edit concerns: %w", err))
		}
		breaks = judge(stored)
	}
	if len(breaks) == 0 {
		return nil
	}
	problem := crdschema.Diagnose(breaks)
	for _, facade := range breaks.Named() {
		// If the facade has changed before it is tracked, no event will show that.
		tracked, _ := reader.GetCached(ctx, kind, facade.GetNamespace(), facade.GetName())
		if tracked == nil || tracked.GetResourceVersion() != facade.GetResourceVersion() {
			problem.Requeue = requeue.WithBackoff(requeue.StaleRead)
		}
	}
	return problem
}

// CheckLeaving says why a Composition cannot stop serving a CRD, or returns nil.
func (w Writer) CheckLeaving(ctx context.Context, reader *tracker.Reader, name string) *diag.Diagnostic {
	kind, exists, problem := w.StoredKind(ctx, reader, name)
	if exists {
		problem = w.checkFacades(ctx, reader, kind, func(facades []*kube.Object) crdschema.Breaks { return crdschema.JudgeLeaving(name, facades) })
	}
	if problem != nil {
		problem.Reason = v1alpha1.ReasonBreakingChange
	}
	return problem
}

// StoredKind returns the kind of a CRD, and whether that can have objects. Only the server
// can say that there is no such CRD.
func (w Writer) StoredKind(ctx context.Context, reader *tracker.Reader, name string) (kube.Kind, bool, *diag.Diagnostic) {
	kind, notEstablished := EstablishedKind(reader, name)
	if notEstablished == nil {
		return kind, true, nil
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return kube.Kind{}, false, nil // no CRD can have that name
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	err := w.Clients.Typed.Get(ctx, client.ObjectKey{Name: name}, crd)
	if kube.IsAbsent(err) {
		return kube.Kind{}, false, nil
	} else if err != nil {
		return kube.Kind{}, false, requestFailed(fmt.Errorf("reading the CRD %s: %w", name, err))
	}
	kind, exists, err := crdschema.StoredKind(crd)
	if err != nil {
		return kube.Kind{}, false, crdschema.Diagnose(err)
	}
	return kind, exists, nil
}
