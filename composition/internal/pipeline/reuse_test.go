package pipeline

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/composition/internal/target/memory"
	"github.com/segue-project/segue/expanders/helm"
)

// chartMeter counts the renders of charts.
type chartMeter int

func (m *chartMeter) Rendered(expander string, _ time.Duration) {
	if expander == "helm" {
		*m++
	}
}

const lookingChart = `
lookup: true
values:
  fromFacade: ${facade.spec.?size.orValue("small")}
  fromStatus: ${facade.?status.?phase.orValue("none")}
  fromContext: ${context.?spec.?region.orValue("none")}
  fromStage: ${values.configmap.first.data.?extra.orValue("none")}
chart: {apiVersion: v2, name: c, version: 1.0.0}
templates:
- name: all.yaml
  template: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: out}
    data:
      value: {{ list .Values.fromFacade .Values.fromStatus .Values.fromContext .Values.fromStage (lookup "v1" "ConfigMap" "team" "other").data | toJson | quote }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: key, annotations: {compositions.google.com/apply: once}}
    stringData: {key: {{ randAlphaNum 20 }}}
`

func TestARenderIsUsedAgainOnlyWhileNothingThatItReadHasChanged(t *testing.T) {
	editFacade := func(value any, path ...string) func(*fixture) {
		return func(f *fixture) {
			f.input.Facade = kube.NewObject(f.input.Facade.DeepCopy().Object)
			f.Expect(unstructured.SetNestedField(f.input.Facade.Object, value, path...)).To(Succeed())
		}
	}
	editChild := func(name, key string) func(*fixture) {
		return func(f *fixture) {
			f.edit(configMapRef(name), func(o *unstructured.Unstructured) { o.Object["data"].(map[string]any)[key] = "new" })
		}
	}
	for name, tc := range map[string]struct {
		change  func(*fixture)
		renders bool
		// want is in the ConfigMap afterwards.
		want string
	}{
		"nothing":                           {func(*fixture) {}, false, "small"},
		"the facade's version":              {editFacade("9", "metadata", "resourceVersion"), false, "small"},
		"a field that others own":           {editChild("out", "theirs"), false, "small"},
		"the spec":                          {editFacade("new", "spec", "size"), true, "new"},
		"a status field that is read":       {editFacade("new", "status", "phase"), true, "new"},
		"an earlier stage's object":         {editChild("first", "extra"), true, "new"},
		"a child, which is to be put right": {editChild("out", "value"), true, "small"},
		"the Context": {func(f *fixture) {
			f.input.Context = kube.NewObject(map[string]any{"spec": map[string]any{"region": "new"}})
		}, true, "new"},
		"what lookup finds": {func(f *fixture) {
			f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: team}, data: {a: new}}")
		}, true, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.library.expanders["helm"] = helm.New()
			var renders chartMeter
			f.input.Renders, f.input.Meter = render.NewCache(), &renders
			editFacade("old", "status", "phase")(f)
			program := f.compile([]v1alpha1.Stage{
				{Name: "first", Template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}, data: {a: b}}"},
				{Name: "chart", Type: "helm", Template: lookingChart},
			})
			run := func() { f.Expect(Run(t.Context(), program, f.target, f.input).Blocker()).To(Succeed()) }
			run()
			run()

			tc.change(f)
			renders = 0
			run()
			rendered := renders > 0
			f.Expect(rendered).To(Equal(tc.renders))
			f.Expect(f.valueOf("out")).To(ContainSubstring(tc.want))
		})
	}
}

func TestARenderThatIsUsedAgainGivesNoOldPassword(t *testing.T) {
	f := newFixture(t)
	f.input.Renders = render.NewCache()
	template := "# " + strings.Repeat("long ", 1000) + "\n" +
		"{apiVersion: v1, kind: Secret, metadata: {name: key, annotations: {compositions.google.com/apply: once}}, stringData: {key: '{{ password(20) }}'}}"
	program := f.compile([]v1alpha1.Stage{{Name: "only", Template: template}})
	ref := kube.Secrets.Ref(namespace, "key")
	seen := map[any]bool{}
	for range 3 {
		for range 3 {
			f.Expect(Run(t.Context(), program, f.target, f.input).Blocker()).To(Succeed())
		}
		f.Expect(f.input.Inventory.Text("only").Manifest).To(ContainSubstring("[redacted]"))
		seen[f.cluster.Object(ref).Object["data"].(map[string]any)["key"]] = true
		f.Expect(f.target.Set.Client.Delete(t.Context(), kube.Secrets, f.cluster.Object(ref), "Background")).To(BeNil())
	}
	f.Expect(seen).To(HaveLen(3))
}

// countingTarget counts the writes of the Plan in the middle of a run.
type countingTarget struct {
	*memory.Target

	f      *fixture
	stores *int
}

func (c countingTarget) StoreInventory(ctx context.Context) error {
	if c.f.input.Inventory.Changed() {
		*c.stores++
	}
	return c.Target.StoreInventory(ctx)
}

func TestAPredictionSavesWritesOfThePlanAndLeavesNothingInIt(t *testing.T) {
	stages := []v1alpha1.Stage{
		{Name: "a", Template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ facade.metadata.name }}-a}}"},
		{Name: "b", DependsOn: &[]string{"a"}, Template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ facade.metadata.name }}-b}}"},
		{Name: "c", Template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ facade.spec.last or facade.metadata.name }}-c}}"},
	}
	for name, tc := range map[string]struct {
		before []string
		last   string
		stores int
	}{
		"after one facade":       {[]string{"one"}, "", 3},
		"after two":              {[]string{"one", "two"}, "", 1},
		"with a name of its own": {[]string{"one", "two"}, "other", 2},
	} {
		t.Run(name, func(t *testing.T) {
			predictions := &Predictions{}
			start := func(name string) *fixture {
				f := newFixture(t)
				f.input.Facade.SetName(name)
				f.input.Predictions = predictions
				return f
			}
			for _, name := range tc.before {
				start(name).ready(stages...)
			}

			f := start("shop")
			f.input.Facade.Object["spec"] = map[string]any{"last": tc.last}
			f.cluster.Before = func(request memory.Request) error {
				if request.Writes() && request.Ref.Kind == "ConfigMap" && plan.Open(f.storedPlan()).Entry(request.Ref).Stage == "" {
					return errors.New("it is not in the stored Plan")
				}
				return nil
			}
			stores := 0
			f.Expect(Run(t.Context(), f.compile(stages), countingTarget{f.target, f, &stores}, f.input).Blocker()).To(Succeed())
			f.Expect(stores).To(Equal(tc.stores))
			f.Expect(f.target.StorePlan(t.Context())).To(Succeed())
			f.Expect(plan.Open(f.storedPlan()).All()).To(HaveLen(3))
			f.Expect(plan.Open(f.storedPlan()).DependsOn("b", "a")).To(BeTrue())
		})
	}
}

func TestAWrongPredictionThatACrashHasLeftDeletesNothing(t *testing.T) {
	f := newFixture(t)
	f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, namespace: team}}")
	f.input.Inventory.SetPredicted([]plan.Entry{{Ref: configMapRef("theirs"), Version: "v1", Stage: "only"}})
	f.Expect(f.target.StorePlan(t.Context())).To(Succeed())
	f.restart()
	f.Expect(f.input.Inventory.All()).To(HaveLen(1))

	f.ready(v1alpha1.Stage{Name: "only", Template: "{apiVersion: v1, kind: ConfigMap, metadata: {name: own}}"})
	f.Expect(f.deletes()).To(BeEmpty())
	f.Expect(f.input.Inventory.All()).To(ConsistOf(HaveField("Name", "own")))
}
