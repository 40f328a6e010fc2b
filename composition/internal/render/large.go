package render

import (
	"fmt"

	"github.com/segue-project/segue/composition/internal/fairshare"
	"github.com/segue-project/segue/internal/limits"
)

// A facade keeps its renders until its reconcile ends, long after they have left their slots. So
// only one large facade is worked on at a time, and a second if it is an unrelated tenant's.
var largeFacades = fairshare.New(1, 1)

// largeShare is the part of a limit from which a facade is large: a quarter.
const largeShare = 4

var errOtherLarge = fmt.Errorf("%w: this facade is large, and waits for other large ones", limits.ErrBusy)

// admit counts a render, and returns the reason why the facade may not keep it, if there is one.
// A large facade that finds no room does not wait, since it would keep its memory meanwhile.
func (r *Renderer) admit(request Request, output *Output) error {
	total := r.size.add(request.Stage.Name, request.Purpose, output.size)
	err := total.check(1)
	// A command, which has an Evaluator, could not try again later.
	if err == nil && total.check(largeShare) != nil && r.large == nil && r.Evaluator == nil {
		r.large = largeFacades.TryAcquire(fairshare.TenantOf(r.Facade.Ref()))
		if r.large == nil {
			err = errOtherLarge
		}
	}
	if request.Purpose != ForLookAhead {
		r.refusal = err
	}
	return err
}

// Close makes room for another large facade. It must be called when the renders are no longer needed.
func (r *Renderer) Close() {
	if r.large != nil {
		r.large.Release()
		r.large = nil
	}
}
