package pipeline

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/requeue"
	"github.com/segue-project/segue/composition/internal/target/memory"
)

// breakCache makes the gate named cache unhealthy without touching what Segue has applied.
func (f *fixture) breakCache() {
	f.t.Helper()
	f.edit(configMapRef("cache"), func(object *unstructured.Unstructured) { delete(object.Object["data"].(map[string]any), "opened") })
}

func secret(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {value: %s}}", name, value)
}

func TestAStageHoldsBackOnlyItsDescendants(t *testing.T) {
	f := newFixture(t)
	result := f.run(
		after(stage("database", configMap("database", "1"))),
		after(stage("cache", gate("cache", "1"))),
		after(stage("broken", "{{ nothing.here }}")),
		after(stage("migrate", configMap("migrate", "{{ values.configmap | list | join(',') }}")), "database"),
		after(stage("warm"), "cache"),
		stage("serve", configMap("serve", "1")),
	)
	f.Expect(states(result)).To(Equal([]string{
		"database Healthy", "cache Progressing", "broken Failed", "migrate Healthy", "warm Blocked cache", "serve Blocked cache,broken"}))
	f.Expect(f.valueOf("migrate")).To(Equal("database"), "a stage sees only its ancestors")

	blocker := result.Blocker()
	f.Expect([]any{blocker.Stage, blocker.Reason, blocker.Severity}).To(Equal([]any{"cache", v1alpha1.ReasonEvaluateFailed, diag.Error}))
	f.Expect(blocker.Error()).To(MatchRegexp(`^stage "cache": ConfigMap team/cache: .*; stage "broken": `))
	f.Expect(result.Blockers()).To(HaveExactElements(
		And(HaveField("Stage", "cache"), HaveField("Failed", false), HaveField("HoldsBack", []string{"warm", "serve"})),
		And(HaveField("Stage", "broken"), HaveField("Failed", true), HaveField("HoldsBack", []string{"serve"}))))
}

func TestTheMessageNamesEveryStageThatBlocks(t *testing.T) {
	f := newFixture(t)
	var stages []v1alpha1.Stage
	for i := range 7 {
		stages = append(stages, after(stage(fmt.Sprint("s", i), gate(fmt.Sprint("g", i), "1"))))
	}
	stages[5] = after(stage("s5", "{{ nothing.here }}"))
	message := f.run(stages...).Blocker().Error()
	f.Expect(message).To(MatchRegexp(`^stage "s0": .*; stage "s1": .*; stage "s2": .*; stage "s5": .*nothing.*; the Plan lists the other stages that block: s3, s4, s6$`))
	f.Expect(len(message)).To(BeNumerically("<", 1024))
}

func TestAReadOutsideTheAncestorsNamesTheMissingDependsOn(t *testing.T) {
	for name, test := range map[string]struct{ other, read string }{
		"an object":                       {configMap("b", "1"), "values.configmap.b.data.value"},
		"one that would print nothing":    {configMap("b", "1"), "values.configmap.b"},
		"one with a computed name":        {configMap("b", "1"), "values.configmap[facade.kind[:0] ~ 'b'].data.value"},
		"one that is not healthy":         {gate("b", "1"), "values.configmap.b.data.value"},
		"a kind that no ancestor renders": {secret("b", "hunter22"), "values.secret | default({}) | length"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			result := f.run(after(stage("parent", configMap("a", "1"))), after(stage("other", test.other)), after(stage("reader", configMap("c", "{{ "+test.read+" }}")), "parent"))
			f.Expect(result.Stages[2].Problems).To(ConsistOf(And(HaveField("Code", diag.MissingDependsOn), HaveField("Message", HaveSuffix("add other to its dependsOn")))))
			f.Expect(f.cluster.Object(configMapRef("c"))).To(BeNil())
		})
	}
}

func TestUnrelatedStagesCannotGiveOneValue(t *testing.T) {
	f := newFixture(t)
	f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: team}, data: {value: here}}")
	second := after(fetch("got", "source"))
	second.Name = "again"
	f.Expect(f.run(after(fetch("got", "source")), second).Blocker()).To(HaveField("Reason", v1alpha1.ReasonDuplicateValueKey))
}

func TestAnObjectThatMovesToABranchThatIsHeldBackIsNotPruned(t *testing.T) {
	f := newFixture(t)
	x, sick := configMap("x", "1"), after(stage("sick", gate("sick", "1")))
	f.run(sick, after(stage("behind"), "sick"), after(stage("free", x, configMap("z", "1"))))
	uid := f.cluster.Object(configMapRef("x")).GetUID()

	moved := []v1alpha1.Stage{sick, after(stage("behind", x), "sick"), after(stage("free"))}
	f.run(moved...)
	f.Expect(f.deletes()).To(Equal([]string{"z"}))
	f.open("sick")
	f.ready(moved...)
	f.Expect(f.cluster.Object(configMapRef("x")).GetUID()).To(Equal(uid))
}

func TestTheGateOnChange(t *testing.T) {
	composition := func(kind v1alpha1.StageGate, cache, password, app string) []v1alpha1.Stage {
		gated := stage("cache", secret("cache", password), gate("cache", cache))
		gated.Gate = kind
		return []v1alpha1.Stage{gated, stage("app", configMap("app", app))}
	}
	const always, onChange = v1alpha1.GateAlways, v1alpha1.GateOnChange
	for name, test := range map[string]struct {
		gate            v1alpha1.StageGate
		cache, password string
		disturb         func(*fixture)
		goesOn          bool
	}{
		"a dip holds back by default":        {gate: always},
		"but not with OnChange":              {gate: onChange, goesOn: true},
		"also after a restart":               {gate: onChange, disturb: (*fixture).restart, goesOn: true},
		"also if the sick child is replaced": {gate: onChange, disturb: func(f *fixture) { f.cluster.Remove(configMapRef("cache")) }, goesOn: true},
		"a change must be healthy first":     {gate: onChange, cache: "2"},
		"so must that of a Secret's value":   {gate: onChange, password: "another-password"},
		"an error is no dip": {gate: onChange, disturb: func(f *fixture) {
			f.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: cache, namespace: team}}")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first := composition(test.gate, "1", "first-password", "6")
			f.Expect(states(f.run(first...))).To(ContainElement("app Blocked cache"), "it has never been healthy")
			f.open("cache")
			f.ready(first...)
			f.breakCache()
			if test.disturb != nil {
				test.disturb(f)
			}

			// The second run finds the change applied, and must remember that it is untried.
			for range 2 {
				result := f.run(composition(test.gate, cmp.Or(test.cache, "1"), cmp.Or(test.password, "first-password"), "10")...)
				f.Expect(result.Blocker()).To(HaveField("Stage", "cache"))
				f.Expect(f.valueOf("app")).To(Equal(map[bool]string{true: "10", false: "6"}[test.goesOn]))
			}
		})
	}
}

func TestADipPrunesNothingThatDependsOnTheSickChild(t *testing.T) {
	cache := stage("cache", gate("cache", "1"))
	cache.Gate = v1alpha1.GateOnChange
	volumeIf := func(condition string) v1alpha1.Stage {
		return stage("app", "{% if "+condition+" %}\n"+configMap("volume", "1")+"\n{% endif %}")
	}
	getter := v1alpha1.Stage{Name: "got", Type: "getter", Template: "valuesFrom: [{name: got, resourceRef: {kind: ConfigMap, name: cache}, fieldRef: [{path: .data.opened, as: opened, default: ''}]}]"}
	for name, stages := range map[string][]v1alpha1.Stage{
		"in the last stage": {cache, volumeIf("values.configmap.cache.data.opened is defined")},
		"in an earlier one": {cache, volumeIf("values.configmap.cache.data.opened is defined"), stage("last")},
		"through a getter":  {cache, getter, volumeIf("values.got.opened")},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.run(stages...)
			f.open("cache")
			f.ready(stages...)
			f.breakCache()
			f.Expect(namesOf(f.run(stages...).PendingPrune)).To(Equal([]string{"volume"}))
			f.Expect(f.deletes()).To(BeEmpty())
		})
	}

	t.Run("but what does not depend on it goes", func(t *testing.T) {
		f := newFixture(t)
		f.run(cache)
		f.open("cache")
		f.ready(cache, volumeIf("true"))
		f.breakCache()
		f.run(cache, volumeIf("false"))
		f.Expect(f.deletes()).To(Equal([]string{"volume"}))
	})
}

func TestAMoveToAStageThatLacksAnEdgePrunesNothing(t *testing.T) {
	settings, x := configMap("settings", "1"), configMap("x", "1")
	moved := after(stage("to", "{% if values.configmap is defined and values.configmap.settings is defined %}\n"+x+"\n{% endif %}"))
	for name, stages := range map[string][]v1alpha1.Stage{
		"to a stage that has run":    {stage("from", settings), moved},
		"to one that has yet to run": {stage("from"), stage("other", settings), moved},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.ready(stage("from", x))
			f.Expect(f.run(stages...).Blocker()).To(HaveField("Code", diag.MissingDependsOn))
			f.Expect(f.deletes()).To(BeEmpty())
		})
	}
}

func TestAnOldEdgeCountsUntilThePruneIsDone(t *testing.T) {
	f := newFixture(t)
	operator := after(stage("operator", configMap("operator", "1")))
	f.ready(operator, after(stage("app", configMap("resource", "1")), "operator"))
	f.run(operator, after(stage("app")), after(stage("broken", "{{ nothing.here }}")))
	f.restart()
	f.setFinalizers(configMapRef("resource"), "example.com/hold")
	f.teardown(TeardownInput{})
	f.Expect(f.deletes()).To(Equal([]string{"resource"}))
}

func TestACrashAfterAChangeLeavesTheGateClosed(t *testing.T) {
	composition := func(password, app string) []v1alpha1.Stage {
		gated := stage("cache", secret("cache", password), gate("cache", "1"))
		gated.Gate = v1alpha1.GateOnChange
		return []v1alpha1.Stage{gated, stage("app", configMap("app", app))}
	}
	for request := 1; request <= 3; request++ {
		f := newFixture(t)
		f.run(composition("first-password", "6")...)
		f.open("cache")
		f.ready(composition("first-password", "6")...)
		f.breakCache()

		f.cluster.Hooks = memory.Crash(request, true)
		Run(t.Context(), f.compile(composition("another-password", "10")), f.target, f.input)
		f.cluster.Hooks = memory.Hooks{}
		f.restart()
		f.run(composition("another-password", "10")...)
		f.Expect(f.valueOf("app")).To(Equal("6"), "after a crash at request %d", request)
	}
}

func TestATimeout(t *testing.T) {
	f := newFixture(t)
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	runAt := func(elapsed time.Duration, value string) Result {
		slow := stage("slow", gate("slow", value))
		slow.Timeout = "10m"
		f.input.Now = start.Add(elapsed)
		result := f.run(slow, stage("next"))
		f.input.WaitingSince = map[string]time.Time{"slow": result.Stages[0].WaitingSince}
		return result
	}
	f.Expect(runAt(0, "1").Requeue()).To(Equal(requeue.After(10*time.Minute, requeue.StageTimeout)))
	f.Expect(runAt(9*time.Minute, "1").Requeue()).To(Equal(requeue.After(time.Minute, requeue.StageTimeout)))

	result := runAt(10*time.Minute, "1")
	f.Expect(states(result)).To(Equal([]string{"slow Failed", "next Blocked slow"}))
	f.Expect(result.Blocker()).To(And(HaveField("Reason", v1alpha1.ReasonStageTimedOut), HaveField("Message", HavePrefix("it is not healthy after its timeout of 10m: ConfigMap team/slow"))))
	f.Expect(result.Requeue()).To(BeZero())

	f.Expect(runAt(11*time.Minute, "2").Stages[0].State).To(Equal(Progressing), "a change gets its own time")
	f.Expect(runAt(time.Hour, "2").Stages[0].State).To(Equal(Failed))
	f.open("slow")
	result = runAt(2*time.Hour, "2")
	f.Expect(result.Blocker()).To(Succeed())
	f.Expect(result.Stages[0].WaitingSince).To(BeZero())
}

func TestTeardownTakesIndependentBranchesTogether(t *testing.T) {
	f := newFixture(t)
	f.ready(after(stage("database", configMap("database", "1"))), after(stage("cache", configMap("cache", "1"))), after(stage("queue", configMap("queue", "1"))),
		after(stage("migrate"), "database"), after(stage("app", configMap("app", "1")), "migrate"))
	f.restart()
	f.setFinalizers(configMapRef("app"), "example.com/hold")
	f.setFinalizers(configMapRef("cache"), "example.com/hold")

	result := f.teardown(TeardownInput{})
	f.Expect(f.deletes()).To(Equal([]string{"app", "queue", "cache"}))
	f.Expect(states(result.Result)).To(Equal([]string{"app Progressing", "migrate Blocked app", "queue Deleted", "cache Progressing", "database Blocked app"}))
}

func TestTeardownFollowsTheEdgesThatTheLiveObjectsHave(t *testing.T) {
	database := after(stage("database", configMap("database", "1")))
	for name, test := range map[string]struct {
		before, edited v1alpha1.Stage
		waits          bool
	}{
		"an edge that has gone":                {after(stage("app", configMap("app", "1")), "database"), after(stage("app", configMap("app", "2"))), false},
		"one that has gone, but is still used": {after(stage("app", configMap("app", "1")), "database"), after(stage("app", "{{ nothing.here }}")), true},
		"a chain that is still in use":         {stage("app", configMap("app", "1")), after(stage("app", "{{ nothing.here }}")), true},
		"an edge that is on its way":           {after(stage("app", configMap("app", "1"))), after(stage("app", gate("app", "2")), "database"), true},
		"an edge of a stage that has gone":     {after(stage("app", configMap("app", "1")), "database"), after(stage("other", gate("other", "1"))), true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.ready(database, test.before)
			f.run(database, test.edited)
			f.restart()
			f.setFinalizers(configMapRef("app"), "example.com/hold")
			f.teardown(TeardownInput{})
			databaseStays := f.cluster.Object(configMapRef("database")) != nil
			f.Expect(databaseStays).To(Equal(test.waits))
		})
	}
}

func TestTeardownKeepsANamespaceUntilAllLaterStagesAreGone(t *testing.T) {
	f := newFixture(t)
	f.spec.NamespaceMode = v1alpha1.NamespaceModeExplicit
	f.ready(after(stage("space", extraNamespace)), after(stage("app", configMap("app", "1"))))
	f.setFinalizers(configMapRef("app"), "example.com/hold")
	f.Expect(states(f.teardown(TeardownInput{}).Result)).To(Equal([]string{"app Progressing", "space Blocked app"}))
}
