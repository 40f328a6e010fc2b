package pipeline

import (
	"context"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
)

// makeRoom refuses a render that the inventory has no room for. A stage that never becomes healthy
// is never pruned, so it first forgets the unrendered entries whose objects do not exist.
func (s *scheduler) makeRoom(ctx context.Context, stage *compiler.Stage, output *render.Output) *diag.Diagnostic {
	s.forgetAbsent(ctx, stage, func(entry plan.Entry) bool { return entry.UID == "" })
	err := s.input.Inventory.MakeRoomFor(output.Objects)
	if err != nil {
		// Someone may have deleted objects that once existed.
		s.forgetAbsent(ctx, stage, func(entry plan.Entry) bool { return entry.UID != "" })
		err = s.input.Inventory.MakeRoomFor(output.Objects)
	}
	if err != nil {
		return diag.Terminal(diag.LimitExceeded, v1alpha1.ReasonApplyFailed, err)
	}
	return nil
}

// forgetAbsent checks the matching entries that a stage no longer renders, and those of the stages
// that have left the Composition. It leaves the entries that a later stage would need if it took the
// object over: that of a finished Job, and that of an object which a restore may yet bring.
func (s *scheduler) forgetAbsent(ctx context.Context, stage *compiler.Stage, match func(plan.Entry) bool) {
	if s.input.Repairer == nil {
		return
	}
	declared := s.program.StageNames()
	s.input.Repairer.ForgetAbsent(ctx, s.input.Inventory.Entries(func(entry plan.Entry) bool {
		_, rendered := s.rendered[entry.Ref]
		if rendered || !match(entry) || entry.Finished != nil || entry.Restored {
			return false
		}
		return entry.Stage == stage.Name || !slices.Contains(declared, entry.Stage)
	}))
}
