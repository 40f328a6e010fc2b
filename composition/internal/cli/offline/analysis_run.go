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
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
)

// analysisRun is a simulation that takes every stage, whatever its condition, and in which
// no expander fails or waits.
type analysisRun struct {
	*simulation

	analysis *PermissionAnalysis
	// results holds what each stage has given. The pipeline's further renders get the same.
	results map[string]expanders.Result
	// rendered names the objects that the stages have given to the pipeline.
	rendered map[kube.Ref]bool
	nested   []*unstructured.Unstructured
}

// run analyzes one facade, and returns the facades among its children.
func (a *PermissionAnalysis) run(ctx context.Context, admitted *unstructured.Unstructured, options Options) []*unstructured.Unstructured {
	if ctx.Err() != nil {
		return nil
	}
	cluster := newSimulatedCluster(a.Composition.project, options)
	simulated, input := newSimulation(ctx, cluster, a.Composition, admitted)
	r := &analysisRun{simulation: simulated, analysis: a, results: map[string]expanders.Result{}, rendered: map[kube.Ref]bool{}}
	input.Simulator = r
	if input.Context == nil && r.facade.GetNamespace() != "" {
		input.Context = kube.NewObject(map[string]any{"spec": map[string]any{"project": madeUp, "values": map[string]any{}}})
		cluster.markPartial(input.Context)
	}

	failures := map[string]string{}
	for _, stage := range pipeline.Run(ctx, a.Composition.program.Unconditional(), r, input).Stages {
		if len(stage.Problems) > 0 {
			failures[stage.Name] = diag.Summarize(stage.Problems).Error()
		} else if stage.State == pipeline.Blocked {
			failures[stage.Name] = failures[stage.BlockedBy[0]]
		}
		state := a.stages[stage.Name]
		state.failure = cmp.Or(state.failure, failures[stage.Name])
	}
	return r.nested
}

// Apply implements pipeline.Target. It refuses nothing, and leaves nested facades for later runs.
func (r *analysisRun) Apply(_ context.Context, _ string, objects []*manifest.Object) []apply.Result {
	results := make([]apply.Result, len(objects))
	for i, object := range objects {
		live := kube.NewObject(runtime.DeepCopyJSON(object.Content))
		definition := r.cluster.kinds.definition(object.GroupKind())
		if definition != nil {
			definition.admitInPlace(live.Unstructured) // for the defaults
		}
		if r.IsFacade(object.Kind) {
			r.nested = append(r.nested, live.DeepCopy())
		}
		observed := r.cluster.observed(object.Ref)
		if observed != nil {
			live.Object, _ = overlay(observed.Object, live.Object).(map[string]any)
		}
		r.Put(live)
		r.cluster.markPartial(live)
		results[i] = apply.Result{Live: live, Action: apply.Unchanged}
	}
	return results
}

// Evaluate implements pipeline.Simulator. It never fails and never waits.
func (r *analysisRun) Evaluate(ctx context.Context, call render.Evaluation) (expanders.Result, error) {
	stage := call.Stage
	r.inOnDelete = stage.OnDelete
	if result, ok := r.results[stage.Name]; ok {
		return result, nil
	}
	var objects []*manifest.Object
	var values map[string]any
	sources := scanStage(stage).sources
	if sources != nil {
		values = r.getterValues(ctx, stage, call.Input, sources)
	} else {
		objects, values = r.renderStage(ctx, stage, call.Input)
	}

	// Stages whose conditions exclude each other may give the same values and objects, which
	// the pipeline would refuse.
	result := expanders.Result{Values: map[string]any{}}
	for key, value := range values {
		if call.Input.Values[key] == nil {
			result.Values[key] = value
		}
	}
	for _, object := range objects {
		ref := object.Ref
		ref.Namespace = cmp.Or(ref.Namespace, r.facade.GetNamespace())
		if !r.rendered[ref] {
			r.rendered[ref] = true
			text, _ := json.Marshal(object.Content) // decoded JSON always encodes
			result.Manifests = fmt.Appendf(result.Manifests, "---\n%s\n", text)
		}
	}
	r.results[stage.Name] = result
	return result, nil
}

// getterValues returns a getter's values, made up where there is nothing to read.
func (r *analysisRun) getterValues(ctx context.Context, stage *compiler.Stage, input expanders.Input, sources []v1alpha1.GetterSource) map[string]any {
	// A failed read would end the run, and a made-up name may cause one.
	input.Reader = lenientReader{r.cluster}
	result, _ := stage.Evaluate(ctx, input)
	values := map[string]any{}
	for _, source := range sources {
		value := result.Values[source.Name]
		list, isList := value.([]any)
		if value == nil || isList && len(list) == 0 {
			fields := map[string]any{}
			for _, field := range source.FieldRef {
				var fallback any = madeUp
				if field.Default != nil {
					_ = json.Unmarshal(field.Default.Raw, &fallback) // the stage has compiled
				}
				fields[field.As] = fallback
			}
			value = fields
			if source.ResourceRef.Selector != nil {
				value = []any{fields}
			}
		}
		values[source.Name] = value
	}
	return values
}

// lenientReader reads what is known of the cluster, and finds nothing where it cannot.
type lenientReader struct{ cluster *simulatedCluster }

// Read implements expanders.Reader.
func (r lenientReader) Read(ctx context.Context, query expanders.Query) ([]map[string]any, error) {
	kind, _ := r.cluster.kinds.guess(query.Group, query.Kind, "") // an unknown kind has no objects
	var objects []*kube.Object
	selector, err := labels.Parse(query.Selector)
	if query.Name == "" && err == nil {
		objects, err = r.cluster.selectObjects(ctx, kind, query.Namespace, selector)
	} else {
		objects = make([]*kube.Object, 1)
		objects[0], err = r.cluster.fetch(ctx, kind, query.Namespace, query.Name)
	}
	var contents []map[string]any
	for _, object := range objects {
		if object != nil {
			contents = append(contents, object.Object)
		}
	}
	return contents, err
}

// lookupRecorder adds the kinds that a chart looks up to the analysis.
type lookupRecorder struct {
	lenientReader

	analysis *PermissionAnalysis
}

// Read implements expanders.Reader.
func (r lookupRecorder) Read(ctx context.Context, query expanders.Query) ([]map[string]any, error) {
	kind, err := r.cluster.kinds.guess(query.Group, query.Kind, "")
	if read := (Read{Kind: kind}); err == nil && !slices.Contains(r.analysis.Sources, read) {
		r.analysis.Sources = append(r.analysis.Sources, read)
	}
	return r.lenientReader.Read(ctx, query)
}

// placeholders are tried in turn for a live value, whose type is not known.
var placeholders = []any{madeUp, base64.StdEncoding.EncodeToString([]byte(madeUp)), int64(1), "1", true, []any{madeUp}, map[string]any{}}

// renderStage evaluates a stage without the live values that are missing and then with them,
// since a template may test for one. The analysis gets the objects of both evaluations.
func (r *analysisRun) renderStage(ctx context.Context, stage *compiler.Stage, input expanders.Input) ([]*manifest.Object, map[string]any) {
	program, _ := stage.Program.(*stageProgram) // an analysisLibrary compiles no other
	objects, values, err := r.evaluateOnce(ctx, stage, input)
	filled, changed := r.fillAll(input, slices.Concat(program.report().Uses, program.Describe().Reads))
	_, down := program.Program.(unreachable)
	if !down && (err != nil || changed) {
		for _, placeholder := range placeholders {
			moreObjects, moreValues, failure := r.evaluateWith(ctx, stage, filled, placeholder)
			if failure == nil {
				objects, values, err = moreObjects, moreValues, nil
				break
			}
		}
	}
	state := r.analysis.stages[stage.Name]
	if err != nil {
		state.failure = cmp.Or(state.failure, err.Error())
	} else {
		state.rendered = true
	}
	return objects, values
}

// fillAll fills in each live value that is missing at one of the paths.
func (r *analysisRun) fillAll(input expanders.Input, paths [][]string) (_ expanders.Input, changed bool) {
	for range maxProbes {
		missing := r.missingValues(input, paths)
		if len(missing) == 0 {
			break
		}
		input = r.fill(input, missing[0])
		changed = true
	}
	return input, changed
}

// fill fills in one missing value. That copies the object which holds it, so the copy is
// marked as partial too.
func (r *analysisRun) fill(input expanders.Input, missing missingValue) expanders.Input {
	input = missing.fill(input)
	if missing.object != r.facade {
		copied, _ := missing.path[:len(missing.path)-len(missing.field)].Get(variablesOf(input))
		content, _ := copied.(map[string]any)
		r.cluster.markPartial(kube.NewObject(content))
	}
	return input
}

// evaluateWith evaluates a stage with a placeholder for the made-up live values, and fills in
// each further one that an expression fails on.
func (r *analysisRun) evaluateWith(ctx context.Context, stage *compiler.Stage, input expanders.Input, placeholder any) (objects []*manifest.Object, values map[string]any, err error) {
	for range maxProbes {
		with := input
		with.Values, _ = substitute(input.Values, placeholder).(map[string]any)
		with.Stages, _ = substitute(input.Stages, placeholder).(map[string]any)
		objects, values, err = r.evaluateOnce(ctx, stage, with)
		failedOn, ok := errors.AsType[*cause.Missing](err)
		if !ok {
			break
		}
		missing := r.missingInExpression(input, failedOn)
		if missing == nil {
			break
		}
		input = r.fill(input, *missing)
	}
	return objects, values, err
}

// substitute returns a copy of a value with another in place of each made-up one.
func substitute(value, placeholder any) any {
	switch value := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(value))
		for key, field := range value {
			copied[key] = substitute(field, placeholder)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = substitute(item, placeholder)
		}
		return copied
	case string:
		if value == madeUp {
			return placeholder
		}
	}
	return value
}

// evaluateOnce evaluates a stage, and adds its objects to the analysis if there is no error.
// It returns those whose kinds can exist.
func (r *analysisRun) evaluateOnce(ctx context.Context, stage *compiler.Stage, input expanders.Input) ([]*manifest.Object, map[string]any, error) {
	if stage.LooksUp() {
		input.Reader = lookupRecorder{lenientReader{r.cluster}, r.analysis}
	}
	result, err := stage.Evaluate(ctx, input)
	if err != nil {
		return nil, nil, err
	}
	if result.Wait != "" {
		return nil, nil, errors.New(result.Wait)
	}
	r.cluster.learnKinds(result.Manifests, r.composition.Document.Source)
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
	return slices.DeleteFunc(objects, func(object *manifest.Object) bool { return !r.record(stage.Name, object) }), result.Values, nil
}

// record adds an object to the analysis, and says whether its kind can exist.
func (r *analysisRun) record(stage string, object *manifest.Object) bool {
	if Varies(object.GroupKind().String()) {
		return false // the scan warns that the template computes a kind
	}
	kind, err := r.cluster.kinds.guess(object.Group, object.Ref.Kind, "")
	if err != nil {
		state := r.analysis.stages[stage]
		state.unknownKind = cmp.Or(state.unknownKind, err)
		return false
	}
	r.analysis.addChild(stage, Child{Kind: kind, Policy: object.Policy, Content: object.Content})
	_, err = r.cluster.kinds.find(object.Kind.GroupVersionKind)
	return err == nil
}
