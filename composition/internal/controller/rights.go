package controller

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// refusal is a missing right that has kept a facade's pass from reporting anything,
// such as that to write the facade's status. The Composition shows it instead.
type refusal struct {
	facade  kube.Ref
	message string
}

// notingRefusals keeps one refusal for each kind, until a pass over the same facade
// goes through. Other refused facades take its place when they try again.
func (e *engine) notingRefusals(pass func(context.Context, *turn) error) func(context.Context, *turn) error {
	return func(ctx context.Context, t *turn) error {
		err, kind := pass(ctx, t), t.ref.GroupKind()
		held, found := e.refusals.Load(kind)
		if found && held.(refusal).facade != t.ref {
			return err
		}
		if kube.IsPermissionDenied(err) {
			if next := (refusal{t.ref, fmt.Sprintf("%s: %v", t.ref, err)}); held != next {
				e.refusals.Store(kind, next)
				e.recount(kind)
			}
		} else if found && err == nil {
			e.refusals.Delete(kind)
			e.recount(kind)
		}
		return err
	}
}

// refused returns the verdict on a refusal of one of the Composition's facades, or nil.
func (p *compositionPass) refused() *verdict {
	if p.served == nil {
		return nil
	}
	held, _ := p.refusals.Load(p.served.kind.GroupKind())
	r, found := held.(refusal)
	if !found || !slices.ContainsFunc(p.facades, func(facade *kube.Object) bool { return facade.Ref() == r.facade }) {
		return nil
	}
	return wrong(v1alpha1.ReasonForbidden, r.message)
}
