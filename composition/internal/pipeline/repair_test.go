package pipeline

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

func TestRepairWhileHeldBack(t *testing.T) {
	const password = "correct-horse-battery"
	front := configMapRef("front")
	remove := func(f *fixture) { f.cluster.Remove(front) }
	edit := func(f *fixture) {
		f.edit(front, func(object *unstructured.Unstructured) { object.Object["data"] = map[string]any{"value": "edited"} })
	}
	both := func(first, second func(*fixture)) func(*fixture) { return func(f *fixture) { first(f); second(f) } }
	omitText := func(f *fixture) { f.input.Inventory.SetText("front", plan.TooLarge) }
	plain, copied := configMap("front", "1"), configMap("front", "{{ values.secret.s.data.value | b64decode }}")

	for name, test := range map[string]struct {
		// applied is the manifest that was applied, and next the one that is held back, if it differs.
		applied, next string
		disturb       func(*fixture)
		// want is the value afterwards, or "" for no object.
		want  string
		drift v1alpha1.Drift
	}{
		"a deleted child":                       {applied: plain, disturb: remove, want: "1"},
		"an edited child":                       {applied: plain, disturb: edit, want: "1"},
		"to the old content, from the text":     {applied: plain, next: configMap("front", "2"), disturb: remove, want: "1"},
		"an edit too":                           {applied: plain, next: configMap("front", "2"), disturb: edit, want: "1"},
		"although the stage no longer renders":  {applied: plain, next: "{{ nothing.here }}", disturb: remove, want: "1"},
		"from a new render if there is no text": {applied: plain, disturb: both(omitText, remove), want: "1"},
		"not from a render that differs":        {applied: plain, next: configMap("front", "2"), disturb: both(omitText, remove), drift: v1alpha1.DriftMissing},
		"nor from one whose ignored fields may differ": {
			applied: configMap("front", "1", "ignore-fields", "data.value"), next: configMap("front", "2", "ignore-fields", "data.value"),
			disturb: both(omitText, remove), drift: v1alpha1.DriftMissing,
		},
		"not from a text that was never applied": {
			applied: plain, next: configMap("front", "2"), drift: v1alpha1.DriftMissing,
			disturb: both(func(f *fixture) {
				f.input.Inventory.SetText("front", v1alpha1.StageText{Manifest: configMap("front", "2")})
			}, remove),
		},
		"whose label is gone": {applied: plain, want: "1", disturb: both(edit, func(f *fixture) {
			f.edit(front, func(object *unstructured.Unstructured) { object.SetLabels(nil) })
		})},
		"not over someone else's object": {applied: plain, want: "theirs", drift: v1alpha1.DriftMissing, disturb: func(f *fixture) {
			f.target.Set.Operation.Adoption = v1alpha1.AdoptionIfUnowned
			f.input.Repairer = f.target.Set
			f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: front, namespace: team}, data: {value: theirs}}")
		}},
		"with a Secret's value, by its own digest": {applied: copied, disturb: edit, want: password},
		"an edit of one that was restored by a run which stored nothing": {applied: plain, want: "1", disturb: both(func(f *fixture) {
			entry := f.input.Inventory.Entry(front)
			f.input.Inventory.RecordLive(front, "earlier", entry.Fields)
		}, edit)},
		"one whose last write has had no answer is not missing": {applied: copied, want: password, disturb: func(f *fixture) {
			f.cluster.FreezeCache()
			f.cluster.InvalidateChild(kube.Kind{}, front)
		}},
		"but not once that has gone":              {applied: copied, disturb: remove, drift: v1alpha1.DriftMissing},
		"or if the new render differs":            {applied: copied, next: copied + "\n  more: x", disturb: edit, want: "edited", drift: v1alpha1.DriftEdited},
		"an edit of one applied once is no drift": {applied: configMap("front", "1", "apply", "once"), disturb: edit, want: "edited"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			cache := stage("cache", secret("s", password), gate("cache", "1"))
			f.run(cache)
			f.open("cache")
			f.ready(cache, stage("front", test.applied))
			f.breakCache()
			test.disturb(f)

			next := stage("front", test.applied)
			if test.next != "" {
				next = stage("front", test.next)
			}
			result := f.run(cache, next)
			f.Expect(states(result)).To(ContainElement("front Blocked cache"))
			if test.want == "" {
				f.Expect(f.cluster.Object(front)).To(BeNil())
			} else {
				f.Expect(f.valueOf("front")).To(Equal(test.want))
			}
			child := result.HeldChildren[front]
			f.Expect([]any{child.Drift, child.Health.State == health.Ready}).To(Equal([]any{test.drift, test.drift == ""}), child.Health.Message)

			if test.want != "theirs" {
				f.cluster.Before = func(request memory.Request) error {
					t.Errorf("a facade that waits has made the request %s", request)
					return nil
				}
				f.run(cache, next)
			}
		})
	}
}

func TestAJobOrAPodIsNotCreatedAgainOutOfTurn(t *testing.T) {
	for _, ref := range []kube.Ref{kube.Jobs.Ref(namespace, "run"), {Kind: "Pod", Namespace: namespace, Name: "run"}} {
		f := newFixture(t)
		apiVersion := map[string]string{"Job": "batch/v1", "Pod": "v1"}[ref.Kind]
		stages := []v1alpha1.Stage{stage("cache", gate("cache", "1")), stage("run", fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: run}}", apiVersion, ref.Kind))}
		f.run(stages...)
		f.open("cache")
		f.run(stages...)
		f.breakCache()
		f.cluster.Remove(ref)

		child := f.run(stages...).HeldChildren[ref]
		f.Expect(f.writes).To(BeEmpty())
		f.Expect(child.Drift).To(Equal(v1alpha1.DriftMissing))
		f.Expect(child.Health.Message).To(HaveSuffix("created again only in its turn"))
	}
}

func TestAChildOfAStageThatHasGoneIsNotCreatedAgain(t *testing.T) {
	f := newFixture(t)
	f.ready(stage("old", configMap("x", "1")))
	f.cluster.Remove(configMapRef("x"))
	f.run(stage("new", gate("new", "1")))
	f.Expect(f.cluster.Object(configMapRef("x"))).To(BeNil())
}

func TestAPrunedChildIsNotRestored(t *testing.T) {
	for name, edited := range map[string]v1alpha1.Stage{"it has left its stage": stage("front"), "its stage has gone": stage("other")} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			cache := stage("cache", gate("cache", "1"))
			f.run(cache)
			f.open("cache")
			f.ready(cache, stage("front", configMap("x", "1")))
			f.setFinalizers(configMapRef("x"), "example.com/hold")
			f.ready(cache, edited)

			f.breakCache()
			f.setFinalizers(configMapRef("x"))
			f.run(cache, edited)
			f.Expect(f.writes).To(BeEmpty())
		})
	}
}

func TestAChildWithASecretsValueHasNoDigestInThePlan(t *testing.T) {
	f := newFixture(t)
	result := f.ready(stage("early", configMap("copy", "correct-horse"), configMap("plain", "1")), stage("late", secret("s", "correct-horse")))
	f.Expect(result.Stages[0].Status().LastApplied).To(HaveExactElements(HaveField("Digest", ""), HaveField("Digest", Not(BeEmpty()))))
	f.Expect(result.Stages[1].Status().LastApplied).To(HaveExactElements(HaveField("Digest", "")))
}
