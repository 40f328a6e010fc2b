package offline

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
)

// surveyor is a rehearsal that takes every stage, whatever its condition, and that
// no stage can stop.
type surveyor struct {
	*rehearsal

	survey *PermissionAnalysis
	// results holds what each stage has given, which the pipeline's checks get again.
	results map[string]expanders.Result
	// passed holds the objects that the stages have passed on.
	passed map[kube.Ref]bool
	nested []*unstructured.Unstructured
}

// pass surveys one facade, and returns the facades among its children.
func (s *PermissionAnalysis) pass(ctx context.Context, admitted *unstructured.Unstructured, options Options) []*unstructured.Unstructured {
	if ctx.Err() != nil {
		return nil
	}
	r, input := newWorld(s.Composition.project, options).rehearse(ctx, s.Composition, admitted)
	v := &surveyor{rehearsal: r, survey: s, results: map[string]expanders.Result{}, passed: map[kube.Ref]bool{}}
	if input.Context == nil && r.facade.GetNamespace() != "" {
		input.Context = kube.NewObject(map[string]any{"spec": map[string]any{"project": madeUp, "values": map[string]any{}}})
		r.partial[address(input.Context.Object)] = input.Context
	}
	input.Simulator = v
	if halt := pipeline.Run(ctx, s.Composition.program.Unconditional(), v, input).Blocker(); halt != nil && halt.Stage != "" {
		for _, later := range s.Composition.Spec.Expanders[s.Composition.stageIndex(halt.Stage):] {
			s.stages[later.Name].failure = cmp.Or(s.stages[later.Name].failure, halt.Error())
		}
	}
	return v.nested
}

// Apply implements pipeline.Target.
func (v *surveyor) Apply(_ context.Context, _ string, objects []*manifest.Object) []apply.Result {
	results := make([]apply.Result, len(objects))
	for i, object := range objects {
		live := kube.NewObject(runtime.DeepCopyJSON(object.Content))
		if d := v.kinds.definition(object.GroupKind()); d != nil {
			d.judge(live.Unstructured) // for the defaults
		}
		if v.project.serving(object.GroupKind()) != nil {
			v.nested = append(v.nested, live.DeepCopy())
		}
		if observed := v.observed(object.Ref); observed != nil {
			live.Object, _ = overlay(observed.Object, live.Object).(map[string]any)
		}
		v.applied[object.Ref], v.partial[address(live.Object)] = live, live
		results[i] = apply.Result{Live: live, Action: apply.Unchanged}
	}
	return results
}

// Evaluate implements pipeline.Simulator.
func (v *surveyor) Evaluate(ctx context.Context, evaluation render.Evaluation) (expanders.Result, error) {
	compiled, _ := evaluation.Stage.Program.(*stageProgram) // a surveyLibrary compiles no other
	return surveyed{v, evaluation.Stage.Name, compiled}.Evaluate(ctx, evaluation.Input)
}

// surveyed is a stage's program in a survey.
type surveyed struct {
	*surveyor

	stage   string
	program *stageProgram
}

// Evaluate never fails and never waits.
func (s surveyed) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	result, done := s.results[s.stage]
	if done {
		return result, nil
	}
	declared := s.composition.Spec.Expanders[s.composition.stageIndex(s.stage)]
	var objects []*manifest.Object
	var values map[string]any
	if sources := writtenIn(declared, s.program).sources; sources != nil {
		values = s.fetch(ctx, input, sources)
	} else {
		objects, values = s.render(ctx, input)
	}
	// Stages whose conditions exclude each other may well give the same.
	result.Values = map[string]any{}
	for key, value := range values {
		if input.Values[key] == nil {
			result.Values[key] = value
		}
	}
	for _, object := range objects {
		ref := object.Ref
		if ref.Namespace = cmp.Or(ref.Namespace, s.facade.GetNamespace()); !s.passed[ref] {
			text, _ := json.Marshal(object.Content) // decoded JSON always encodes
			s.passed[ref], result.Manifests = true, fmt.Appendf(result.Manifests, "---\n%s\n", text)
		}
	}
	s.results[s.stage] = result
	return result, nil
}

// fetch returns a getter's values, made up where there is nothing to read.
func (s surveyed) fetch(ctx context.Context, input expanders.Input, sources []v1alpha1.GetterSource) map[string]any {
	// A failed read would end the pass, and a made-up name may cause one.
	input.Reader = lenientReader{s.rehearsal}
	result, _ := s.program.Evaluate(ctx, input)
	values := map[string]any{}
	for _, source := range sources {
		value := result.Values[source.Name]
		if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
			fields := map[string]any{}
			for _, field := range source.FieldRef {
				var fallback any = madeUp
				if field.Default != nil {
					_ = json.Unmarshal(field.Default.Raw, &fallback) // the stage has compiled
				}
				fields[field.As] = fallback
			}
			if value = fields; source.ResourceRef.Selector != nil {
				value = []any{fields}
			}
		}
		values[source.Name] = value
	}
	return values
}

// lenientReader reads what is known of the cluster, and finds nothing where it cannot.
type lenientReader struct{ *rehearsal }

func (r lenientReader) Read(_ context.Context, query expanders.Query) (contents []map[string]any, _ error) {
	kind, _ := r.kinds.guess(query.Group, query.Kind, "") // an unknown kind has no objects
	objects := []*kube.Object{r.find(refIn(kind, query.Namespace, query.Name))}
	if selector, err := labels.Parse(query.Selector); query.Name == "" && err == nil {
		objects = r.matching(kind, query.Namespace, selector)
	}
	for _, object := range objects {
		if object != nil {
			contents = append(contents, object.Object)
		}
	}
	return contents, nil
}

// standIns are what is tried for a live value, whose type is not known.
var standIns = []any{madeUp, base64.StdEncoding.EncodeToString([]byte(madeUp)), int64(1), "1", true, []any{madeUp}, map[string]any{}}

// render evaluates a stage without the live values that it lacks and with them,
// since a template may test for one. It notes the objects of both.
func (s surveyed) render(ctx context.Context, input expanders.Input) ([]*manifest.Object, map[string]any) {
	state := s.survey.stages[s.stage]
	objects, values, err := s.try(ctx, input)
	filled, changed := s.supply(input)
	if _, down := s.program.Program.(unreachable); !down && (err != nil || changed) {
		for _, standIn := range standIns {
			if more, moreValues, failure := s.insist(ctx, filled, standIn); failure == nil {
				objects, values, err = more, moreValues, nil
				break
			}
		}
	}
	if state.rendered = state.rendered || err == nil; err != nil {
		state.failure = cmp.Or(state.failure, err.Error())
	}
	return objects, values
}

// supply fills in each live value that the template names and the input lacks.
func (s surveyed) supply(input expanders.Input) (_ expanders.Input, changed bool) {
	paths := slices.Concat(s.program.report().Uses, s.program.Describe().Reads)
	for range mostProbes {
		lacks := s.lacks(input, paths)
		if len(lacks) == 0 {
			break
		}
		input, changed = s.fill(input, lacks[0]), true
	}
	return input, changed
}

// fill is lack.fill for an object that may lack more. Filling copies the object.
func (s surveyed) fill(input expanders.Input, l lack) expanders.Input {
	input = l.fill(input)
	if copied, _ := l.path[:len(l.path)-len(l.field)].Get(variablesOf(input)); l.object != s.facade {
		content, _ := copied.(map[string]any)
		s.partial[address(content)] = kube.NewObject(content)
	}
	return input
}

// insist evaluates with a stand-in for the made-up live values, and supplies each
// further one that an expression asks for.
func (s surveyed) insist(ctx context.Context, input expanders.Input, standIn any) (objects []*manifest.Object, values map[string]any, err error) {
	for range mostProbes {
		with := input
		with.Values, _ = substitute(input.Values, standIn).(map[string]any)
		with.Stages, _ = substitute(input.Stages, standIn).(map[string]any)
		objects, values, err = s.try(ctx, with)
		missing, ok := errors.AsType[*expr.MissingError](err)
		if !ok {
			break
		}
		l := s.lackAt(input, missing.Path, err.Error())
		if l == nil {
			break
		}
		input = s.fill(input, *l)
	}
	return objects, values, err
}

// substitute returns a copy of a value with another in place of each made-up one.
func substitute(value, standIn any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, field := range value {
			copied[key] = substitute(field, standIn)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = substitute(item, standIn)
		}
		return copied
	case string:
		if value == madeUp {
			return standIn
		}
	}
	return value
}

// try evaluates the stage once, and notes the objects if all is well.
func (s surveyed) try(ctx context.Context, input expanders.Input) ([]*manifest.Object, map[string]any, error) {
	result, err := s.program.Evaluate(ctx, input)
	if err != nil {
		return nil, nil, err
	} else if result.Wait != "" {
		return nil, nil, errors.New(result.Wait)
	}
	s.learnKinds(result.Manifests, s.composition.Document.Source)
	documents, err := manifest.Parse(result.Manifests)
	if err != nil {
		return nil, nil, err
	}
	var objects []*manifest.Object
	for _, document := range documents {
		for _, content := range document.Objects {
			object, err := manifest.NewObject(content)
			if err != nil {
				return nil, nil, err
			}
			objects = append(objects, object)
		}
	}
	return slices.DeleteFunc(objects, func(object *manifest.Object) bool { return !s.note(object) }), result.Values, nil
}

// note adds an object to the survey, and says whether its kind can exist.
func (s surveyed) note(object *manifest.Object) bool {
	if Varies(object.GroupKind().String()) {
		return false // conclude says that the template computes a kind
	}
	kind, err := s.kinds.guess(object.Group, object.Ref.Kind, "")
	if err != nil {
		s.survey.stages[s.stage].unknown = cmp.Or(s.survey.stages[s.stage].unknown, err)
		return false
	}
	s.survey.add(s.stage, Child{Kind: kind, Policy: object.Policy, Content: object.Content})
	_, err = s.kinds.find(object.Kind.GroupVersionKind)
	return err == nil
}
