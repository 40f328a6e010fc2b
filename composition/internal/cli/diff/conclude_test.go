package diff

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// branchedRun has the stages a, b, after-a, after-b and free, of which each "after" stage
// depends only on its namesake. Each of them may read anything.
func branchedRun() *run {
	program := &compiler.Program{}
	ancestors := map[string][]string{"after-a": {"a"}, "after-b": {"b"}}
	for i, name := range []string{"a", "b", "after-a", "after-b", "free"} {
		program.Stages = append(program.Stages, &compiler.Stage{Name: name, Index: i, Ancestors: ancestors[name]})
	}
	return (&Differ{}).newRun(&facadeInput{compiled: &compiled{program: program}, moved: true}, nil)
}

func stageNames(r *run, match func(*stageRun) bool) (names []string) {
	for _, stage := range r.stages {
		if match(stage) {
			names = append(names, stage.Name)
		}
	}
	return names
}

func isUnknown(stage *stageRun) bool { return stage.unknown != "" }

func TestJudgeStagesWithSeveralBlockers(t *testing.T) {
	healthy := pipeline.StageResult{State: pipeline.Healthy, Applied: true}
	waiting := pipeline.StageResult{State: pipeline.Progressing, Problems: []diag.Diagnostic{{Severity: diag.Waiting, Message: "waits"}}}
	failed := pipeline.StageResult{State: pipeline.Failed, Problems: []diag.Diagnostic{{Message: "fails"}}}
	unhealthy := pipeline.StageResult{State: pipeline.Failed, Applied: true, Problems: []diag.Diagnostic{{Code: diag.ChildFailed, Message: "crashes"}}}
	for name, test := range map[string]struct {
		a, b              pipeline.StageResult
		fails             bool
		unknown, prunable []string
	}{
		"none stops": {a: healthy, b: healthy},
		"one waits": {
			a: waiting, b: healthy,
			unknown: []string{"a", "after-a"}, prunable: []string{"a", "b", "after-a", "after-b", "free"},
		},
		"one fails": {a: healthy, b: failed, fails: true, prunable: []string{"a", "after-a", "free"}},
		"a failure behind a wait": {
			a: waiting, b: failed, fails: true,
			unknown: []string{"a", "after-a"}, prunable: []string{"a", "after-a", "free"},
		},
		"a wait beside an unhealthy child": {
			a: waiting, b: unhealthy,
			unknown: []string{"a", "b", "after-a", "after-b"}, prunable: []string{"a", "b", "after-a", "after-b", "free"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := branchedRun()
			r.stage("free").result = healthy
			for name, result := range map[string]pipeline.StageResult{"a": test.a, "b": test.b} {
				r.stage(name).result = result
				r.stage("after-" + name).result = healthy
				if result.State != pipeline.Healthy {
					r.stage("after-" + name).result = pipeline.StageResult{State: pipeline.Blocked, BlockedBy: []string{name}}
				}
			}
			failure, prunable := r.judgeStages()
			g := NewWithT(t)
			g.Expect(failure != nil).To(Equal(test.fails))
			g.Expect(stageNames(r, isUnknown)).To(Equal(test.unknown))
			g.Expect(stageNames(r, func(stage *stageRun) bool { return prunable(stage.Name) })).To(Equal(test.prunable))
			g.Expect(prunable("removed")).To(Equal(test.prunable != nil))
		})
	}
}

func TestAnUnknownStageConcernsOnlyItsDescendantsAndOthersPrunes(t *testing.T) {
	g := NewWithT(t)
	r := branchedRun()
	r.stage("a").markUnknown(false, "why")
	for _, stage := range r.stages {
		r.assess(stage)
	}
	g.Expect(stageNames(r, isUnknown)).To(Equal([]string{"a", "after-a"}))

	r = branchedRun()
	r.stage("a").markUnknown(false, "why")
	for _, stage := range []string{"a", "b", "after-a", "removed"} {
		r.addChange(kube.Ref{Name: stage}, stage, report.Delete)
	}
	g.Expect(r.markUncertain()).To(HaveLen(1))
	for _, c := range r.changes {
		g.Expect(c.Uncertain).To(Equal(c.Stage != "after-a"), c.Stage)
	}
}

func TestReadsUnknown(t *testing.T) {
	r := branchedRun()
	add := func(stage, name string, e effect) {
		e.stage = r.stage(stage)
		e.object = &manifest.Object{Ref: kube.Ref{Kind: "Service", Name: name}}
		e.live = kube.NewObject(object(t, `{spec: {clusterIP: 10.0.0.2}, status: {up: true}}`))
		e.stage.objects = append(e.stage.objects, e.object)
		r.record(&e)
	}
	add("a", "new", effect{changed: true, created: true, statusPending: true})
	add("free", "same", effect{})
	add("b", "guessed", effect{})
	r.stage("b").unknown = "why"
	r.stage("b").valueKeys = []string{"fetched"}

	for _, test := range []struct {
		read    []string
		unknown bool
	}{
		{[]string{"values", "service", "same", "status"}, false},
		{[]string{"stages", "free"}, false},
		{[]string{"values", "service", "new", "spec", "clusterIP"}, false},
		{[]string{"values", "service", "new", "spec", "absent"}, true},
		{[]string{"values", "service", "new", "status", "up"}, true},
		{[]string{"values", "service"}, true},
		{[]string{"stages", "a"}, true},
		{[]string{"values", "service", "guessed", "spec"}, true},
		{[]string{"values", "fetched", "key"}, true},
	} {
		NewWithT(t).Expect(r.readsUnknown(readPaths{paths: [][]string{test.read}})).To(Equal(test.unknown), "%v", test.read)
	}
	NewWithT(t).Expect(r.readsUnknown(readPaths{})).To(BeFalse())
}
