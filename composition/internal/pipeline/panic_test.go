package pipeline

import (
	"context"
	"slices"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/expanders"
)

// brittle is a library, its one expander and that one's program. It panics over the
// template "crash" and over a facade with the field "crash", and else renders nothing.
type brittle struct{ Library }

func (b brittle) Expander(context.Context, string, string) (Expander, error) {
	return Expander{Expander: b}, nil
}

func (b brittle) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	if config.Template == "crash" {
		panic("in Compile")
	}
	return b, nil
}

func (brittle) Evaluate(_ context.Context, input expanders.Input) (expanders.Result, error) {
	if input.Facade["crash"] == true {
		panic("in Evaluate")
	}
	return expanders.Result{}, nil
}

func compileBrittle(t *testing.T, template string) (*Program, Validation) {
	t.Helper()
	var spec v1alpha1.CompositionSpec
	spec.Expanders = []v1alpha1.Stage{{Name: "only", Template: template}}
	definition, err := Resolve(t.Context(), brittle{}, spec, API{Resource: "webapps"})
	if err != nil {
		t.Fatal(err)
	}
	return Compile(t.Context(), definition)
}

// pruneCounter is as much of a cluster as a stage without objects needs.
type pruneCounter struct {
	Cluster

	pruned int
}

func (*pruneCounter) Record(context.Context) error { return nil }

func (*pruneCounter) Apply(context.Context, string, []*manifest.Object) []apply.Result { return nil }

func (c *pruneCounter) Remove(_ context.Context, entries []plan.Entry, _ apply.DeleteMode) []apply.Removal {
	c.pruned += len(entries)
	return nil
}

func TestAPanicInCompileFailsItsStage(t *testing.T) {
	program, validation := compileBrittle(t, "crash")
	if program != nil || !slices.Equal(validation.Errors, []string{`stage "only": the expander crashed: in Compile`}) {
		t.Errorf("got the faults %q", validation.Errors)
	}
}

func TestAPanicInEvaluateFailsOnlyItsPassAndPrunesNothing(t *testing.T) {
	program, validation := compileBrittle(t, "")
	if program == nil {
		t.Fatal(validation.Errors)
	}
	cluster := &pruneCounter{}
	run := func(crash bool) *Halt {
		draft := plan.New("webapps-shop", v1alpha1.FacadeReference{})
		draft.Add(plan.Entry{Ref: kube.Jobs.Ref("team", "old"), Stage: "only"})
		return program.Run(t.Context(), cluster, Input{Facade: kube.NewObject(map[string]any{"crash": crash}), Inventory: draft}).Halt
	}
	want := Halt{Stage: "only", Reason: v1alpha1.ReasonEvaluateFailed, Message: "the expander crashed: in Evaluate"}
	if halt := run(true); halt == nil || *halt != want || cluster.pruned > 0 || len(fastLane) > 0 {
		t.Errorf("got %+v, with %d pruned and %d places held", halt, cluster.pruned, len(fastLane))
	}
	if halt := run(false); halt != nil || cluster.pruned != 1 {
		t.Errorf("another facade gets %+v, with %d pruned", halt, cluster.pruned)
	}
}
