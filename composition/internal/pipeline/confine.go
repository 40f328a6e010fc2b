package pipeline

import (
	"context"
	"errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/render/injection"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

// confined says whether a stage's input has to be kept from shaping its output.
func (s *stage) confined() bool { return !s.trustInput && !s.about.Structured && !s.about.ValuesOnly }

// checkConfined refuses a render in which a string of the input is more than text.
func (p *pass) checkConfined(ctx context.Context, stage *stage, scope scope, first *render) (halt *Halt) {
	if !stage.confined() || len(first.raw)+len(first.drafts) == 0 || first.tooLarge {
		return nil
	}
	reads := [][]string{{"values"}, {"stages"}}
	if stage.about.ReadsKnown {
		reads = stage.about.Reads
	}
	var err error
	inLane(ctx, stage, func(ctx context.Context) bool {
		err = injection.Check(ctx, p.variables(scope), reads, first.raw, first.drafts, func(ctx context.Context, input expanders.Input) ([]byte, error) {
			probe, failure := p.evaluate(ctx, stage, input)
			switch {
			case failure == nil:
				return probe.raw, nil
			case failure.Retry && !failure.Waiting && ctx.Err() == nil:
				halt = failure
				return nil, errors.New(failure.Message)
			}
			return nil, ctx.Err() // an input that the stage refuses renders nothing
		})
		return !errors.Is(err, limits.ErrBusy)
	})
	_, refused := errors.AsType[*injection.Refusal](err)
	switch {
	case halt != nil || err == nil:
		return halt
	case refused:
		return fault(v1alpha1.ReasonEvaluateFailed, err)
	case errors.Is(err, limits.ErrBusy):
		err = kube.Stale(err)
	}
	return Failure(v1alpha1.ReasonEvaluateFailed, err)
}
