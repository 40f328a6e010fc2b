package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/target/memory"
	"github.com/segue-project/segue/expanders"
)

func TestAStageHoldsBackThoseAfterItUntilItIsHealthy(t *testing.T) {
	f := newFixture(t)
	stages := []v1alpha1.Stage{
		stage("first", configMap("a", "1")),
		stage("second", gate("b", "{{ values.configmap.a.data.value }}2")),
		stage("third", configMap("c", "{{ stages.second[0].data.value }}3")),
		stage("fourth"),
	}

	result := f.run(stages...)
	f.Expect(states(result)).To(Equal([]string{"first Healthy", "second Progressing", "third Blocked second", "fourth Blocked second"}))
	f.Expect(f.writes).To(Equal([]string{"apply ConfigMap team/a", "apply ConfigMap team/b"}))
	f.Expect(result.Blocker().Error()).To(HavePrefix(`stage "second": ConfigMap team/b: `))
	f.Expect(result.Requeue()).To(BeZero(), "a watch shows when the child is healthy")
	status := result.Stages[1].Status()
	f.Expect([]int{status.ResourceCount, status.AppliedCount}).To(Equal([]int{1, 1}))
	f.Expect(status.LastApplied).To(ConsistOf(And(HaveField("Health", v1alpha1.Unhealthy), HaveField("UID", f.cluster.Object(configMapRef("b")).GetUID()))))

	f.open("b")
	result = f.ready(stages...)
	f.Expect(f.writes).To(Equal([]string{"apply ConfigMap team/c"}))
	f.Expect(f.valueOf("c")).To(Equal("123"))
	f.Expect(result.Stages[2].Objects).To(ConsistOf(And(HaveField("Action", apply.Created), HaveField("Before", BeNil()), HaveField("After", Not(BeNil())))))

	f.cluster.Before = func(request memory.Request) error {
		return fmt.Errorf("a Ready facade has made the request %s", request)
	}
	f.ready(stages...)
}

func TestEachWayThatAStageStops(t *testing.T) {
	refuse := func(verb memory.Verb, err func(memory.Request) error) func(*fixture) {
		return func(f *fixture) {
			f.cluster.Before = func(request memory.Request) error {
				if request.Verb == verb {
					return err(request)
				}
				return nil
			}
		}
	}
	custom := func(result expanders.Result, err error) func(*fixture) {
		return func(f *fixture) {
			f.library.expanders["jinja2"] = programFunc(func(expanders.Input) (expanders.Result, error) { return result, err })
		}
	}
	plain := stage("s", configMap("a", "1"))
	backoff, unwatched := requeue.WithBackoff(requeue.RequestFailed), requeue.WithBackoff(requeue.Unwatched)
	const widget = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}"

	for name, test := range map[string]struct {
		stage     v1alpha1.Stage
		prepare   func(*fixture)
		state     State
		code      diag.Code
		reason    string
		requeue   requeue.Requeue
		transient bool
	}{
		"a template fails":         {stage: stage("s", "{{ nothing.here }}"), state: Failed, code: diag.ExpanderFailed, reason: v1alpha1.ReasonEvaluateFailed},
		"a condition fails":        {stage: v1alpha1.Stage{Name: "s", When: "facade.spec.missing"}, state: Failed, code: diag.WhenFailed, reason: v1alpha1.ReasonEvaluateFailed},
		"the text is not YAML":     {stage: stage("s", "a: [1"), state: Failed, code: diag.InvalidManifest, reason: v1alpha1.ReasonBadManifests},
		"an object has no name":    {stage: stage("s", "{apiVersion: v1, kind: ConfigMap}"), state: Failed, code: diag.InvalidManifest, reason: v1alpha1.ReasonApplyFailed},
		"an object comes twice":    {stage: stage("s", configMap("a", "1"), configMap("a", "2")), state: Failed, code: diag.DuplicateObject, reason: v1alpha1.ReasonApplyFailed},
		"another stage has it":     {stage: stage("s", configMap("base", "2")), state: Failed, code: diag.DuplicateObject, reason: v1alpha1.ReasonApplyFailed},
		"a value is given twice":   {stage: fetch("configmap", "base"), state: Failed, code: diag.DuplicateValue, reason: v1alpha1.ReasonDuplicateValueKey},
		"a kind is unknown":        {stage: stage("s", widget), state: Failed, code: diag.UnknownKind, reason: v1alpha1.ReasonApplyFailed},
		"a getter's source is due": {stage: fetch("s", "absent"), state: Progressing, code: diag.ExpanderWaiting, reason: v1alpha1.ReasonEvaluateWait},
		"a kind's CRD is on its way": {
			stage:   stage("s", widget, "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {group: example.com, names: {kind: Widget}}}"),
			prepare: func(f *fixture) { f.spec.NamespaceMode = v1alpha1.NamespaceModeExplicit },
			state:   Progressing, code: diag.ChildNotReady, reason: v1alpha1.ReasonWaitingForResources,
		},
		"a child has failed": {
			stage: plain, prepare: func(f *fixture) {
				f.spec.Readiness = []v1alpha1.ReadinessRule{{Kind: "ConfigMap", Name: "a", FailedIf: "true"}}
			},
			state: Failed, code: diag.ChildFailed, reason: v1alpha1.ReasonResourceFailed,
		},
		"a render is random": {
			stage: v1alpha1.Stage{Name: "s", Type: "gotemplate", Template: configMap("a", "{{ randAlpha 20 }}")},
			state: Failed, code: diag.NotRepeatable, reason: v1alpha1.ReasonEvaluateFailed,
		},
		"input adds a key": {
			stage:   stage("s", configMap("a", "{{ facade.spec.text }}")),
			prepare: func(f *fixture) { f.input.Facade.Object["spec"] = map[string]any{"text": "x\"\n  other: \"y"} },
			state:   Failed, code: diag.Injection, reason: v1alpha1.ReasonEvaluateFailed,
		},
		"someone else has the name": {
			stage: plain, prepare: func(f *fixture) { f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: team}}") },
			state: Failed, code: diag.OwnershipConflict, reason: v1alpha1.ReasonOwnershipConflict, requeue: unwatched,
		},
		"a permission is missing": {
			stage: plain, prepare: refuse(memory.Apply, memory.Request.Forbidden),
			state: Failed, code: diag.PermissionDenied, reason: v1alpha1.ReasonForbidden, requeue: backoff,
		},
		"the server is down": {
			stage: plain, prepare: refuse(memory.Apply, func(memory.Request) error { return apierrors.NewServiceUnavailable("down") }),
			state: Failed, code: diag.RequestFailed, reason: v1alpha1.ReasonApplyFailed, requeue: backoff, transient: true,
		},
		"a cache has not synced": {
			stage: plain, prepare: func(f *fixture) {
				f.cluster.CachedChild = func(ref kube.Ref, cached *kube.Object) (*kube.Object, error) {
					if ref.Name == "a" {
						return nil, kube.ErrNotSynced
					}
					return cached, nil
				}
			},
			state: Failed, code: diag.RequestFailed, reason: v1alpha1.ReasonApplyFailed, requeue: requeue.Soon(requeue.CacheNotSynced), transient: true,
		},
		"an expander is down": {
			stage: plain, prepare: custom(expanders.Result{}, &expanders.Error{Message: "down", Temporary: true}),
			state: Failed, code: diag.ExpanderUnavailable, reason: v1alpha1.ReasonEvaluateFailed, requeue: backoff, transient: true,
		},
		"an expander polls": {
			stage: plain, prepare: custom(expanders.Result{Wait: "later", Poll: true}, nil),
			state: Progressing, code: diag.ExpanderWaiting, reason: v1alpha1.ReasonEvaluateWait, requeue: unwatched,
		},
		"an expander panics": {
			stage: plain, prepare: func(f *fixture) {
				f.library.expanders["jinja2"] = programFunc(func(expanders.Input) (expanders.Result, error) { panic("in Evaluate") })
			},
			state: Failed, code: diag.ExpanderFailed, reason: v1alpha1.ReasonEvaluateFailed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			base := v1alpha1.Stage{Name: "base", Type: "gotemplate", Template: configMap("base", "1")}
			f.ready(base, stage(test.stage.Name, configMap("old", "1")))
			if test.prepare != nil {
				test.prepare(f)
			}

			result := f.run(base, test.stage)
			f.Expect(result.Stages[1].State).To(Equal(test.state))
			blocker := result.Blocker()
			f.Expect([]any{blocker.Stage, blocker.Code, blocker.Reason, blocker.Transient}).To(Equal([]any{test.stage.Name, test.code, test.reason, test.transient}), blocker.Message)
			f.Expect(result.Requeue()).To(Equal(test.requeue))
			f.Expect(f.cluster.Object(configMapRef("old"))).NotTo(BeNil(), "a stage that is not healthy prunes nothing")
		})
	}
}

func TestNothingIsAppliedUnlessTheInventoryIsStored(t *testing.T) {
	f := newFixture(t)
	f.cluster.Hooks = memory.Crash(1, false)
	result := Run(t.Context(), f.compile([]v1alpha1.Stage{stage("s", configMap("a", "1"))}), f.target, f.input)
	f.Expect(result.Blocker()).To(MatchError(memory.ErrCrashed))
	f.Expect(result.Stages[0].Applied).To(BeFalse())
	f.Expect(f.cluster.Objects()).To(BeEmpty())
}

func TestAStageResultHasItsReadsAndValues(t *testing.T) {
	f := newFixture(t)
	f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: team}, data: {value: here}}")
	result := f.ready(fetch("got", "source"))
	f.Expect(result.Stages[0].Reads).To(ConsistOf(HaveField("Found", ConsistOf(configMapRef("source")))))
	f.Expect(result.Stages[0].Values).To(Equal(map[string]any{"got": map[string]any{"value": "here"}}))
}

func TestARestoredChildIsWorthAnEvent(t *testing.T) {
	f := newFixture(t)
	stages := stage("s", configMap("a", "1"), configMap("b", "1", "apply", "once"))
	f.Expect(f.ready(stages).Events).To(BeEmpty())
	f.cluster.Remove(configMapRef("a"))
	f.cluster.Remove(configMapRef("b"))
	f.Expect(f.ready(stages).Events).To(HaveExactElements(
		And(HaveField("Reason", "Restored"), HaveField("Warning", false)), And(HaveField("Reason", "Restored"), HaveField("Warning", true))))
}

func TestASecretsValueReachesNoMessageAndNoPlan(t *testing.T) {
	const value = "correct-horse-battery"
	f := newFixture(t)
	f.spec.Outputs = outputs("password", "${values.configmap.early.data.value}")
	f.cluster.Validate = func(_, next *kube.Object) error {
		if next.GetName() == "refused" {
			return apierrors.NewBadRequest(fmt.Sprintf("%v is not allowed", next.Object["data"]))
		}
		return nil
	}
	// The first stage has the value before any stage shows that it is a Secret's.
	result := f.run(
		stage("early", configMap("early", value)),
		stage("secret", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {value: "+value+"}}"),
		stage("late", configMap("refused", value)),
	)
	written, err := json.Marshal([]any{f.storedPlan(), result.Blocker().Message, result.Stages[2].Status(), result.Outputs, result.Trace})
	f.Expect(err).NotTo(HaveOccurred())
	f.Expect(string(written)).To(And(ContainSubstring("map[value:[redacted]] is not allowed"), Not(ContainSubstring(value))))
}

func outputs(name, expression string) map[string]apiextensionsv1.JSON {
	return map[string]apiextensionsv1.JSON{name: {Raw: fmt.Appendf(nil, "%q", expression)}}
}

func TestOutputs(t *testing.T) {
	healthy := []v1alpha1.Stage{stage("first", configMap("a", "1")), stage("second", configMap("b", "2"))}
	waiting := []v1alpha1.Stage{stage("first", gate("a", "1")), stage("second", configMap("b", "2"))}
	for name, test := range map[string]struct {
		stages     []v1alpha1.Stage
		expression string
		refused    bool
		want       any
		undecided  bool
		code       diag.Code
	}{
		"of a healthy stage":           {stages: healthy, expression: "${values.configmap.b.data.value}", want: "2"},
		"of a stage that waits":        {stages: waiting, expression: "${values.configmap.a.data.value}", want: "1"},
		"of a stage that is blocked":   {stages: waiting, expression: "${stages.second[0].data.value}", undecided: true},
		"of an object that may come":   {stages: waiting, expression: "${values.configmap.?b.data.value}", undecided: true},
		"of a field that is missing":   {stages: healthy, expression: "${values.configmap.b.data.other}", undecided: true, code: diag.OutputWaiting},
		"that fails":                   {stages: healthy, expression: "${int(values.configmap.b.kind)}", undecided: true, code: diag.OutputFailed},
		"that the schema would refuse": {stages: healthy, expression: "${values.configmap.b.data.value}", refused: true, code: diag.OutputInvalid},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.spec.Outputs = outputs("out", test.expression)
			if test.refused {
				f.input.CheckOutput = func(string, any) error { return errors.New("it must be a number") }
			}
			result := f.run(test.stages...)
			f.Expect([]any{result.Outputs["out"], len(result.UndecidedOutputs) == 1}).To(Equal([]any{test.want, test.undecided}))
			if test.code == "" {
				f.Expect(result.Problems).To(BeEmpty())
			} else {
				f.Expect(result.Problems).To(ConsistOf(And(HaveField("Code", test.code), HaveField("Path", outputPath("out")))))
			}
		})
	}
}

func TestACacheThatSyncsBetweenRecordAndApplyIsARaceAndNoError(t *testing.T) {
	f := newFixture(t)
	f.cluster.CachedChild = func(_ kube.Ref, cached *kube.Object) (*kube.Object, error) {
		if f.storedPlan() == nil {
			return nil, kube.ErrNotSynced
		}
		return cached, nil
	}
	only := stage("s", configMap("a", "1"))
	f.Expect(f.run(only).Requeue().Soon).To(BeTrue())
	f.Expect(f.writes).To(BeEmpty())
	f.ready(only)
}

func TestAnOutputThatWaitsOutranksOneThatTheSchemaRefuses(t *testing.T) {
	f := newFixture(t)
	f.spec.Outputs = outputs("awaited", "${values.configmap.a.data.other}")
	maps.Copy(f.spec.Outputs, outputs("refused", "text"))
	f.input.CheckOutput = func(string, any) error { return errors.New("it must be a number") }
	f.Expect(f.run(stage("s", configMap("a", "1"))).Blocker().Code).To(Equal(diag.OutputWaiting))
}
