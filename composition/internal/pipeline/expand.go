package pipeline

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
	"github.com/segue-project/segue/internal/yamltext"
)

// expand renders a stage in its turn.
func (p *pass) expand(ctx context.Context, stage *stage) (*render, *Halt) {
	render, halt := p.render(ctx, stage, p.scope)
	if halt != nil && render != nil && !halt.Retry {
		if refusal := p.checkConfined(ctx, stage, p.scope, render); refusal != nil {
			return nil, refusal
		}
		halt.Retry = stage.remote // the expander may be mended
		// The message points into this text, so the Plan shows it.
		if len(render.raw) > 0 && (len(render.generated) == 0 || !p.Inventory.HasText(stage.name)) {
			p.texts = append(p.texts, &stageText{stage: stage.name, render: render})
		}
	}
	if halt != nil {
		return nil, halt
	}
	p.trace(stage.name, "rendered %d objects and %d values", len(render.objects)+len(render.unplaced), len(render.values))
	if len(p.wanted)+len(render.objects) > limits.Objects {
		return nil, fault(v1alpha1.ReasonEvaluateFailed, manifest.ErrTooManyObjects)
	}
	for _, object := range render.objects {
		if other, taken := p.wanted[object.Ref]; taken && (!other.shared || object.Policy.Mode != manifest.Shared) {
			return nil, fault(v1alpha1.ReasonApplyFailed, fmt.Errorf("%s is also rendered by stage %q: render it in one stage", object.Ref, other.stage))
		}
	}
	for _, secret := range render.fetchedSecrets {
		p.upstream.Learn(secret)
	}
	if halt := p.vet(ctx, stage, p.scope, render); halt != nil {
		return nil, halt
	}
	for _, object := range render.objects {
		p.wanted[object.Ref] = claim{stage.name, object.Policy.Mode == manifest.Shared}
	}
	return render, nil
}

// vet makes the checks that take further renders. They are spared a render that
// changes nothing.
func (p *pass) vet(ctx context.Context, stage *stage, scope scope, render *render) *Halt {
	defer func() { render.drafts = nil }()
	if stage.about.Repeatable && !stage.confined() || !p.changes(ctx, stage, render) {
		return nil
	}
	if !stage.about.Repeatable {
		if halt := p.checkRepeatable(ctx, stage, scope, render); halt != nil {
			return halt
		}
	}
	return p.checkConfined(ctx, stage, scope, render)
}

// render evaluates a stage and prepares its objects. With a halt it may return
// what it has, for the text.
func (p *pass) render(ctx context.Context, stage *stage, scope scope) (render *render, halt *Halt) {
	inLane(ctx, stage, func(ctx context.Context) bool {
		if render, halt = p.evaluate(ctx, stage, p.variables(scope)); halt == nil {
			halt = render.parse(ctx, &p.secrets)
		}
		return halt == nil || !halt.Stale
	})
	if halt != nil {
		return render, halt
	}
	if key, other, found := scope.clash(render.values); found {
		return nil, fault(v1alpha1.ReasonDuplicateValueKey, fmt.Errorf("values.%s is also given by stage %q: rename one of them", key, other))
	}
	if halt = p.place(ctx, render); halt == nil {
		p.fingerprint(render)
	}
	return render, halt
}

// evaluate runs a stage's expander.
func (p *pass) evaluate(ctx context.Context, stage *stage, input expanders.Input) (*render, *Halt) {
	reader := &reader{pass: p}
	input.Reader, input.Cluster = reader, reader
	ctx, drafts := parsedtext.Collect(ctx)
	result, err := p.call(ctx, stage, input)
	for _, secret := range result.Secrets {
		p.secrets.Add(secret)
	}
	if err != nil {
		err = p.redacted(err, input)
	}
	switch {
	case errors.Is(err, limits.ErrBusy):
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, kube.Stale(err))
	case reader.err != nil:
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, reader.err)
	case errors.Is(err, errTooSlow):
		halt := Failure(v1alpha1.ReasonEvaluateFailed, err)
		halt.RetryIn = slowRetry
		return nil, halt
	case temporary(err):
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, err)
	case errors.As(err, new(*yamltext.SyntaxError)):
		// The drafts can show that the input is the cause.
		return &render{drafts: drafts}, fault(v1alpha1.ReasonEvaluateFailed, err)
	case err != nil:
		return nil, fault(v1alpha1.ReasonEvaluateFailed, err)
	case result.Wait != "":
		halt := waiting(v1alpha1.ReasonEvaluateWait, result.Wait)
		halt.Retry = result.Poll
		return nil, halt
	case len(result.Manifests) > limits.RenderBytes:
		return nil, fault(v1alpha1.ReasonEvaluateFailed, limits.ErrOutput)
	}
	return &render{raw: result.Manifests, drafts: drafts, values: result.Values, fetchedSecrets: reader.secrets, generated: result.Secrets}, nil
}

// slowRetry is when a render that ran out of time is tried again. A busy machine can
// be the cause, but each try may hold up the other slow ones.
const slowRetry = time.Minute

var errTooSlow = fmt.Errorf("the limit of %s a render is exceeded", limits.RenderTime)

func (p *pass) call(ctx context.Context, stage *stage, input expanders.Input) (result expanders.Result, err error) {
	defer recoverAs(&err)
	ctx, cancel := context.WithTimeoutCause(ctx, limits.RenderTime, errTooSlow)
	defer cancel()
	wanted := true
	if stage.when != nil {
		if wanted, err = stage.when.Eval(ctx, expr.StageVars(p.resource, input)); err != nil {
			err = fmt.Errorf("when: %w", err)
		}
	}
	if wanted && err == nil {
		began := time.Now()
		if result, err = p.expander(stage).Evaluate(ctx, input); err != nil {
			err = stage.locate(err)
		}
		if p.Meter != nil {
			p.Meter.Rendered(stage.expander, time.Since(began))
		}
	}
	if err != nil && ctx.Err() != nil && (!stage.remote || !temporary(err)) {
		err = context.Cause(ctx)
	}
	return result, err
}

// checkRepeatable renders again, and refuses a stage that would never settle.
func (p *pass) checkRepeatable(ctx context.Context, stage *stage, scope scope, first *render) *Halt {
	second, halt := p.render(ctx, stage, scope)
	if halt != nil {
		return halt
	}
	const remedy = "the template calls a random or clock function"
	if len(first.objects) != len(second.objects) {
		return fault(v1alpha1.ReasonEvaluateFailed, errors.New("two renders of the same input give different objects: "+remedy+"; remove the call"))
	}
	for i, object := range first.objects {
		if other := second.objects[i]; object.Ref != other.Ref {
			return fault(v1alpha1.ReasonEvaluateFailed, fmt.Errorf(
				"the name of a %s differs between two renders of the same input: %s; derive the name from the facade", object.Ref.Kind, remedy))
		} else if !madeOnce(object) && !reflect.DeepEqual(object.Content, other.Content) {
			return fault(v1alpha1.ReasonEvaluateFailed, fmt.Errorf(
				"%s differs between two renders of the same input: %s; remove the call, or annotate the object with %s: once",
				object.Ref, remedy, v1alpha1.AnnotationApply))
		}
	}
	return nil
}
