package diff

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

func TestWhichChangesWaitForAnUnhealthyStage(t *testing.T) {
	// The stage "a" is unhealthy. If it has the gate OnChange, it renders the manifests "new".
	gated := func(healthyWith string, manifestChanges bool) func(*run) {
		return func(r *run) {
			r.stage("a").Gate = v1alpha1.GateOnChange
			r.stage("a").manifestChanges = manifestChanges
			r.input.stored = &v1alpha1.Plan{Inventory: &v1alpha1.Inventory{Stages: []v1alpha1.InventoryStage{{Name: "a", HealthyWith: healthyWith}}}}
			r.Set.Inventory = plan.New("plan", v1alpha1.FacadeReference{})
			r.Set.Inventory.SetHealthyWith("a", "new")
		}
	}
	for name, test := range map[string]struct {
		action      report.Action
		stage, kind string
		prepare     func(*run)
		waits       bool
	}{
		"an update in a descendant":   {action: report.Update, stage: "after-a", waits: true},
		"an update in the stage":      {action: report.Update, stage: "a"},
		"an update in another branch": {action: report.Update, stage: "after-b"},
		"a prune in a descendant":     {action: report.Delete, stage: "after-a", waits: true},
		"a prune in the stage":        {action: report.Delete, stage: "a", waits: true},
		"a prune in another branch":   {action: report.Delete, stage: "b"},
		"a prune of a removed stage":  {action: report.Delete, stage: "removed", waits: true},
		"a prune of a Namespace":      {action: report.Delete, stage: "b", kind: "Namespace", waits: true},
		"a prune of what a descendant might render": {
			action: report.Delete, stage: "b", waits: true, prepare: func(r *run) { r.stage("after-a").readsPending = true },
		},
		"a descendant whose render is unknown": {
			action: report.Update, stage: "b", waits: true, prepare: func(r *run) { r.stage("after-a").unknown = "why" },
		},
		"an update behind an open gate":       {action: report.Update, stage: "after-a", prepare: gated("new", false)},
		"a prune behind an open gate":         {action: report.Delete, stage: "a", prepare: gated("new", false)},
		"a gate that has never opened":        {action: report.Update, stage: "after-a", prepare: gated("", false), waits: true},
		"a gate whose manifests have moved":   {action: report.Update, stage: "after-a", prepare: gated("old", false), waits: true},
		"a gate whose Secret has a new value": {action: report.Update, stage: "after-a", prepare: gated("new", true), waits: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := branchedRun()
			r.stage("a").unhealthy = []string{"it is not healthy"}
			c := r.addChange(kube.Ref{Kind: test.kind, Name: "child"}, test.stage, test.action)
			if test.action == report.Update {
				c.after = map[string]any{}
			}
			if test.prepare != nil {
				test.prepare(r)
			}
			r.reportUnhealthy()
			waits := len(r.waits) > 0
			NewWithT(t).Expect(waits).To(Equal(test.waits))
		})
	}
}

// A facade's own input and revision stay the same when only a facade nested in it changes.
func TestAStoppedBranchIsUnknownOnlyIfAChangeReachesIt(t *testing.T) {
	for name, test := range map[string]struct {
		changed       string
		joins, isOpen bool
		unknown       []string
	}{
		"a change in another branch":    {changed: "b"},
		"a change in the stage":         {changed: "a", unknown: []string{"a", "after-a"}},
		"a descendant of both branches": {changed: "b", joins: true, unknown: []string{"a", "after-a"}},
		"a change behind an open gate":  {changed: "after-a", isOpen: true},
	} {
		t.Run(name, func(t *testing.T) {
			r := branchedRun()
			r.input.moved = false
			r.stage("a").result = pipeline.StageResult{
				State: pipeline.Progressing, Applied: true, Completed: test.isOpen, Problems: []diag.Diagnostic{{Severity: diag.Waiting, Message: "waits"}},
			}
			if !test.isOpen {
				r.stage("after-a").result = pipeline.StageResult{State: pipeline.Blocked, BlockedBy: []string{"a"}}
			}
			if test.joins {
				r.stage("after-a").Ancestors = []string{"a", "b"}
			}
			r.record(&effect{changed: true, stage: r.stage(test.changed), object: &manifest.Object{}})
			failure, _ := r.judgeStages()
			g := NewWithT(t)
			g.Expect(failure).To(BeNil())
			g.Expect(stageNames(r, isUnknown)).To(Equal(test.unknown))
			g.Expect(r.waits).To(BeEmpty())
		})
	}
}
