// Package render expands one stage into objects that are ready to apply: it evaluates the
// expander, parses the text, and resolves each object's kind and namespace. It writes nothing.
//
// Its invariants:
//   - A stage sees only the Scope that it is given.
//   - Every render is bounded in time and size, and few run at once. A facade's are also bounded in size together.
//   - A render that fails for want of a live object's status field waits, unless a schema excludes the field.
//   - Each Secret that a render reads, makes or generates is added to Renderer.Secrets.
package render

import (
	"context"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/fairshare"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/expanders"
)

// Renderer renders the stages of one facade. It is not safe for concurrent use.
type Renderer struct {
	Program *compiler.Program
	Cluster Cluster
	Facade  *kube.Object
	// Context is the Context of the facade's namespace, or nil.
	Context *kube.Object
	// TakenOver says that KCC Compositions first expanded the facade.
	TakenOver bool
	Secrets   *redact.Secrets
	// Cache, Evaluator and Meter may be nil.
	Cache     *Cache
	Evaluator Evaluator
	Meter     Meter
	// StoredRelease returns what the Plan records of a stage's chart, or nil. It may be nil.
	StoredRelease func(stage string) *v1alpha1.HelmRelease
	// Child returns a child of the facade, as up to date as Segue's last write, or nil. It may be nil.
	Child func(context.Context, kube.Ref) (*kube.Object, error)

	size facadeSize
	// large is the facade's place among the large ones, or nil.
	large *fairshare.Ticket
	// refusal is set once the facade could not keep a stage's own render. No other is made then.
	refusal error
}

// Meter is told how long each call of an expander takes.
type Meter interface {
	Rendered(expander string, took time.Duration)
}

// Purpose is what a render is for.
type Purpose int

// The purposes.
const (
	// ForApply is the stage's own render, whose objects are applied.
	ForApply Purpose = iota
	// ForValidation is a further render that tests that one, perhaps with altered input.
	ForValidation
	// ForLookAhead finds out which objects a stage that has not run yet would render.
	ForLookAhead
)

// Request asks for one render.
type Request struct {
	Stage   *compiler.Stage
	Scope   Scope
	Purpose Purpose
}

// Render renders a stage. The Output is never nil. Beside a problem, it has the reads and
// whatever text there was.
func (r *Renderer) Render(ctx context.Context, request Request) (*Output, *diag.Diagnostic) {
	r.takeSnapshot()
	output, problem := r.render(ctx, request)
	if problem == nil || request.Purpose != ForApply || !output.evaluated || !problem.Requeue.IsZero() {
		return output, problem
	}
	// A string of the input may be what broke the text. Then that is the error to report,
	// and the text must not be shown.
	if injected := r.checkInjection(ctx, request, output); injected != nil {
		return &Output{Reads: output.Reads}, injected
	}
	if request.Stage.Remote {
		// No watch shows when the expander is fixed.
		problem.Requeue = requeue.WithBackoff(requeue.Unwatched)
	}
	return output, problem
}

func (r *Renderer) render(ctx context.Context, request Request) (*Output, *diag.Diagnostic) {
	if r.refusal != nil {
		return &Output{}, facadeTooLarge(r.refusal)
	}
	var output *Output
	var problem *diag.Diagnostic
	r.inSlot(ctx, request.Stage, rendering, func(ctx context.Context) bool {
		output, problem = r.evaluate(ctx, request, r.Input(request.Scope))
		if problem == nil {
			problem = output.parse(ctx, r.Secrets)
		}
		return problem == nil || !problem.Requeue.Soon
	})
	output.size = sizeOf(output)
	// A render that has failed counts too, since its text is kept for the Plan.
	if err := r.admit(request, output); err != nil {
		return &Output{Reads: output.Reads}, facadeTooLarge(err)
	}
	if problem != nil {
		return output, problem
	}
	if problem := request.Scope.CheckValues(output.Values); problem != nil {
		return &Output{Reads: output.Reads}, problem
	}
	if problem := r.resolveMappings(ctx, output); problem != nil {
		return output, problem
	}
	fingerprint := output.Fingerprinter(request.Scope)
	for _, object := range output.WithHooks() {
		if object.GroupKind() == kube.Jobs.GroupKind() {
			object.Fingerprint = fingerprint(object)
		}
		if object.GroupKind() == kube.CRDs.GroupKind() && object.Policy.Mode == manifest.Shared {
			object.Chart = request.Stage.Chart
		}
	}
	return output, nil
}

// Input returns the variables that a template or an output sees in a scope.
func (r *Renderer) Input(scope Scope) expanders.Input {
	input := expanders.Input{Facade: WithoutControls(r.Facade).Object, Values: scope.values, Stages: scope.stages, TakenOver: r.TakenOver}
	if r.Context != nil {
		input.Context = r.Context.Object
	}
	return input
}
