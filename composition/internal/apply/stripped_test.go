package apply_test

import (
	"testing"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
)

// strip takes fields of the metadata off every object that is written, as a webhook would. The cache
// then has each child by name.
func (f *fixture) strip(fields ...string) {
	f.cluster.Validate = func(_, next *kube.Object) error {
		metadata, _ := next.Object["metadata"].(map[string]any)
		for _, field := range fields {
			delete(metadata, field)
		}
		return nil
	}
	f.cluster.CachedChild = func(ref kube.Ref, _ *kube.Object) (*kube.Object, error) { return f.cluster.Object(ref), nil }
}

func TestAStrippedChild(t *testing.T) {
	for name, test := range map[string]struct {
		fields      []string
		annotations []string
		update      apply.Action
		removal     apply.DeleteResult
	}{
		"without labels":      {fields: []string{"labels"}, update: apply.Updated, removal: apply.Gone},
		"without annotations": {fields: []string{"annotations"}, update: apply.Updated, removal: apply.Gone},
		"applied once":        {fields: []string{"labels", "annotations"}, annotations: []string{once}, update: apply.Unchanged, removal: apply.Gone},
		"kept":                {fields: []string{"labels", "annotations"}, annotations: []string{keep}, update: apply.Updated, removal: apply.Released},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.strip(test.fields...)
			f.given(configMap("a: one", test.annotations...))
			stored, err := f.target.StoredPlan()
			f.must(err)
			expect(t, "the stored UID", stored.Inventory.Stages[0].Objects[0].UID, f.cluster.Object(settings).GetUID())

			f.must(f.apply(configMap("a: one", test.annotations...)).Err)
			expect(t, "requests for the same manifest", f.verbs(), "")
			expect(t, "with another", f.apply(configMap("a: two", test.annotations...)).Action, test.update)
			expect(t, "removal", f.remove(apply.Delete)[0].Result, test.removal)
		})
	}
}

func TestARebuildKnowsWhichAnnotationsWereStripped(t *testing.T) {
	for annotation, kept := range map[string]bool{keep: true, replace: false} {
		f := newFixture(t)
		f.strip("annotations")
		f.given(configMap("a: one", annotation))
		inventory, err := apply.Rebuild(t.Context(), f.cluster, f.set.Inventory.Facade, []string{"webapps-shop"}, false)
		f.must(err)
		expect(t, "kept", inventory.Entry(settings).Keep, kept)
		expect(t, "TakenOver", inventory.TakenOver, false)
	}
}

func TestAChildThatIsNoLongerStrippedIsWatchedByItsLabel(t *testing.T) {
	f := newFixture(t)
	f.strip("labels")
	f.given(configMap("a: one"))
	f.strip()
	f.given(configMap("a: two"))
	expect(t, "state", f.state(settings), "labelled")
	expect(t, "stripped", f.set.Inventory.Entry(settings).Stripped, false)
}

// forgetDigests does what a restart does to a child that holds a Secret's value.
func (f *fixture) forgetDigests(ref kube.Ref) {
	f.set.Repairs = &apply.Repairs{}
	f.set.Inventory.RecordDigest(ref, "")
}

func TestAStrippedChildIsNotReplacedWhileItsManifestIsUnknown(t *testing.T) {
	f := newFixture(t)
	f.strip("annotations")
	f.given(configMap("a: one", replace))
	f.edit(settings, "data: {a: mutated}")
	f.forgetDigests(settings)
	f.makeImmutable()
	expectError(t, f.apply(configMap("a: one", replace)).Err, "it is not replaced, since the server strips")
	expect(t, "data", dataOf(f.cluster.Object(settings)), "a:mutated")
}

func TestAStrippedJobKeepsItsOutcomeWhileItsManifestIsUnknown(t *testing.T) {
	f := newFixture(t)
	f.strip("annotations")
	f.given(job)
	f.edit(migrate, complete)
	f.given(job)
	f.forgetDigests(migrate)
	f.given(job)
	f.deleteJob()
	expect(t, "action", f.apply(job).Action, apply.Unchanged)
}
