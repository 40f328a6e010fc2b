package apply_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	job      = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {ttlSecondsAfterFinished: 0}}"
	complete = `status: {conditions: [{type: Complete, status: "True"}]}`
	team     = "{apiVersion: v1, kind: Namespace, metadata: {name: team}}"
)

var migrate = kube.Jobs.Ref("team", "migrate")

// deleteJob deletes the Job as its TTL or a user would.
func (f *fixture) deleteJob() {
	f.t.Helper()
	_, err := f.cluster.Delete(f.t.Context(), kube.Jobs, f.cluster.Object(migrate), metav1.DeletePropagationBackground)
	f.must(err)
	f.log = nil
}

func TestAJobIsNotRunAgainAfterItsTTL(t *testing.T) {
	f := newFixture(t)
	f.given(job)
	uid := f.cluster.Object(migrate).GetUID()
	f.edit(migrate, complete)
	f.deleteJob()

	f.forbid("create Plan")
	expectError(t, f.apply(job).Err, "cannot create")
	expect(t, "until the outcome is stored the Job is", f.state(migrate), "terminating")

	f.forbid()
	f.must(f.apply(job).Err)
	expect(t, "writes", f.writes(), "create Plan team/webapps-shop, patch Job team/migrate")
	expect(t, "state", f.state(migrate), "absent")

	result := f.apply(job)
	expect(t, "action", result.Action, apply.Unchanged)
	expect(t, "requests", f.verbs(), "")
	expect(t, "UID", result.Live.GetUID(), uid)
	expect(t, "Before", result.Before, nil)

	changed := "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {ttlSecondsAfterFinished: 5}}"
	expect(t, "with a changed manifest", f.apply(changed).Action, apply.Created)
}

func TestAJobThatIsDeletedBeforeItFinishesRunsAgain(t *testing.T) {
	f := newFixture(t)
	f.given(job)
	f.deleteJob()
	f.given(job)
	expect(t, "state", f.state(migrate), "absent")
	expect(t, "action", f.apply(job).Action, apply.Recreated)
}

func TestReleaseJobFinalizers(t *testing.T) {
	for name, test := range map[string]struct {
		finished, deleted, namespaceGone bool
		holding                          bool
		state, verbs                     string
	}{
		"a running Job":                  {state: "labelled"},
		"a deleted one":                  {deleted: true, state: "absent", verbs: "patch"},
		"one whose outcome is not known": {finished: true, deleted: true, holding: true, state: "terminating", verbs: "get"},
		"unless its Namespace goes":      {finished: true, deleted: true, namespaceGone: true, state: "absent", verbs: "get patch"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(job)
			if !test.namespaceGone {
				f.create("admin", team)
			}
			if test.finished {
				f.edit(migrate, complete)
			}
			if test.deleted {
				f.deleteJob()
			}
			holding, err := f.set.ReleaseJobFinalizers(t.Context())
			f.must(err)
			expect(t, "holding", holding, test.holding)
			expect(t, "state", f.state(migrate), test.state)
			expect(t, "requests", f.verbs(), test.verbs)
		})
	}
}

func TestRemovingAJobTakesItsFinalizerOff(t *testing.T) {
	for mode, want := range map[apply.DeleteMode][2]string{apply.Prune: {"delete patch", "absent"}, apply.Orphan: {"patch", "unlabelled"}} {
		f := newFixture(t)
		f.given(job)
		expect(t, "done", f.remove(mode)[0].Done(), true)
		expect(t, "requests and state", [2]string{f.verbs(), f.state(migrate)}, want)
		left := f.cluster.Object(migrate)
		expect(t, "has a finalizer", left != nil && len(left.GetFinalizers()) > 0, false)
	}
}

func TestAnAbandonedJobLosesItsFinalizer(t *testing.T) {
	for _, mayPatch := range []bool{true, false} {
		f := newFixture(t)
		f.given(job)
		f.forbid("delete")
		want := apply.Gone
		if !mayPatch {
			f.forbid("delete", "patch")
			want = apply.Abandoned
		}
		removal := f.remove(apply.Delete)[0]
		f.must(removal.Err)
		expect(t, "result", removal.Result, want)
		expect(t, "the finalizer is off", len(f.cluster.Object(migrate).GetFinalizers()) == 0, mayPatch)
	}
}
