package pipeline

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

var seeds = flag.Int("seeds", 30, "how many random scripts TestInvariants plays")

// TestInvariants edits a random graph of stages under a live facade, disturbs its children, and
// crashes the reconciles at random requests. Each write is checked at the moment that it is made.
func TestInvariants(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprintf("seed=%d", seed), func(t *testing.T) {
			t.Parallel()
			s := newScript(t, seed)
			for step := range 40 {
				s.disturb()
				s.reconcile(s.random.IntN(3) == 0)
				if step%20 == 19 {
					s.converge()
				}
			}
			s.delete()
		})
	}
}

type script struct {
	*fixture

	random *rand.Rand
	model  *model
	// foreign holds the objects that the test has put in a child's place.
	foreign map[types.UID]bool
	// applied holds the stage and the value of the last apply of each child.
	applied map[string]wantedObject
	// wasHealthy holds, for each stage, the content with which it was last seen healthy.
	wasHealthy map[string]string
	deleting   bool
	requests   int
}

func newScript(t *testing.T, seed uint64) *script {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &script{
		fixture: newFixture(t), random: random, model: &model{random: random}, foreign: map[types.UID]bool{},
		applied: map[string]wantedObject{}, wasHealthy: map[string]string{},
	}
	s.library.expanders["model"] = s.model
	for range 10 {
		s.model.edit()
	}
	return s
}

func (s *script) configMaps() []*kube.Object {
	return slices.DeleteFunc(s.cluster.Objects(), func(object *kube.Object) bool { return object.GetKind() != "ConfigMap" })
}

// disturb edits the Composition, or does to a child what people and other controllers do.
func (s *script) disturb() {
	live := s.configMaps()
	if len(live) == 0 || s.random.IntN(2) == 0 {
		for range 1 + s.random.IntN(3) {
			s.model.edit()
		}
		return
	}
	child := live[s.random.IntN(len(live))]
	switch s.random.IntN(10) {
	case 0:
		s.cluster.Remove(child.Ref())
	case 1:
		s.edit(child.Ref(), func(object *unstructured.Unstructured) { object.Object["data"] = map[string]any{"value": "edited"} })
	case 2:
		s.setFinalizers(child.Ref(), "example.com/hold")
	case 3:
		// Another controller makes its own object of that name, with the child's labels and annotations.
		copied := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"value": "foreign"}}}
		copied.SetNamespace(namespace)
		copied.SetName(child.GetName())
		copied.SetLabels(child.GetLabels())
		copied.SetAnnotations(child.GetAnnotations())
		created, err := s.cluster.Create("another-controller", copied.Object)
		s.Expect(err).NotTo(HaveOccurred())
		s.foreign[created.GetUID()] = true
	case 4:
		s.heal(false)
	default:
		s.openGates()
	}
}

func (s *script) openGates() {
	for _, live := range s.configMaps() {
		s.open(live.GetName())
	}
}

// heal takes away what holds the facade up.
func (s *script) heal(openGates bool) {
	for _, live := range s.configMaps() {
		if s.foreign[live.GetUID()] {
			s.cluster.Remove(live.Ref())
		} else {
			s.setFinalizers(live.Ref())
		}
	}
	if openGates {
		s.openGates()
	}
}

// reconcile runs the stages or the teardown once. With faults, the process may crash, the
// cache may miss, and the server may refuse a write and quote it.
func (s *script) reconcile(faults bool) Result {
	crash, refused, missed := memory.Crash(1<<30, false), "", ""
	if faults {
		crash = memory.Crash(1+s.random.IntN(10), s.random.IntN(2) == 0)
		refused = fmt.Sprint(s.random.IntN(10))
		missed = fmt.Sprint(s.random.IntN(10))
	}
	var crashed atomic.Bool
	s.requests = 0
	s.cluster.Before = func(request memory.Request) error {
		s.requests++
		s.observeHealth()
		if err := crash.Before(request); err != nil {
			crashed.Store(true)
			return err
		}
		if request.Writes() && request.Ref.Kind != plan.Kind.Kind {
			s.checkWrite(request)
		}
		if refused != "" && request.Verb == memory.Apply && strings.HasSuffix(request.Ref.Name, refused) {
			return apierrors.NewBadRequest(fmt.Sprintf("%v is refused", request.Body["data"]))
		}
		return nil
	}
	s.cluster.After = func(request memory.Request, err error) error {
		s.checkNoOrphans()
		if err == nil && request.Verb == memory.Apply {
			s.applied[request.Ref.Name] = appliedBy(request)
		}
		return crash.After(request, err)
	}
	s.cluster.CachedChild = func(ref kube.Ref, cached *kube.Object) (*kube.Object, error) {
		if missed != "" && strings.HasSuffix(ref.Name, missed) {
			return nil, nil
		}
		return cached, nil
	}

	s.observeHealth()
	var result Result
	if s.deleting {
		result = s.teardown(TeardownInput{}).Result
	} else {
		result = Run(s.t.Context(), s.compile(s.model.declared()), s.target, s.input)
	}
	err := s.target.StorePlan(s.t.Context())
	if err != nil || crashed.Load() {
		s.restart()
	}
	// Repairs back off by the clock, which this test does not wait for.
	s.target = memory.NewTarget(s.cluster, s.input.Inventory)
	s.input.Repairer = s.target.Set
	s.observeHealth()
	s.checkNoLeak(result)
	if !faults && !s.deleting {
		s.checkIndependence()
	}
	return result
}

// checkWrite runs on other goroutines too, so it does not end the test.
func (s *script) checkWrite(request memory.Request) {
	fail := func(invariant string) { s.t.Errorf("%s: %s", request, invariant) }
	live := s.cluster.Object(request.Ref)
	createOnly := request.ResourceVersion == "1"
	stored := s.storedPlan()
	if stored == nil || plan.Open(stored).Entry(request.Ref).Stage == "" {
		fail("it is not in the stored inventory")
		return
	}
	if request.UID == "" && request.ResourceVersion == "" {
		fail("the write has no precondition")
	}
	if live != nil && s.foreign[live.GetUID()] && !createOnly {
		fail("it is someone else's object")
	}

	wanted := s.model.wanted()
	object, isWanted := wanted[request.Ref.Name]
	switch {
	case request.Ref.Kind != "ConfigMap":
	case s.deleting:
		s.checkDeletionOrder(request)
	case request.Verb == memory.Delete && isWanted:
		fail("it is pruned, although a stage renders it")
	case request.Verb == memory.Apply && appliedBy(request) == s.applied[request.Ref.Name]:
		// It is restored to what was last applied, which needs no ancestor.
	case request.Verb == memory.Apply:
		if !isWanted || appliedBy(request).value != object.value {
			fail("it is not what the stage renders from healthy ancestors")
			return
		}
		for _, ancestor := range s.model.ancestors(object.stage) {
			content, healthy := s.stageHealth(ancestor.name, wanted)
			if !healthy && (ancestor.gate != v1alpha1.GateOnChange || s.wasHealthy[ancestor.name] != content) {
				fail("it is applied before " + ancestor.name + " lets it")
			}
		}
	}
}

func appliedBy(request memory.Request) wantedObject {
	value, _, _ := unstructured.NestedString(request.Body, "data", "value")
	stage, _, _ := unstructured.NestedString(request.Body, "metadata", "labels", v1alpha1.LabelStage)
	return wantedObject{stage: stage, value: value}
}

// stageHealth describes what a stage renders, and says whether all of that is live and healthy.
func (s *script) stageHealth(stage string, wanted map[string]wantedObject) (content string, healthy bool) {
	healthy = true
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[name].stage == stage {
			content += name + "=" + wanted[name].value + " "
			healthy = healthy && s.isHealthy(name, wanted[name])
		}
	}
	return content, healthy
}

func (s *script) observeHealth() {
	if !slices.ContainsFunc(s.model.stages, func(stage *modelStage) bool { return stage.gate == v1alpha1.GateOnChange }) {
		return
	}
	wanted := s.model.wanted()
	for _, stage := range s.model.stages {
		if content, healthy := s.stageHealth(stage.name, wanted); healthy && stage.gate == v1alpha1.GateOnChange {
			s.wasHealthy[stage.name] = content
		}
	}
}

// checkIndependence checks that a stage whose ancestors are healthy has been applied,
// whatever the state of the other stages.
func (s *script) checkIndependence() {
	wanted := s.model.wanted()
	for name, object := range wanted {
		heldBack := slices.ContainsFunc(s.model.ancestors(object.stage), func(ancestor *modelStage) bool {
			_, healthy := s.stageHealth(ancestor.name, wanted)
			return !healthy
		})
		live := s.cluster.Object(configMapRef(name))
		inTheWay := live != nil && (live.Deleting() || s.foreign[live.GetUID()])
		if !heldBack && !inTheWay {
			s.Expect(s.valueOf(name)).To(Equal(object.value), "%s, which nothing holds back", name)
		}
	}
}

func (s *script) isHealthy(name string, wanted wantedObject) bool {
	live := s.cluster.Object(configMapRef(name))
	if live == nil || live.Deleting() || s.foreign[live.GetUID()] {
		return false
	}
	data := live.Object["data"].(map[string]any)
	return data["value"] == wanted.value && (!wanted.gated || data["opened"] == wanted.value)
}

// checkDeletionOrder holds for a facade that had converged when its deletion began.
func (s *script) checkDeletionOrder(request memory.Request) {
	wanted := s.model.wanted()
	for name, other := range wanted {
		dependsOnIt := slices.ContainsFunc(s.model.ancestors(other.stage), func(stage *modelStage) bool { return stage.name == wanted[request.Ref.Name].stage })
		if live := s.cluster.Object(configMapRef(name)); dependsOnIt && live != nil && !s.foreign[live.GetUID()] {
			s.t.Errorf("%s: its dependent %s is still there", request, name)
		}
	}
}

func (s *script) checkNoOrphans() {
	stored := s.storedPlan()
	if stored == nil {
		return
	}
	inventory := plan.Open(stored)
	for _, live := range s.configMaps() {
		if !s.foreign[live.GetUID()] && inventory.Entry(live.Ref()).Stage == "" {
			s.t.Errorf("%s exists, and is not in the stored inventory", live.Ref())
		}
	}
}

func (s *script) checkNoLeak(result Result) {
	written := []any{s.storedPlan(), result.Events, result.Trace, result.PendingPrune}
	for _, stage := range result.Stages {
		written = append(written, stage.Status())
		for _, problem := range stage.Problems {
			written = append(written, problem.Message)
		}
	}
	s.Expect(json.Marshal(written)).NotTo(ContainSubstring(canary))
}

// converge checks that, once nothing is in the way, the facade gets exactly the objects that
// are wanted, and then makes no request.
func (s *script) converge() {
	for range len(s.model.stages) + 3 {
		s.heal(true)
		s.reconcile(false)
	}
	result := s.reconcile(false)
	s.Expect(result.Blocker()).To(Succeed())
	s.Expect(s.requests).To(BeZero(), "the requests of a facade that is Ready")

	wanted := s.model.wanted()
	var names []string
	for _, live := range s.configMaps() {
		names = append(names, live.GetName())
		s.Expect(s.isHealthy(live.GetName(), wanted[live.GetName()])).To(BeTrue(), live.GetName())
	}
	s.Expect(names).To(Equal(slices.Sorted(maps.Keys(wanted))))
}

// delete tears the facade down, with faults at first.
func (s *script) delete() {
	s.deleting = true
	for _, live := range s.configMaps() {
		if s.random.IntN(4) == 0 {
			s.setFinalizers(live.Ref(), "example.com/hold")
		}
	}
	for range 4 {
		s.reconcile(true)
	}
	s.heal(false)
	s.Expect(s.reconcile(false).Blocker()).To(Succeed())
	s.Expect(s.cluster.Objects()).To(ConsistOf(HaveField("GetKind()", plan.Kind.Kind)))
}
