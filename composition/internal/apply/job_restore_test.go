package apply_test

import (
	"testing"

	"github.com/segue-project/segue/composition/internal/apply"
)

func TestAJobWithoutATTLThatIsGone(t *testing.T) {
	const (
		lasting = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 0}}"
		changed = "{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}, spec: {backoffLimit: 1}}"
		failed  = `status: {conditions: [{type: Failed, status: "True"}]}`
	)
	for name, test := range map[string]struct {
		status, next        string
		newFacade, restored bool
		want                apply.Action
	}{
		"completed, and skipped by a restore": {status: complete, next: lasting, newFacade: true, restored: true, want: apply.Unchanged},
		"the same, with a changed manifest":   {status: complete, next: changed, newFacade: true, restored: true, want: apply.Created},
		"failed, and skipped":                 {status: failed, next: lasting, newFacade: true, restored: true, want: apply.Created},
		"running, and skipped":                {status: "status: {active: 1}", next: lasting, newFacade: true, restored: true, want: apply.Created},
		"completed for an earlier facade":     {status: complete, next: lasting, newFacade: true, want: apply.Created},
		"completed, and deleted":              {status: complete, next: lasting, want: apply.Recreated},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.given(lasting)
			f.edit(migrate, test.status)
			f.given(lasting)
			f.deleteJob()
			facade := f.set.Inventory.Facade
			if test.newFacade {
				facade.UID = "another"
			}
			f.set.Inventory.Bind(facade, test.restored)
			expect(t, "action", f.apply(test.next).Action, test.want)
			expect(t, "the action after that", f.apply(test.next).Action, apply.Unchanged)
		})
	}
}
