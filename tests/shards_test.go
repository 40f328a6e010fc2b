package tests

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/tests/internal/proxy"
)

// replica returns a process of a shard, which the audit log knows by this suffix.
func replica(shard, suffix string) *process {
	GinkgoHelper()
	kubeconfig, err := cluster.KubeconfigFor(controllerUser+"-"+suffix, "system:masters")
	Expect(err).NotTo(HaveOccurred())
	p := newController(kubeconfig, "--leader-elect", "--shard", shard)
	DeferCleanup(p.stop)
	return p
}

// standBy launches a process that has to wait for its lease.
func (p *process) standBy() {
	GinkgoHelper()
	p.launch()
	Eventually(p.session.Err).Should(gbytes.Say("Attempting to acquire"))
}

func (o object) moveTo(shard string) {
	GinkgoHelper()
	if shard == "" {
		shard = "null"
	}
	o.patch(fmt.Sprintf("metadata: {labels: {%s: %s}}", v1alpha1.LabelShard, shard))
}

func (o object) shard() string { return o.get().GetLabels()[v1alpha1.LabelShard] }

func (s *scenario) facadeIn(shard, name, spec string) object {
	GinkgoHelper()
	return s.apply(fmt.Sprintf("{apiVersion: %s, kind: $KIND, metadata: {name: %s, labels: {%s: %s}}, spec: %s}", facadeAPI, name, v1alpha1.LabelShard, shard, spec))
}

// writes lists the writes that took effect in the scenario's namespace, in the order in
// which they began. Events are left out, since they are written late.
func (s *scenario) writes(since mark) []request {
	writes := only(s.requests(since)(), func(r request) bool { return r.writes() && r.resource != "events" && r.code < 300 })
	slices.SortStableFunc(writes, func(a, b request) int { return cmp.Compare(a.began, b.began) })
	return writes
}

// writers lists who made those writes, with one entry for each run of writes by the same
// process.
func (s *scenario) writers(since mark) []string {
	var users []string
	for _, r := range s.writes(since) {
		users = append(users, strings.TrimPrefix(r.user, controllerUser))
	}
	return slices.Compact(users)
}

func sharded(version string) string {
	const name = "{{ facade.metadata.name }}"
	return stages(
		stage("first", annotated(configMap(name+"-once", "made: once"), "compositions.google.com/apply: once"), configMap(name+"-size", "size: is-{{ facade.spec.size }}"),
			when("facade.spec.extra", configMap(name+"-extra"))),
		stage("second", configMap(name, "version: "+version)))
}

var _ = Describe("Shards", sandboxOnly, func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("share a fleet and its rollout, and lose nothing when leaders fail over", func() {
		controller.stop()
		fleet, nextFleet := replica("", "fleet"), replica("", "next-fleet")
		east, nextEast, west := replica("east", "east"), replica("east", "next-east"), replica("west", "west")
		fleet.start()
		east.start()
		west.start()
		nextFleet.standBy()
		nextEast.standBy()
		since := markAudit()

		const rollout = "rollout: {maxInProgress: 2}"
		s.compose(sharded("v1") + rollout)
		var facades []object
		for i := range 4 {
			facades = append(facades, s.facade(fmt.Sprint("plain", i), "{}"), s.facadeIn("east", fmt.Sprint("east", i), "{}"), s.facadeIn("west", fmt.Sprint("west", i), "{}"))
		}
		Eventually(s.composition().field("status.facades.updated")).Should(BeEquivalentTo(len(facades)))
		for _, o := range []object{s.plan("east0"), s.configMap("east0"), s.configMap("east0-once")} {
			Expect(o.shard()).To(Equal("east"))
		}
		uid := s.configMap("east0-once").uid()

		By("rolling out while a shard's leader is killed and the fleet's stops")
		most, _ := s.watchMoves()
		east.kill()
		s.compose(sharded("v2") + rollout)
		s.facadeIn("east", "east0", "{size: 2}")
		facades[4].delete()
		fleet.stop()
		Eventually(s.composition().field("status.facades")).Should(SatisfyAll(HaveKeyWithValue("total", int64(11)), HaveKeyWithValue("updated", int64(11))))
		Eventually(s.composition().condition("RolledOut")).Should(beTrue())
		Expect(most.Load()).To(BeNumerically("<=", 2))
		facades = slices.Delete(facades, 4, 5)
		for _, facade := range facades {
			facade.waitUntilReady()
			Expect(s.configMap(facade.name).value("data.version")).To(Equal("v2"))
		}
		Expect(s.configMap("east0-size").value("data.size")).To(Equal("is-2"))
		Expect(s.configMap("east0-once").uid()).To(Equal(uid))
		Expect(s.deletions(since)).To(ConsistOf("east1", "east1-size", "east1-once"))

		By("each having written only what is its own")
		for _, r := range only(since.requests(), func(r request) bool {
			return r.writes() && r.resource != "events" && (r.namespace == s.namespace || strings.HasPrefix(r.name, s.plural))
		}) {
			switch {
			case strings.Contains(r.name, "east"):
				Expect(r.user).To(HaveSuffix("east"), "%s", r)
			case strings.Contains(r.name, "west"):
				Expect(r.user).To(HaveSuffix("west"), "%s", r)
			default:
				Expect(r.user).To(HaveSuffix("fleet"), "%s", r)
			}
		}
		// Once the shards have stopped, nobody would finish these deletions.
		for _, facade := range facades {
			facade.deleteAndWait()
		}
	})

	It("release a lease on a clean stop, to a process that watches it", func() {
		leader, next := replica("east", "east"), replica("east", "next-east")
		leader.start()
		next.standBy()
		lease, key := &coordinationv1.Lease{}, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: "segue-east.compositions.google.com"}
		Expect(kube.Get(ctx, key, lease)).To(Succeed())
		holder := *lease.Spec.HolderIdentity
		Consistently(next.output).ShouldNot(ContainSubstring("Segue is running"))

		leader.stop()
		Expect(kube.Get(ctx, key, lease)).To(Succeed())
		Expect(lease.Spec.HolderIdentity).NotTo(HaveValue(Equal(holder)))
		Eventually(next.output).Should(ContainSubstring("Segue is running"))

		By("stopping when another process has taken it")
		object{"coordination.k8s.io/v1", "Lease", key.Namespace, key.Name}.patch("spec: {holderIdentity: another}")
		Eventually(next.session).Should(gexec.Exit(1))
		next.session = nil
		Expect(next.output()).To(ContainSubstring("is lost"))
		Expect(kube.Get(ctx, key, lease)).To(Succeed())
		Expect(lease.Spec.HolderIdentity).To(HaveValue(Equal("another")))
		Expect(kube.Delete(ctx, lease)).To(Succeed())
	})

	It("hand a facade over, with one writer at a time and no change to its children", func() {
		replica("east", "east").start()
		replica("west", "west").start()
		s.compose(sharded("v1"))
		facade := s.readyFacade("web", "extra: true")
		events, once := facade.events(), s.configMap("web-once").uid()
		since := settle()

		for _, shard := range []string{"east", "west", ""} {
			facade.moveTo(shard)
			for _, o := range []object{s.plan("web"), s.configMap("web"), s.configMap("web-once"), s.configMap("web-extra")} {
				Eventually(o.shard).Should(Equal(shard))
			}
			Eventually(s.plan("web").yaml).ShouldNot(ContainSubstring(v1alpha1.AnnotationMoved))
		}
		Expect(s.writers(since)).To(Equal([]string{"", "-east", "-west", ""}))
		Expect(only(s.requests(since)(), func(r request) bool { return r.resource == "configmaps" && r.writes() })).To(HaveLen(3 * 4))
		Expect(events()).NotTo(ContainElement(HavePrefix("Restored")))

		By("moving faster than it can follow, between edits")
		since = settle()
		for i, shard := range slices.Repeat([]string{"east", "", "west", "east", "west"}, 4) {
			facade.moveTo(shard)
			facade.patch(fmt.Sprintf("spec: {size: %d}", i))
		}
		facade.patch("spec: {extra: false}")
		facade.waitUntilReady()
		Eventually(s.configMap("web-once").shard).Should(Equal("west"))
		Expect(s.configMap("web-size").value("data.size")).To(Equal("is-19"))
		Expect(s.configMap("web-once").uid()).To(Equal(once))
		Expect(s.deletions(since)).To(Equal([]string{"web-extra"}))
		writes := s.writes(since)
		for i, r := range writes[1:] {
			if before := writes[i]; r.user != before.user {
				Expect(before.String()).To(Equal(s.expand("patch plans $NS/$PLURAL-web: 200")), "the last write of %s", before.user)
			}
		}

		By("repairing a child that someone has given to another shard")
		s.configMap("web").moveTo("east")
		Eventually(s.configMap("web").shard).Should(Equal("west"))

		By("finishing a deletion that another shard began")
		s.configMap("web-size").hold()
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked"))
		facade.moveTo("east")
		Eventually(s.plan("web").shard).Should(Equal("east"))
		s.configMap("web-size").letGo()
		Eventually(facade.exists).Should(BeFalse())
		Expect(s.configMap("web-once").exists()).To(BeFalse())
	})

	It("say so where no process serves a facade, and let it move on", func() {
		s.compose(sharded("v1"))
		unserved, misnamed, moved := s.facadeIn("north", "new", "{}"), s.facadeIn("No_Name", "misnamed", "{}"), s.readyFacade("web", "{}")
		moved.moveTo("north")
		Eventually(misnamed.ready).Should(say("ShardUnavailable", "not a shard's name"))
		Eventually(unserved.ready).Should(say("ShardUnavailable", "--shard north"))
		Eventually(moved.ready).Should(say("ShardUnavailable", "--shard north"))
		Eventually(unserved.events()).Should(ContainElement(HavePrefix("ShardUnavailable")))
		Consistently(s.requestsAnywhere(settle())).Should(BeEmpty())

		moved.moveTo("")
		moved.waitUntilReady()
		Expect(s.plan("web").shard()).To(BeEmpty())

		north := replica("north", "north")
		north.start()
		unserved.waitUntilReady()
		north.stop()
		unserved.delete()
		Eventually(unserved.ready).Should(say("ShardUnavailable"))
		Expect(s.configMap("new").exists()).To(BeTrue())
		unserved.moveTo("")
		Eventually(unserved.exists).Should(BeFalse())
		Expect(s.configMap("new").exists()).To(BeFalse())
	})

	It("prune nothing between an edit to a configuration and its revision", func() {
		configure := func(field string) {
			s.apply("apiVersion: " + segueAPI + "\nkind: Jinja2Configuration\nmetadata: {name: page}\nspec:\n  template: |\n" +
				indent(configMap("always", "field: "+field)+"\n---\n"+when("facade.spec."+field, configMap("a")), 4))
		}
		configure("old")
		s.compose(stages("- {name: only, configref: {name: page, namespace: $NS}}\n"))
		replica("east", "east").start()
		facade := s.facadeIn("east", "web", "{old: true}")
		facade.waitUntilReady()
		controller.stop()
		since := settle()

		configure("new")
		s.facadeIn("east", "web", "{new: true}")
		Eventually(s.requests(since)).Should(ContainElement(HaveField("GomegaString()", HavePrefix("get jinja2configurations"))))
		settle()
		controller.start()
		Eventually(s.configMap("always").field("data.field")).Should(Equal("new"))
		facade.waitUntilReady()
		Expect(s.deletions(since)).To(BeEmpty())
		facade.deleteAndWait()
	})

	It("wait for a shared facade that another shard serves", func() {
		inner := newScenario()
		inner.compose(stages(stage("only", configMap("inner"))))
		s.compose(stages(stage("only", fmt.Sprintf(
			"{apiVersion: %s, kind: %s, metadata: {name: common, annotations: {compositions.google.com/apply: shared}}, spec: {}}", facadeAPI, inner.kind))))
		replica("east", "east").start()
		facade := s.facadeIn("east", "web", "{}")
		facade.waitUntilReady()
		Expect(s.configMap("inner").shard()).To(BeEmpty())
		facade.deleteAndWait()
	})

	It("repair the other children of a facade while one cannot be moved", func() {
		s.compose(sharded("v1"))
		facade := s.readyFacade("web", "extra: true")
		replica("east", "east").start()
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if r.Verb == "patch" && r.Name == "web" && r.Resource == "configmaps" {
				return proxy.Fault{Status: http.StatusInternalServerError}
			}
			return proxy.Fault{}
		}})
		facade.moveTo("east")
		Eventually(s.configMap("web").shard).Should(Equal("east"))
		facade.moveTo("")
		Eventually(facade.ready).Should(say("FailedApplyingManifests"))
		s.configMap("web-size").patch("data: {size: edited}")
		Eventually(s.configMap("web-size").field("data.size")).Should(Equal("is-"))
	})

	It("never show an old revision a facade without a removed field", func() {
		replica("east", "east").start()
		guarded := func(field string) string {
			return stages(stage("only", when("facade.spec."+field, configMap("a", "set: is-{{ facade.spec."+field+" }}")))) +
				"schema: {kind: $KIND, spec: {" + field + ": boolean | default=true}}"
		}
		composition := s.compose(guarded("field0"))
		facade := s.facadeIn("east", "web", "{}")
		facade.waitUntilReady()
		since := markAudit()
		for i := range 3 {
			composition.patch(fmt.Sprintf("metadata: {annotations: {compositions.google.com/allow-breaking-changes: spec.field%d}}", i))
			s.compose(guarded(fmt.Sprint("field", i+1)))
			Eventually(facade.field("status.composition.installedRevision")).Should(Equal(s.currentRevision()))
		}
		Expect(only(s.requests(since)(), func(r request) bool { return r.resource == "configmaps" })).To(BeEmpty())
		facade.deleteAndWait()
	})
})
