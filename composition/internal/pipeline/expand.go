package pipeline

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/limits"
)

// expand renders a stage in its turn.
func (p *pass) expand(ctx context.Context, stage *stage) (*render, *Halt) {
	render, halt := p.render(ctx, stage, p.scope)
	if halt != nil && render != nil {
		// The message points into this text, so the Plan shows it.
		p.Plan.SetText(stage.name, render.text(&p.secrets))
	}
	if halt != nil {
		return nil, halt
	}
	p.trace(stage.name, "rendered %d objects and %d values", len(render.objects)+len(render.unplaced), len(render.values))
	if len(p.wanted)+len(render.objects) > limits.Objects {
		return nil, fault(v1alpha1.ReasonEvaluateFailed, manifest.ErrTooManyObjects)
	}
	for _, object := range render.objects {
		if other, taken := p.wanted[object.Ref]; taken {
			return nil, fault(v1alpha1.ReasonApplyFailed, fmt.Errorf("%s is also rendered by stage %q: render it in one stage", object.Ref, other))
		}
	}
	if !stage.about.Repeatable && p.changes(ctx, stage, render) {
		return render, p.checkRepeatable(ctx, stage, p.scope, render)
	}
	return render, nil
}

// render evaluates a stage and prepares its objects. With a halt it may return
// what it has, for the text.
func (p *pass) render(ctx context.Context, stage *stage, scope scope) (*render, *Halt) {
	input := p.variables(scope)
	reader := &reader{pass: p}
	input.Reader = reader
	result, err := p.evaluate(ctx, stage, input)
	for _, secret := range result.Secrets {
		p.secrets.Add(secret)
	}
	switch {
	case reader.err != nil:
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, reader.err)
	case errors.Is(err, limits.ErrBusy):
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, kube.Stale(err))
	case temporary(err):
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, err)
	case errors.Is(err, errTooSlow), ctx.Err() != nil:
		// A busy machine can be the cause.
		return nil, Failure(v1alpha1.ReasonEvaluateFailed, errTooSlow)
	case err != nil:
		return nil, fault(v1alpha1.ReasonEvaluateFailed, err)
	case result.Wait != "":
		halt := waiting(v1alpha1.ReasonEvaluateWait, result.Wait)
		halt.Retry = result.Poll
		return nil, halt
	case len(result.Manifests) > limits.RenderBytes:
		return nil, fault(v1alpha1.ReasonEvaluateFailed, fmt.Errorf("the limit of %d MiB a render is exceeded", limits.RenderBytes>>20))
	}
	if key, other, found := scope.clash(result.Values); found {
		return nil, fault(v1alpha1.ReasonDuplicateValueKey, fmt.Errorf("values.%s is also given by stage %q: rename one of them", key, other))
	}

	render := &render{raw: result.Manifests, values: result.Values, readSecret: reader.readSecret}
	if halt := render.parse(&p.secrets); halt != nil {
		return render, halt
	}
	return render, p.place(ctx, render)
}

var errTooSlow = fmt.Errorf("the limit of %s a render is exceeded", limits.RenderTime)

func (p *pass) evaluate(ctx context.Context, stage *stage, input expanders.Input) (result expanders.Result, err error) {
	defer recoverAs(&err)
	ctx, cancel := context.WithTimeout(ctx, limits.RenderTime)
	defer cancel()
	if stage.when != nil {
		if wanted, err := stage.when.Eval(ctx, expr.StageVars(p.resource, input)); err != nil {
			return result, fmt.Errorf("when: %w", err)
		} else if !wanted {
			return result, nil
		}
	}
	if result, err = stage.program.Evaluate(ctx, input); err != nil && ctx.Err() != nil && !temporary(err) {
		return result, errTooSlow
	} else if err != nil {
		return result, stage.locate(err)
	}
	return result, nil
}

// place finds each object's kind and namespace. An unknown kind holds up only its
// own objects, because another object of the stage may be its CRD.
func (p *pass) place(ctx context.Context, render *render) *Halt {
	objects := render.objects
	render.objects = nil
	seen := make(map[kube.Ref]bool, len(objects))
	for _, object := range objects {
		kind, err := p.cluster.Kind(ctx, object.Kind.GroupVersionKind)
		if kube.IsUnknownKind(err) {
			render.unplaced = append(render.unplaced, unplaced{object, err})
			continue
		} else if err != nil {
			return Failure(v1alpha1.ReasonApplyFailed, err)
		}
		if err := object.Place(kind, p.mode, p.Facade.GetNamespace()); err != nil {
			return fault(v1alpha1.ReasonApplyFailed, err)
		}
		if seen[object.Ref] {
			return fault(v1alpha1.ReasonApplyFailed, fmt.Errorf("%s is rendered twice: give each object its own name", object.Ref))
		}
		seen[object.Ref] = true
		render.objects = append(render.objects, object)
	}
	slices.SortStableFunc(render.objects, func(a, b *manifest.Object) int {
		return int(manifest.RankOf(a.Ref) - manifest.RankOf(b.Ref))
	})
	return nil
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
		} else if object.Policy.Mode != manifest.Once && !reflect.DeepEqual(object.Content, other.Content) {
			return fault(v1alpha1.ReasonEvaluateFailed, fmt.Errorf(
				"%s differs between two renders of the same input: %s; remove the call, or annotate the object with %s: once",
				object.Ref, remedy, v1alpha1.AnnotationApply))
		}
	}
	return nil
}
