package pipeline

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

const extraNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: extra}, status: {phase: Active}}"

// In each case the object x has left the first stage, and the facade is reconciled once.
func TestWhenAnObjectThatHasLeftItsStageIsPruned(t *testing.T) {
	type stages = []v1alpha1.Stage
	x, a := configMap("x", "1"), configMap("a", "1")
	ifTwo := func(expression string) string {
		return "{% if " + expression + ` == "2" %}` + "\n" + x + "\n{% endif %}"
	}
	for name, test := range map[string]struct {
		after stages
		// writes lists the applies and deletes of the run, in order.
		writes  []string
		pending []string
	}{
		"before the next stage is applied": {
			after:  stages{stage("first", a), stage("second", configMap("b", "2"))},
			writes: []string{"delete x", "apply b"},
		},
		"also if a later stage is not healthy": {
			after:  stages{stage("first", a), stage("second", gate("b", "2"))},
			writes: []string{"delete x", "apply b"},
		},
		"not while its own stage is not healthy": {
			after:  stages{stage("first", gate("a", "2")), stage("second")},
			writes: []string{"apply a"}, pending: []string{"x"},
		},
		"never if a later stage renders it": {
			after:  stages{stage("first", a), stage("second", configMap("b", "1"), x)},
			writes: []string{"apply x"},
		},
		"never if a stage that is held back renders it": {
			after:  stages{stage("first", a), stage("second", gate("b", "2")), stage("third", x)},
			writes: []string{"apply b"}, pending: []string{"x"},
		},
		"not while a later stage fails to render": {
			after:   stages{stage("first", a), stage("second", "{{ nothing.here }}")},
			pending: []string{"x"},
		},
		"not while a later stage has an unknown kind": {
			after:   stages{stage("first", a), stage("second", configMap("b", "1"), "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}")},
			pending: []string{"x"},
		},
		"not while a later stage reads an object that is about to change": {
			after:  stages{stage("first", a), stage("second", gate("b", "2")), stage("third", ifTwo("values.configmap.get('b', {}).get('data', {}).get('value')"))},
			writes: []string{"apply b"}, pending: []string{"x"},
		},
		"not while a getter may read an object that is about to change": {
			after:  stages{stage("first", a), stage("second", gate("b", "2")), fetch("got", "b"), stage("third", ifTwo("values.got.value"))},
			writes: []string{"apply b"}, pending: []string{"x"},
		},
		"not while a later stage reads a getter that waits": {
			after:   stages{stage("first", a), stage("second", configMap("b", "1")), fetch("got", "absent"), stage("third", ifTwo("(values.got | default({})).value"))},
			pending: []string{"x"},
		},
		"although a getter waits that no stage reads": {
			after:  stages{stage("first", a), stage("second", configMap("b", "1")), fetch("got", "absent")},
			writes: []string{"delete x"},
		},
		"although a later stage reads an object that stays as it is": {
			after:  stages{stage("first", a), stage("second", configMap("b", "1")), stage("third", configMap("c", "{{ values.configmap.b.data.value }}"))},
			writes: []string{"delete x", "apply c"},
		},
		"after the stage that was in doubt has run": {
			after:  stages{stage("first", a), stage("second", configMap("b", "3")), stage("third", ifTwo("values.configmap.b.data.value"))},
			writes: []string{"apply b", "delete x"},
		},
		"after the last stage, if its stage is gone": {
			after:  stages{stage("renamed", a), stage("second", configMap("b", "2"))},
			writes: []string{"apply a", "apply b", "delete x"},
		},
		"not before the last stage is healthy, if its stage is gone": {
			after:  stages{stage("renamed", a), stage("second", gate("b", "2"))},
			writes: []string{"apply a", "apply b"}, pending: []string{"x"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.ready(stage("first", a, x), stage("second", configMap("b", "1")))
			var writes []string
			f.cluster.Before = func(request memory.Request) error {
				if request.Writes() && request.Ref.Kind == "ConfigMap" {
					writes = append(writes, string(request.Verb)+" "+request.Ref.Name)
				}
				return nil
			}
			result := f.run(test.after...)
			f.Expect(writes).To(Equal(test.writes))
			f.Expect(namesOf(result.PendingPrune)).To(Equal(test.pending))
		})
	}
}

func TestAPruneGoesThroughTheStagesInReverseAndDropsThoseThatAreGone(t *testing.T) {
	f := newFixture(t)
	f.ready(stage("first", configMap("a", "1")), stage("second", configMap("b", "1", "on-delete", "keep")), stage("third", configMap("c", "1")))
	result := f.ready(stage("only"))
	f.Expect(f.writes).To(Equal([]string{"delete ConfigMap team/c", "patch ConfigMap team/b", "delete ConfigMap team/a"}))
	f.Expect(reasonsOf(result.Events)).To(Equal([]string{"Pruned", "Released", "Pruned"}))
	f.Expect(namesOf(result.Pruned)).To(Equal([]string{"c", "b", "a"}))
	f.Expect(f.input.Inventory.Stages()).To(Equal([]string{"only"}))
}

func TestANamespaceIsPrunedLastAndOnlyOnceTheRestIsGone(t *testing.T) {
	f := newFixture(t)
	f.spec.NamespaceMode = v1alpha1.NamespaceModeExplicit
	f.ready(stage("first", extraNamespace), stage("second", configMap("held", "1")))
	f.setFinalizers(configMapRef("held"), "example.com/hold")

	result := f.ready(stage("first"), stage("second"))
	f.Expect(f.deletes()).To(Equal([]string{"held"}))
	f.Expect(result.PendingPrune).To(HaveExactElements(
		HaveField("Status", "waiting for other objects to go first"), HaveField("Status", "waiting for its finalizers: example.com/hold")))

	f.setFinalizers(configMapRef("held"))
	f.Expect(f.ready(stage("first"), stage("second")).PendingPrune).To(BeEmpty())
	f.Expect(f.deletes()).To(Equal([]string{"extra"}))
}

func TestAPruneThatFailsHoldsBackTheNextStage(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"the inputs have changed": func(f *fixture) { f.target.StaleInputs = kube.ErrStale },
		"the delete is refused": func(f *fixture) {
			f.cluster.Before = func(request memory.Request) error {
				if request.Verb == memory.Delete {
					return request.Forbidden()
				}
				return nil
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.ready(stage("first", configMap("x", "1")), stage("second"))
			prepare(f)
			result := f.run(stage("first"), stage("second", configMap("b", "1")))
			f.Expect(states(result)).To(Equal([]string{"first Failed", "second Blocked first"}))
			f.Expect(result.Blocker()).To(HaveField("Code", BeElementOf(diag.RequestFailed, diag.PermissionDenied)))
			f.Expect(result.Requeue()).NotTo(BeZero())
			f.Expect(f.cluster.Object(configMapRef("x"))).NotTo(BeNil())
		})
	}
}

func TestAnEntryThatIsARenderedObjectUnderAnotherNameIsNotDeleted(t *testing.T) {
	f := newFixture(t)
	only := stage("only", configMap("a", "1"))
	f.ready(only)
	alias := kube.Ref{Group: "old.example.com", Kind: "ConfigMap", Namespace: namespace, Name: "a"}
	f.input.Inventory.Add(plan.Entry{Ref: alias, Version: "v1", Stage: "only", UID: f.cluster.Object(configMapRef("a")).GetUID()})
	f.cluster.AddKinds(kube.Kind{GroupVersionKind: alias.GroupKind().WithVersion("v1"), Resource: "configmaps", Namespaced: true})
	f.cluster.Before = func(request memory.Request) error {
		f.Expect(request.Ref).NotTo(Equal(alias))
		return nil
	}
	f.ready(only)
	f.Expect(f.input.Inventory.InStage("only")).To(HaveLen(1))
}
