package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// kindField is the field by which a Composition can move to another kind. The
// fields of its schema that name the CRD are immutable.
const kindField = "inputAPIGroup"

// crdProblem is the verdict on an object whose CRD cannot be written.
func crdProblem(err error) *verdict {
	if errors.Is(err, errCRDDeleting) {
		return &verdict{reason: v1alpha1.ReasonWaitingForCRD, message: err.Error()}
	}
	_, breaks := errors.AsType[crdschema.Breaks](err)
	if _, immutable := errors.AsType[*crdschema.ImmutableError](err); breaks || immutable {
		return wrong(v1alpha1.ReasonBreakingChange, err.Error())
	}
	return wrong(v1alpha1.ReasonCreateFacadeCRDFailed, err.Error())
}

// prepareFacades returns nil once no facade would be harmed by an update of its CRD.
func (e *engine) prepareFacades(ctx context.Context, t *turn, live, next *apiextensionsv1.CustomResourceDefinition, allowed []string) error {
	kind, exists, err := storedKind(live)
	if !exists {
		return err
	}
	from, _ := crdschema.ReadVersion(live)
	to, _ := crdschema.ReadVersion(next)
	evolution, err := crdschema.NewEvolution(from, to, allowed)
	if evolution == nil {
		return err
	}
	var judgement crdschema.Judgement
	err = e.askFacades(ctx, t, kind, func(facades []*kube.Object) crdschema.Breaks {
		judgement = evolution.Judge(facades)
		return judgement.Breaks
	})
	if judgement.Unsound || err == nil && len(judgement.Defaulted) > 0 {
		// No facade is blamed, or written, for a schema that the server refuses.
		if refusal := crdWritten(t, next.Name, e.typed.Update(ctx, next.DeepCopy(), client.DryRunAll)); refusal != nil {
			return refusal
		}
	}
	if err != nil {
		return err
	}
	return e.storeDefaults(ctx, t, kind, judgement.Defaulted)
}

// storeDefaults has the server store facades as they read. It gives an unset field
// its default on each read, and stores that only with the next write.
func (e *engine) storeDefaults(ctx context.Context, t *turn, kind kube.Kind, facades []*kube.Object) error {
	for _, facade := range facades {
		// After a conflict, someone else's write has done the same.
		if _, err := e.kube.PatchMetadata(ctx, kind, facade, map[string]any{}); err != nil && !apierrors.IsConflict(err) && !kube.IsAbsent(err) {
			t.retry = true
			return fmt.Errorf("storing the present defaults in %s before they change: %w", facade.Ref(), err)
		}
	}
	return nil
}

// askFacades returns the objections of a kind's facades as an error, and has the
// turn woken when they may have ended. The cache is enough to refuse, so a lasting
// refusal costs no request. Only the server's own list can give consent.
func (e *engine) askFacades(ctx context.Context, t *turn, kind kube.Kind, judge func([]*kube.Object) crdschema.Breaks) error {
	var breaks crdschema.Breaks
	if cached, err := t.ListCached(ctx, kind); err == nil {
		breaks = judge(cached)
	}
	if len(breaks) == 0 {
		live, err := e.kube.ListWhole(ctx, kind, "", "")
		if err != nil {
			t.retry = true
			return fmt.Errorf("listing the facades that the edit concerns: %w", err)
		}
		if breaks = judge(live); len(breaks) == 0 {
			return nil
		}
	}
	for _, facade := range breaks.Named() {
		// This follows it, and shows a change that came before.
		followed, _ := t.GetCached(ctx, kind, facade.GetNamespace(), facade.GetName())
		t.retry = t.retry || followed == nil || followed.GetResourceVersion() != facade.GetResourceVersion()
	}
	return breaks
}

// storedKind returns the kind in which a CRD's objects are read, and whether it
// can have any.
func storedKind(crd *apiextensionsv1.CustomResourceDefinition) (kube.Kind, bool, error) {
	if !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return kube.Kind{}, false, nil
	}
	version, served := crdschema.ReadVersion(crd)
	if !served {
		return kube.Kind{}, false, fmt.Errorf("the CRD %s serves no version, so its facades cannot be checked: serve one", crd.Name)
	}
	return kube.KindOf(crd, version), true, nil
}

// stayWithFacades keeps a Composition that was edited to another kind on the one
// that it serves, for as long as that has facades.
func (p *compositionPass) stayWithFacades(ctx context.Context) error {
	serving := p.composition.Status.CRD
	if serving == "" || serving == p.crdName || slices.Contains(crdschema.Allowed(p.composition.Annotations), kindField) {
		return nil
	}
	kind, exists, err := p.kindOf(ctx, serving)
	if exists {
		err = p.askFacades(ctx, p.turn, kind, func(facades []*kube.Object) crdschema.Breaks {
			return crdschema.Abandonment(kindField, serving, facades)
		})
	}
	if err != nil {
		p.crdName, p.problem = serving, wrong(v1alpha1.ReasonBreakingChange, err.Error())
	}
	return nil
}

// kindOf is storedKind by name. Only the server can say that there is no such CRD.
func (p *compositionPass) kindOf(ctx context.Context, crdName string) (kube.Kind, bool, error) {
	if kind, obstacle := establishedKind(p.turn, crdName); obstacle == nil {
		return kind, true, nil
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := p.typed.Get(ctx, client.ObjectKey{Name: crdName}, crd); kube.IsAbsent(err) {
		return kube.Kind{}, false, nil
	} else if err != nil {
		p.retry = true
		return kube.Kind{}, false, fmt.Errorf("reading the CRD %s: %w", crdName, err)
	}
	return storedKind(crd)
}
