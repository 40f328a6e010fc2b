package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/getter"
	"github.com/segue-project/segue/expanders/gotemplate"
	"github.com/segue-project/segue/expanders/jinja2"
)

const namespace = "team"

// library has the expanders that a test's stages may name.
type library struct {
	compiler.Library

	expanders map[string]expanders.Expander
}

func (l library) Expander(_ context.Context, name, _ string) (compiler.Expander, error) {
	return compiler.Expander{Expander: l.expanders[name]}, nil
}

// programFunc is an expander whose every stage is the function.
type programFunc func(expanders.Input) (expanders.Result, error)

func (f programFunc) Compile(context.Context, expanders.Config) (expanders.Program, error) {
	return f, nil
}

func (f programFunc) Evaluate(_ context.Context, input expanders.Input) (expanders.Result, error) {
	return f(input)
}

// fixture is one facade in a cluster in memory.
type fixture struct {
	*WithT

	t       *testing.T
	library library
	cluster *memory.Cluster
	target  *memory.Target
	input   Input
	// spec is the Composition but for its stages.
	spec v1alpha1.CompositionSpec
	// writes lists the last run's writes to children, such as "apply ConfigMap team/a".
	writes []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{WithT: NewWithT(t), t: t, cluster: memory.NewCluster()}
	f.library.expanders = map[string]expanders.Expander{"jinja2": jinja2.New(), "getter": getter.New(), "gotemplate": gotemplate.New()}
	f.input.Facade = kube.NewObject(map[string]any{
		"apiVersion": "example.com/v1", "kind": "App", "spec": map[string]any{},
		"metadata": map[string]any{"namespace": namespace, "name": "shop", "uid": "facade-uid"},
	})
	f.cluster.Before = func(request memory.Request) error {
		if request.Writes() && request.Ref.Kind != plan.Kind.Kind {
			f.writes = append(f.writes, request.String())
		}
		return nil
	}
	f.restart()
	return f
}

// restart forgets all that is not stored, as a new process would.
func (f *fixture) restart() {
	facade := v1alpha1.FacadeReference{ObjectReference: plan.Reference(f.input.Facade.Ref(), "v1"), Resource: "apps", UID: f.input.Facade.GetUID()}
	f.target = memory.NewTarget(f.cluster, plan.New("apps-shop", facade))
	if stored := f.storedPlan(); stored != nil {
		f.target = memory.NewTarget(f.cluster, plan.Open(stored))
	}
	f.input.Inventory = f.target.Set.Inventory
	f.input.Repairer = f.target.Set
}

func (f *fixture) storedPlan() *v1alpha1.Plan {
	stored, err := f.target.StoredPlan()
	f.Expect(err).NotTo(HaveOccurred())
	return stored
}

func (f *fixture) compile(stages []v1alpha1.Stage) *compiler.Program {
	f.t.Helper()
	spec := f.spec
	spec.Expanders = stages
	definition, err := compiler.Resolve(f.t.Context(), f.library, spec, compiler.API{Resource: "apps"})
	f.Expect(err).NotTo(HaveOccurred())
	program, validation := compiler.Compile(f.t.Context(), definition)
	f.Expect(program).NotTo(BeNil(), "%+v", validation)
	return program
}

// run is one reconcile with a Composition that has these stages.
func (f *fixture) run(stages ...v1alpha1.Stage) Result {
	f.t.Helper()
	f.writes = nil
	result := Run(f.t.Context(), f.compile(stages), f.target, f.input)
	f.Expect(f.target.StorePlan(f.t.Context())).To(Succeed())
	return result
}

// ready is run for stages that must all become healthy.
func (f *fixture) ready(stages ...v1alpha1.Stage) Result {
	f.t.Helper()
	result := f.run(stages...)
	f.Expect(result.Blocker()).To(Succeed())
	return result
}

func (f *fixture) teardown(input TeardownInput) TeardownResult {
	f.writes = nil
	input.Inventory = f.input.Inventory
	return Teardown(f.t.Context(), f.target, input)
}

// deletes lists the names of the children that the last run deleted, in order.
func (f *fixture) deletes() []string {
	var names []string
	for _, write := range f.writes {
		if strings.HasPrefix(write, "delete ") {
			names = append(names, write[strings.LastIndexAny(write, " /")+1:])
		}
	}
	return names
}

func (f *fixture) create(text string) {
	f.t.Helper()
	var content map[string]any
	f.Expect(yaml.Unmarshal([]byte(text), &content)).To(Succeed())
	f.Expect(f.cluster.Create("someone", content)).NotTo(BeNil())
}

func (f *fixture) edit(ref kube.Ref, change func(*unstructured.Unstructured)) {
	f.t.Helper()
	f.Expect(f.cluster.Edit("someone", ref, change)).NotTo(BeNil())
}

// open makes a gate healthy with the content that it has now.
func (f *fixture) open(name string) {
	f.t.Helper()
	f.edit(configMapRef(name), func(object *unstructured.Unstructured) {
		data := object.Object["data"].(map[string]any)
		data["opened"] = data["value"]
	})
}

func (f *fixture) setFinalizers(ref kube.Ref, finalizers ...string) {
	f.t.Helper()
	f.edit(ref, func(object *unstructured.Unstructured) { object.SetFinalizers(finalizers) })
}

func (f *fixture) valueOf(name string) any {
	f.t.Helper()
	live := f.cluster.Object(configMapRef(name))
	f.Expect(live).NotTo(BeNil(), "the ConfigMap %s", name)
	return live.Object["data"].(map[string]any)["value"]
}

func configMapRef(name string) kube.Ref {
	return kube.Ref{Kind: "ConfigMap", Namespace: namespace, Name: name}
}

// stage returns a Jinja stage that renders some documents.
func stage(name string, documents ...string) v1alpha1.Stage {
	return v1alpha1.Stage{Name: name, Template: strings.Join(documents, "\n---\n")}
}

// after returns a stage with its dependsOn.
func after(stage v1alpha1.Stage, dependsOn ...string) v1alpha1.Stage {
	stage.DependsOn = new(append([]string{}, dependsOn...))
	return stage
}

// fetch returns a getter that gives values.NAME.value from a ConfigMap.
func fetch(name, source string) v1alpha1.Stage {
	return v1alpha1.Stage{Name: name, Type: "getter", Template: fmt.Sprintf(
		"valuesFrom: [{name: %s, resourceRef: {kind: ConfigMap, name: %s}, fieldRef: [{path: .data.value, as: value}]}]", name, source)}
}

// configMap returns a manifest. Each annotation is a name without Segue's prefix, and a value.
func configMap(name, value string, annotations ...string) string {
	var entries []string
	for pair := range slices.Chunk(annotations, 2) {
		entries = append(entries, fmt.Sprintf("compositions.google.com/%s: %q", pair[0], pair[1]))
	}
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n  annotations: {%s}\ndata:\n  value: \"%s\"", name, strings.Join(entries, ", "), value)
}

// gate returns a ConfigMap that is healthy only once the test has opened it at this value.
func gate(name, value string) string {
	return configMap(name, value, "ready-if", "has(self.data.opened) && self.data.opened == self.data.value")
}

// states gives each stage as "NAME State", with the stages that block it.
func states(result Result) []string {
	var all []string
	for _, stage := range result.Stages {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %s %s", stage.Name, stage.State, strings.Join(stage.BlockedBy, ","))))
	}
	return all
}

func namesOf(children []v1alpha1.ChildStatus) []string {
	var names []string
	for _, child := range children {
		names = append(names, child.Name)
	}
	return names
}

func reasonsOf(events []Event) []string {
	var reasons []string
	for _, event := range events {
		reasons = append(reasons, event.Reason)
	}
	return reasons
}
