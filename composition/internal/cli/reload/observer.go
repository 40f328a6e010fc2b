package reload

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

// patience is how long an object must wait before that is printed. Most waits end sooner.
const patience = time.Second

// state is what an author wants to know of a facade or a Composition.
type state struct {
	// input identifies what a facade was last expanded from.
	input string
	// summary is Ready, or what is wrong or awaited.
	summary         string
	waiting, failed bool
	// children maps the kind and name of each child to a digest of its manifest.
	children map[string]string
}

func (s state) equal(other state) bool {
	return s.input == other.input && s.summary == other.summary && maps.Equal(s.children, other.children)
}

// observer finds what has changed in the cluster since it last told.
type observer struct {
	client client.Reader
	told   map[string]state
	// waitingSince holds when each object was first seen in a waiting state that is not printed yet.
	waitingSince map[string]time.Time
}

func newObserver(config *rest.Config) (*observer, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	reader, err := client.New(config, client.Options{Scheme: scheme})
	return &observer{client: reader, told: map[string]state{}, waitingSince: map[string]time.Time{}}, err
}

// changes returns a line for each object with news, and says whether any of those has failed.
func (o *observer) changes(ctx context.Context, now time.Time) (lines []string, hasFailed bool, _ error) {
	var compositions v1alpha1.CompositionList
	var plans v1alpha1.PlanList
	if err := cmp.Or(o.client.List(ctx, &compositions), o.client.List(ctx, &plans)); err != nil {
		return nil, false, err
	}
	states := map[string]state{}
	for _, composition := range compositions.Items {
		states["Composition "+composition.Name] = stateOf(composition.Status.Conditions)
	}
	for _, plan := range plans.Items {
		if plan.Inventory != nil {
			facade := plan.Inventory.Facade
			states[facade.Kind+" "+strings.TrimPrefix(facade.Namespace+"/"+facade.Name, "/")] = stateOfPlan(plan.Status)
		}
	}
	lines, hasFailed = o.tell(states, now)
	return lines, hasFailed, nil
}

func (o *observer) tell(states map[string]state, now time.Time) (lines []string, hasFailed bool) {
	for _, name := range slices.Sorted(maps.Keys(states)) {
		current := states[name]
		if current.equal(o.told[name]) {
			delete(o.waitingSince, name)
			continue
		}
		o.waitingSince[name] = cmp.Or(o.waitingSince[name], now)
		if current.waiting && now.Sub(o.waitingSince[name]) < patience {
			continue
		}
		lines = append(lines, name+": "+describe(o.told[name], current))
		hasFailed = hasFailed || current.failed
		o.told[name] = current
		delete(o.waitingSince, name)
	}
	for _, name := range slices.Sorted(maps.Keys(o.told)) {
		if _, exists := states[name]; !exists {
			lines = append(lines, name+": gone")
			delete(o.told, name)
		}
	}
	return lines, hasFailed
}

func stateOf(conditions []metav1.Condition) state {
	if meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionReady) {
		return state{summary: "Ready"}
	}
	if meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionError) {
		return state{summary: "Failed: " + meta.FindStatusCondition(conditions, v1alpha1.ConditionError).Message, failed: true}
	}
	waiting := state{summary: "Waiting", waiting: true}
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
		waiting.summary += ": " + ready.Message
	}
	return waiting
}

func stateOfPlan(status v1alpha1.PlanStatus) state {
	s := stateOf(status.Conditions)
	s.input = fmt.Sprint(status.DesiredRevision, status.InputGeneration)
	s.children = map[string]string{}
	for _, stage := range status.Stages {
		for _, child := range stage.LastApplied {
			// A child with a Secret's value has no digest. Its fields still show most changes.
			s.children[child.Kind+" "+child.Name] = cmp.Or(child.Digest, child.Fields)
		}
	}
	for _, child := range status.PendingPrune {
		s.children[child.Kind+" "+child.Name] = ""
	}
	return s
}

// describe says what became of the children, and then how the object fares.
func describe(before, after state) string {
	verbs := map[string][]string{}
	for name, digest := range after.children {
		old, existed := before.children[name]
		switch {
		case !existed:
			verbs["created"] = append(verbs["created"], name)
		case old != digest && digest != "":
			verbs["updated"] = append(verbs["updated"], name)
		}
	}
	for name := range before.children {
		if _, exists := after.children[name]; !exists {
			verbs["pruned"] = append(verbs["pruned"], name)
		}
	}
	var parts []string
	for _, verb := range []string{"created", "updated", "pruned"} {
		if names := verbs[verb]; len(names) > 0 {
			parts = append(parts, verb+" "+strings.Join(slices.Sorted(slices.Values(names)), ", "))
		}
	}
	if len(parts) == 0 && before.input != after.input && !after.failed {
		parts = append(parts, "no child changed")
	}
	return strings.Join(append(parts, after.summary), "; ")
}
