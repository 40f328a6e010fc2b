package pipeline

import (
	"context"

	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
)

// lookAhead renders the stages from an index on, and applies nothing. It returns
// the objects that they claim, and whether their real renders are certain to
// claim the same. That holds while each reads only values that are settled: those
// of objects that are already as rendered, and healthy.
func (p *pass) lookAhead(ctx context.Context, from int, scope scope) (claimed map[kube.Ref]bool, certain bool) {
	claimed = map[kube.Ref]bool{}
	var unsettled [][]string
	for _, stage := range p.stages[from:] {
		readsUnsettled := len(unsettled) > 0 && (!stage.about.ReadsKnown || overlap(stage.about.Reads, unsettled))
		render, halt := p.render(ctx, stage, scope)
		switch {
		case stage.about.ValuesOnly && (halt != nil && halt.Waiting || halt == nil && readsUnsettled):
			// It claims nothing, but there is no telling which values it will give.
			unsettled = append(unsettled, []string{"values"}, []string{"stages", stage.name})
			continue
		case readsUnsettled, halt != nil, len(render.unplaced) > 0:
			return nil, false
		case p.vet(ctx, stage, scope, render) != nil:
			return nil, false
		}

		// A value may be fetched from an object that a stage in between is about to change.
		if len(unsettled) > 0 {
			for key := range render.values {
				unsettled = append(unsettled, []string{"values", key})
			}
		}
		var settled []*kube.Object
		for _, object := range render.objects {
			claimed[object.Ref] = true
			if live := p.cluster.Current(ctx, stage.name, object); live != nil && p.health(ctx, object, live).State == health.Ready {
				settled = append(settled, live)
				continue
			}
			unsettled = append(unsettled, []string{"values", kindKey(object.Ref.Kind), object.Name}, []string{"stages", stage.name})
		}
		scope = scope.with(stage.name, render.values, settled)
	}
	return claimed, true
}
