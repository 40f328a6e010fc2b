package tests

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/tests/internal/proxy"
)

const canaryWave = "waves: [{name: canary, selector: {matchLabels: {ring: canary}}, soak: 1s}]"

// fleetOf creates facades, of which the first are canaries, and waits for them all.
func (s *scenario) fleetOf(size, canaries int) (names []string) {
	GinkgoHelper()
	for i := range size {
		ring := "rest"
		if i < canaries {
			ring = "canary"
		}
		// The canaries sort last, so that no order by name passes for a wave.
		names = append(names, fmt.Sprintf("app-%02d", size-i))
		s.apply(fmt.Sprintf("{apiVersion: %s, kind: $KIND, metadata: {name: %s, labels: {ring: %s}}, spec: {}}", facadeAPI, names[i], ring))
	}
	Eventually(s.composition().field("status.facades.updated"), "3m").Should(BeEquivalentTo(size))
	return names
}

// on returns a function that lists the facades whose desired revision is this one.
func (s *scenario) on(revision string) func() []string {
	return func() (names []string) {
		var plans v1alpha1.PlanList
		Expect(kube.List(ctx, &plans, client.InNamespace(s.namespace))).To(Succeed())
		for _, plan := range plans.Items {
			if plan.Revision != nil && plan.Revision.Desired == revision {
				names = append(names, plan.Inventory.Facade.Name)
			}
		}
		return names
	}
}

// watchMoves follows every later change to the scenario's Plans. It returns the most that
// were in progress at one time, and all that it has seen on a revision.
func (s *scenario) watchMoves() (most *atomic.Int32, ever func(revision string) []string) {
	GinkgoHelper()
	plans := dynamic.NewForConfigOrDie(cluster.Config()).Resource(v1alpha1.GroupVersion.WithResource("plans")).Namespace(s.namespace)
	list, err := plans.List(ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	// A busy server hangs up on a watcher that falls behind.
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, list.GetResourceVersion(), &cache.ListWatch{WatchFuncWithContext: plans.Watch})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(watcher.Stop)
	most = &atomic.Int32{}
	var seen sync.Map
	go func() {
		moving := map[string]bool{}
		for event := range watcher.ResultChan() {
			plan, ok := event.Object.(*unstructured.Unstructured)
			if !ok {
				continue
			}
			name := strings.TrimPrefix(plan.GetName(), s.plural+"-")
			desired, _, _ := unstructured.NestedString(plan.Object, "revision", "desired")
			installed, _, _ := unstructured.NestedString(plan.Object, "status", "installedRevision")
			seen.Store([2]string{desired, name}, true)
			if delete(moving, name); desired != installed {
				moving[name] = true
			}
			most.Store(max(most.Load(), int32(len(moving))))
		}
	}()
	return most, func(revision string) (names []string) {
		for key := range seen.Range {
			if pair, _ := key.([2]string); pair[0] == revision {
				names = append(names, pair[1])
			}
		}
		return names
	}
}

var _ = DescribeTable("A rollout to 50 facades", sandboxOnly, func(interrupt func()) {
	s := newScenario()
	rolledOut := s.composition().condition("RolledOut")
	release := func(version, outcome, deadline, onFailure string) string {
		pod := strings.NewReplacer("  name: web\n", "  name: {{ facade.metadata.name }}\n", "{app: web}}", "{app: {{ facade.metadata.name }} } }", "nginx", "nginx:"+version).Replace(inheritedDeployment)
		if outcome != "" {
			pod = strings.Replace(pod, "metadata: {labels:", "metadata: {annotations: {"+outcomeAnnotation+": "+outcome+"}, labels:", 1)
		}
		s.compose(stages(stage("serve", pod)) + fmt.Sprintf("rollout: {%s, maxInProgress: 20%%, progressDeadline: %s, onFailure: %s}", canaryWave, deadline, onFailure))
		return s.currentRevision()
	}
	first := release("1", "", "10m", "Halt")
	names := s.fleetOf(50, 5)
	most, ever := s.watchMoves()

	By("halting at the canaries, whose Pods never become ready")
	bad := release("2", "pending", "3s", "Halt")
	Eventually(s.on(bad)).ShouldNot(BeEmpty())
	interrupt()
	Eventually(rolledOut).Should(say("Halted", `wave "canary"`, "not Ready within 3s", "Deployment "+s.namespace+"/app-"))
	Eventually(s.composition().field("status.rollout.waves[0].failed")).Should(BeEquivalentTo(5))
	Expect(s.composition().value("status.rollout.failures")).To(HaveLen(5))
	Expect(s.child("apps/v1", "Deployment", names[5]).value("spec.template.spec.containers[0].image")).To(Equal("nginx:1"))

	By("rolling them back")
	release("2", "pending", "3s", "Rollback")
	Eventually(rolledOut).Should(say("RolledBack"))
	interrupt()
	Eventually(s.on(first)).Should(HaveLen(50))
	Eventually(s.composition().field("status.facades.ready")).Should(BeEquivalentTo(50))
	Eventually(ever).WithArguments(bad).Should(ConsistOf(names[:5]))

	By("taking a good revision to all, a few at a time")
	good := release("3", "", "10m", "Rollback")
	Eventually(func() int { return len(s.on(good)()) }, "3m").Should(BeNumerically(">", 12))
	interrupt()
	Eventually(rolledOut, "5m").Should(beTrue())
	Expect(s.composition().value("status.facades.updated")).To(BeEquivalentTo(50))
	Eventually(ever).WithArguments(good).Should(HaveLen(50), "the watch has seen it all")
	Expect(most.Load()).To(BeNumerically("<=", 10))
},
	Entry("halts, rolls back and completes", func() {}),
	Entry("does the same with the controller killed on the way", func() {
		controller.kill()
		controller.start()
	}),
)

var _ = Describe("In the middle of a rollout", func() {
	var s *scenario
	var names []string
	var first string
	var rolledOut func() condition
	// A facade is healthy on a version once its ConfigMap, or the version, says ok.
	release := func(version, rollout string) string {
		s.compose(stages(stage("only", annotated(configMap("{{ facade.metadata.name }}", "v: "+version), `compositions.google.com/ready-if: 'self.data.v.startsWith("ok") || has(self.data.ok)'`))) +
			`readiness: [{group: "", kind: ConfigMap, failedIf: has(self.data.broken)}]` + "\nrollout: {" + canaryWave + ", " + rollout + "}")
		return s.currentRevision()
	}
	facade := func(i int) object { return s.child(facadeAPI, s.kind, names[i]) }
	BeforeEach(func() {
		s = newScenario()
		rolledOut = s.composition().condition("RolledOut")
		first = release("ok1", "")
		names = s.fleetOf(4, 1)
	})

	It("a new facade starts on the revision that completed, and the others keep being repaired", func() {
		second := release("slow", "")
		Eventually(s.on(second)).Should(ConsistOf(names[0]))
		Expect(s.readyFacade("late", "{}").value("status.composition.installedRevision")).To(Equal(first))
		s.configMap(names[1]).delete()
		Eventually(s.versionOf(names[1])).Should(Equal("ok1"))
	})

	It("a newer revision takes over, and an earlier failure excuses nothing", func() {
		second := release("bad2", "progressDeadline: 1s")
		Eventually(rolledOut).Should(say("Halted", second))
		third := release("bad3", "progressDeadline: 1s")
		Eventually(rolledOut).Should(say("Halted", third))
		Expect(s.on(first)()).To(ConsistOf(names[1:]))
		Expect(object{segueAPI, "CompositionRevision", "", second}.value("rollout.phase")).To(Equal("Superseded"))

		release("ok4", "")
		Eventually(rolledOut).Should(beTrue())
	})

	It("a canary that one revision broke in its soak is not excused on the next", func() {
		soaking := func(version string) string {
			release(version, "paused: true")
			s.composition().patch("spec: {rollout: {paused: false, waves: [{name: canary, selector: {matchLabels: {ring: canary}}, soak: 1h}]}}")
			return s.currentRevision()
		}
		second := soaking("ok2")
		Eventually(rolledOut).Should(say("Soaking"))
		s.configMap(names[0]).patch("data: {broken: during the soak}")
		Eventually(rolledOut).Should(say("Halted", second))
		third := soaking("ok3")
		Eventually(rolledOut).Should(say("Halted", third, names[0]))
	})

	It("a restart that is slow to list the facades fails none for not having moved", sandboxOnly, func() {
		const deadline = 10 * time.Second
		behind := throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			return proxy.Fault{Drop: r.Writes() && r.Namespace == s.namespace}
		}})
		second := release("ok2", "onFailure: Rollback, progressDeadline: "+deadline.String())
		behind.kill()
		Expect(object{segueAPI, "CompositionRevision", "", second}.value("rollout.admitted")).To(HaveLen(1))

		listed := time.Now().Add(deadline + 5*time.Second)
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Resource == s.plural {
				return proxy.Fault{Delay: max(0, time.Until(listed))}
			}
			return proxy.Fault{}
		}})
		Eventually(rolledOut).Should(beTrue())
	})

	It("a wave that selects nothing passes with a warning", func() {
		release("ok2", "paused: true")
		s.composition().patch("spec: {rollout: {paused: false, waves: [{name: canary, selector: {matchLabels: {ring: canry}}}]}}")
		Eventually(rolledOut).Should(say("Complete", `wave "canary" has no facade`))
		Eventually(s.composition().events()).Should(ContainElement(HavePrefix(`EmptyWave: wave "canary" has no facade`)))
	})

	It("a number too large to read is refused", func() {
		Expect(kube.Patch(ctx, s.composition().empty(), mergePatch("spec: {rollout: {maxInProgress: 9999999999}}"))).To(MatchError(ContainSubstring("at most 2147483647")))
	})

	It("a paused or deleted facade holds nothing up, and the paused one moves when it goes on", func() {
		facade(1).annotate("paused", "'true'")
		Eventually(facade(1).ready).Should(say("Paused"))
		second := release("slow", "maxInProgress: 1")
		Eventually(s.on(second)).Should(ConsistOf(names[0]))
		facade(0).deleteAndWait()
		for _, name := range []string{names[3], names[2]} {
			Eventually(s.versionOf(name)).Should(Equal("slow"))
			s.configMap(name).patch("data: {ok: now}")
		}
		Eventually(rolledOut).Should(beTrue())
		Expect(s.versionOf(names[1])()).To(Equal("ok1"))
		facade(1).annotate("paused", "null")
		Eventually(s.versionOf(names[1])).Should(Equal("slow"))
	})

	It("taking a failed canary out of the way does not lift the halt, but resuming does", func() {
		second := release("ok2", "paused: true")
		s.composition().patch("spec: {rollout: {paused: false, waves: [{name: canary, selector: {matchLabels: {ring: canary}}, soak: 1h}]}}")
		Eventually(rolledOut).Should(say("Soaking"))
		s.configMap(names[0]).patch("data: {broken: during the soak}")
		Eventually(rolledOut).Should(say("Halted", names[0], "has(self.data.broken)"))

		facade(0).deleteAndWait()
		settle()
		Expect(rolledOut()).To(say("Halted"))
		Expect(s.on(second)()).To(BeEmpty())
		s.composition().annotate("resume", "once")
		Eventually(rolledOut).Should(beTrue())
	})

	It("a canary that came early, or is paused on its way, still has to prove the revision", func() {
		second := release("slow", "paused: true")
		facade(0).annotate("revision", second)
		Eventually(s.on(second)).Should(ConsistOf(names[0]))
		facade(0).annotate("revision", "null")
		settle()
		release("slow", "paused: false")
		Consistently(s.on(second), "2s").Should(ConsistOf(names[0]))

		facade(0).annotate("paused", "'true'")
		Eventually(rolledOut).Should(say("Progressing", names[0], "Paused"))
		Consistently(s.on(second), "2s").Should(ConsistOf(names[0]))
	})

	It("a canary whose Plan is lost keeps its place and its way back", sandboxOnly, func() {
		second := release("slow", "")
		Eventually(facade(0).field("status.composition.rollout.from")).Should(Equal(first))
		plan := s.plan(names[0])
		move := plan.value("revision")
		controller.stop()
		plan.letGo()
		plan.deleteAndWait()
		controller.start()
		Eventually(plan.field("revision")).Should(Equal(move))
		Consistently(s.on(second), "2s").Should(ConsistOf(names[0]))
	})

	It("an invalid edit that drops the rollout does not ship the halted revision", func() {
		second := release("bad", "progressDeadline: 1s")
		Eventually(rolledOut).Should(say("Halted"))
		Eventually(s.submit(stages(stage("only", "{{ broken"))).ready).Should(say("ValidationFailed"))
		settle()
		Expect(s.on(second)()).To(ConsistOf(names[0]))
	})

	It("a facade that was not Ready before is no failure", func() {
		s.configMap(names[0]).patch("data: {broken: long ago}")
		Eventually(facade(0).ready).Should(say("ResourceFailed"))
		release("ok2", "")
		Eventually(rolledOut).Should(beTrue())
		Expect(s.composition().value("status.rollout.waves[0].excused")).To(BeEquivalentTo(1))
	})

	It("a pause or a bad selector lets nobody move", func() {
		second := release("ok2", "paused: true")
		Eventually(rolledOut).Should(say("Paused"))
		s.composition().patch("spec: {rollout: {paused: false, waves: [{name: canary, selector: {matchExpressions: [{key: ring, operator: Among}]}}]}}")
		Eventually(s.composition().ready).Should(say("ValidationFailed", "rollout.waves[0].selector", "Among"))
		Consistently(s.on(second)).Should(BeEmpty())
		Expect(facade(0).ready()).To(beTrue())

		release("ok2", "paused: false")
		Eventually(rolledOut).Should(beTrue())
	})
})
