package tests

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/tests/internal/proxy"
)

const volumeClaim = `apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }`

// expectSameClaim checks that the volume claim is the one that it was, and whose child it is now.
func (s *scenario) expectSameClaim(uid types.UID, owner string) {
	GinkgoHelper()
	claim := s.child("v1", "PersistentVolumeClaim", "data")
	Eventually(claim.field(`metadata.annotations["compositions.google.com/owner"]`)).Should(HaveSuffix("/" + owner))
	Expect(claim.uid()).To(Equal(uid))
	Expect(claim.deleting()).To(BeFalse())
}

func contextWithPlace(at string) string {
	return "{apiVersion: " + segueAPI + ", kind: Context, metadata: {name: context}, spec: {values: {at: " + at + "}}}"
}

var _ = Describe("Within a family", func() {
	// The spec's field at names the facade that renders the claim.
	holds := when("facade.spec.at == facade.metadata.name", volumeClaim)
	part := func(kind, name string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {at: '{{ facade.spec.at }}'} }", facadeAPI, kind, name)
	}

	It("an object moves up, down and sideways, whatever the order of the stages", func() {
		leaf, middle, s := newScenario(), newScenario(), newScenario()
		leaf.compose(stages(stage("only", holds)))
		middle.compose(stages(stage("only", part(leaf.kind, "deep"))))
		s.compose(stages(stage("first", part(leaf.kind, "early")), stage("second", holds, part(leaf.kind, "same")), stage("third", part(leaf.kind, "late"), part(middle.kind, "middle"))))
		s.readyFacade("top", "at: top")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		for _, at := range strings.Fields("same top late top early top deep early late same deep top") {
			By("moving it to " + at)
			s.readyFacade("top", "at: "+at)
			s.expectSameClaim(uid, at)
		}
		s.readyFacade("top", "at: nowhere")
		Eventually(s.child("v1", "PersistentVolumeClaim", "data").exists).Should(BeFalse())
	})

	It("an object outlives the nested facade that had it, and segue diff shows each move", func() {
		leaf, s := newScenario(), newScenario()
		leaf.compose(stages(stage("only", holds)))
		s.compose(stages(stage("only", holds, when("facade.spec.at != 'top'", part(leaf.kind, "'{{ facade.spec.at }}'")))))
		s.readyFacade("top", "at: top")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		for _, at := range strings.Fields("one two top") {
			actions := s.diffJSON(diffFacade("top", "{at: "+at+"}")).actions()
			Expect(actions).To(ContainElement(HaveSuffix("move PersistentVolumeClaim data")), "to "+at)
			Expect(actions).NotTo(ContainElement(HaveSuffix("delete PersistentVolumeClaim data")), "to "+at)
			s.readyFacade("top", "at: "+at)
			s.expectSameClaim(uid, at)
		}
		Eventually(s.child(facadeAPI, leaf.kind, "two").exists).Should(BeFalse())
		s.expectSameClaim(uid, "top")
	})

	// expectHeld checks that the prune of the claim waits for a relative.
	expectHeld := func(s *scenario, uid types.UID, giver object, awaited string) {
		GinkgoHelper()
		message := func() string { return giver.ready().Message }
		Eventually(message, "20s").Should(ContainSubstring("/" + awaited + " has yet to render"))
		Consistently(s.child("v1", "PersistentVolumeClaim", "data").exists, "2s").Should(BeTrue())
		s.expectSameClaim(uid, "early")
	}

	It("an object waits for the nested facade that is to have it, while the edit of that facade is refused", sandboxOnly, func() {
		early, late, s := newScenario(), newScenario(), newScenario()
		early.compose(stages(stage("only", holds)))
		late.compose(stages(stage("only", holds)))
		s.compose(stages(stage("first", part(early.kind, "early")), stage("second", part(late.kind, "late"))))
		top := s.readyFacade("top", "at: early")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		binding := s.denyWrites("UPDATE", late.plural, "'there is a change freeze'", s.child(facadeAPI, late.kind, "late").tryPatch)
		s.facade("top", "at: late")
		Eventually(top.ready).Should(say("FailedApplyingManifests", "change freeze"))
		expectHeld(s, uid, s.child(facadeAPI, early.kind, "early"), "top")

		binding.delete()
		Eventually(top.ready, "30s").Should(beTrue())
		s.expectSameClaim(uid, "late")
	})

	It("an object waits for a relative that cannot store what it has rendered", sandboxOnly, func() {
		leaf, s := newScenario(), newScenario()
		var refusing atomic.Bool
		throughProxy(proxy.Rules{Request: func(r proxy.Request) proxy.Fault {
			if refusing.Load() && r.Writes() && r.Resource == "plans" && r.Subresource == "" && strings.HasSuffix(r.Name, "-late") {
				return proxy.Fault{Status: http.StatusBadRequest}
			}
			return proxy.Fault{}
		}})
		leaf.compose(stages(stage("only", holds)))
		s.compose(stages(stage("only", part(leaf.kind, "early"), part(leaf.kind, "late"))))
		s.readyFacade("top", "at: early")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		refusing.Store(true)
		s.facade("top", "at: late")
		Eventually(s.child(facadeAPI, leaf.kind, "late").ready).Should(say("FailedApplyingManifests", "writing Plan"))
		expectHeld(s, uid, s.child(facadeAPI, leaf.kind, "early"), "late")

		refusing.Store(false)
		s.expectSameClaim(uid, "late")
	})

	// gate is healthy until it gets the label broken.
	gate := stage("gate", annotated(configMap("{{ facade.metadata.name }}"), `compositions.google.com/ready-if: "!has(self.metadata.labels.broken)"`))
	readPlace := stageOfType("read", "getter", "valuesFrom: [{name: place, resourceRef: {kind: ConfigMap, name: place}, fieldRef: [{path: .data.at, as: at}]}]")

	It("a nested facade is not pruned before a later stage has taken its object", func() {
		leaf, s := newScenario(), newScenario()
		leaf.compose(stages(stage("only", holds)))
		s.compose(stages(stage("first", when("facade.spec.at == 'early'", part(leaf.kind, "early"))), gate, stage("last", holds)))
		top := s.readyFacade("top", "at: early")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		s.configMap("top").patch("metadata: {labels: {broken: 'yes'}}")
		Eventually(top.ready).Should(say("WaitingForAppliedResources", "gate"))
		s.facade("top", "at: top")
		Eventually(s.plan("top").field("status.pendingPrune[0].status"), "20s").Should(ContainSubstring("/top to take over PersistentVolumeClaim"))
		s.expectSameClaim(uid, "early")

		s.configMap("top").patch("metadata: {labels: {broken: null}}")
		Eventually(s.child(facadeAPI, leaf.kind, "early").exists).Should(BeFalse())
		s.expectSameClaim(uid, "top")
	})

	// A nested facade has the claim if the place that its stages read is its own name.
	at := func(place string) string { return stage("data", when(place+" == facade.metadata.name", volumeClaim)) }
	DescribeTable("an object waits for a relative whose stages are held back, and so have not seen a change", func(laterStages string, move func(s *scenario, to string)) {
		leaf, s := newScenario(), newScenario()
		leaf.compose(stages(gate, laterStages))
		labelled := func(name string) string {
			return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {at: '{{ facade.spec.at }}'} } }", facadeAPI, leaf.kind, name)
		}
		s.compose(stages(stage("only", labelled("early"), labelled("late"))))
		s.apply(configMap("place", "at: early") + "\n---\n" + contextWithPlace("early"))
		top := s.readyFacade("top", "at: early")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		s.configMap("late").patch("metadata: {labels: {broken: 'yes'}}")
		Eventually(top.ready).Should(say("WaitingForAppliedResources", "late"))
		move(s, "late")
		expectHeld(s, uid, s.child(facadeAPI, leaf.kind, "early"), "late")

		s.configMap("late").patch("metadata: {labels: {broken: null}}")
		s.expectSameClaim(uid, "late")
	},
		Entry("to its labels", at("facade.metadata.labels.at"), func(s *scenario, to string) { s.facade("top", "at: "+to) }),
		Entry("to a getter's source", readPlace+at("values.place.at"), func(s *scenario, to string) { s.apply(configMap("place", "at: "+to)) }),
		Entry("to the Context, made while the controller was down", sandboxOnly, at("context.spec.values.at"), func(s *scenario, to string) {
			controller.stop()
			s.apply(contextWithPlace(to))
			controller.start()
		}),
	)

	It("an object waits for a relative that leaves it out while a child is not healthy", func() {
		leaf, s := newScenario(), newScenario()
		isUp := "'broken' not in values.configmap[facade.metadata.name].metadata.labels"
		leaf.compose(stages(gate+"  gate: OnChange\n", stage("data", when("facade.spec.at == facade.metadata.name and "+isUp, volumeClaim))))
		s.compose(stages(stage("only", part(leaf.kind, "early"), part(leaf.kind, "late"))))
		top := s.readyFacade("top", "at: early")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		s.configMap("late").patch("metadata: {labels: {broken: 'yes'}}")
		Eventually(top.ready).Should(say("WaitingForAppliedResources", "late"))
		s.facade("top", "at: late")
		Eventually(s.child(facadeAPI, leaf.kind, "late").field("spec.at")).Should(Equal("late"))
		expectHeld(s, uid, s.child(facadeAPI, leaf.kind, "early"), "late")

		s.configMap("late").patch("metadata: {labels: {broken: null}}")
		s.expectSameClaim(uid, "late")
	})

	It("a prune does not wait for a relative whose stages are held back, if nothing that they read has changed", func() {
		sick, leaf, s := newScenario(), newScenario(), newScenario()
		sick.compose(stages(gate, readPlace))
		leaf.compose(stages(stage("only", holds)))
		s.compose(stages(stage("only", part(leaf.kind, "early"), "{apiVersion: "+facadeAPI+", kind: "+sick.kind+", metadata: {name: sick} }")))
		s.apply(configMap("place", "at: anywhere"))
		top := s.readyFacade("top", "at: early")

		s.configMap("sick").patch("metadata: {labels: {broken: 'yes'}}")
		Eventually(top.ready).Should(say("WaitingForAppliedResources", "sick"))
		s.facade("top", "at: nowhere")
		Eventually(s.child("v1", "PersistentVolumeClaim", "data").exists, "20s").Should(BeFalse())
	})

	readFacade := func(of *scenario, name string) string {
		return stageOfType("read", "getter", fmt.Sprintf(
			"valuesFrom: [{name: nested, resourceRef: {group: facade.compositions.google.com, version: v1, kind: %s, name: %s}, fieldRef: [{path: .metadata.uid, as: uid}]}]", of.kind, name))
	}

	It("a nested facade's prune does not wait for a getter that is waiting to read that facade", func() {
		leaf, s := newScenario(), newScenario()
		leaf.compose(stages(stage("data", volumeClaim), gate))
		s.compose(stages(stage("parts", part(leaf.kind, "early")), readFacade(leaf, "early")))
		top := s.readyFacade("top", "at: anywhere")

		s.configMap("early").patch("metadata: {labels: {broken: 'yes'}}")
		Eventually(top.ready).Should(say("WaitingForAppliedResources", "early"))
		leaf.compose(stages(stage("data"), gate))
		Eventually(s.child("v1", "PersistentVolumeClaim", "data").exists, "20s").Should(BeFalse())
	})

	DescribeTable("two members that render one object come to rest with a conflict", sandboxOnly, func(gate string) {
		first, second, s := newScenario(), newScenario(), newScenario()
		first.compose(stages(stage("only", volumeClaim)))
		second.compose(stages(stage("only")))
		s.compose(stages(stage("parts", part(first.kind, "early"), part(second.kind, "late"))+"  gate: "+gate+"\n", readFacade(second, "late")))
		top := s.readyFacade("top", "at: anywhere")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()

		second.compose(stages(stage("only", volumeClaim)))
		Eventually(top.ready).Should(say("ResourceFailed", "late"))
		quiet := settle()
		Consistently(func() []request {
			return only(s.requests(quiet)(), func(r request) bool { return r.resource == "plans" })
		}).Should(BeEmpty())
		Expect(s.child(facadeAPI, second.kind, "late").ready()).To(say("OwnershipConflict"))
		s.expectSameClaim(uid, "early")
	},
		Entry("while the conflict holds their parent's getter back", "Always"),
		Entry("while their parent's getter goes on reading one of them", "OnChange"),
	)

	It("an annotation does not make a stranger a relative", func() {
		s := newScenario()
		s.compose(stages(stage("only", volumeClaim)))
		s.readyFacade("owner", "{}")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()
		stranger := s.apply(`{apiVersion: ` + facadeAPI + `, kind: $KIND, metadata: {name: stranger, annotations: {compositions.google.com/owner: "$KIND.facade.compositions.google.com $NS/owner"}}}`)
		Eventually(stranger.ready).Should(say("OwnershipConflict"))
		Expect(stranger.ready().Message).NotTo(Or(ContainSubstring("remove"), ContainSubstring("delete")))
		s.expectSameClaim(uid, "owner")
	})
})

var _ = Describe("A hand-over from a facade that is being deleted", func() {
	It("keeps its nested facades from pruning what the taker has yet to take", func() {
		leaf, s := newScenario(), newScenario()
		leaf.compose(stages(stage("only", when("context.spec.values.at == 'early'", volumeClaim))))
		s.compose(stages(stage("only", "{% if facade.metadata.name == 'old' %}\n{apiVersion: "+facadeAPI+", kind: "+leaf.kind+", metadata: {name: early} }\n{% else %}\n"+volumeClaim+"\n{% endif %}")))
		s.apply(contextWithPlace("early"))
		old := s.readyFacade("old", "{}")
		uid := s.child("v1", "PersistentVolumeClaim", "data").uid()
		old.annotate("hand-over-to", s.kind+".facade.compositions.google.com/new")
		old.delete()
		Eventually(old.ready).Should(say("DeletionBlocked", "new to exist"))

		s.apply(contextWithPlace("nowhere"))
		Eventually(s.child(facadeAPI, leaf.kind, "early").ready, "20s").Should(HaveField("Message", ContainSubstring("/old is handing its children over")))
		s.apply(fmt.Sprintf("{apiVersion: %s, kind: $KIND, metadata: {name: new, annotations: {compositions.google.com/take-from: $KIND.facade.compositions.google.com/old}}}", facadeAPI))
		Eventually(old.get).Should(BeNil())
		s.expectSameClaim(uid, "new")
	})
})

var _ = Describe("A hand-over", func() {
	var s *scenario
	var old object
	var uid types.UID
	peer := func(name string) string { return s.kind + ".facade.compositions.google.com/" + name }
	taker := func() object {
		return s.apply(fmt.Sprintf("{apiVersion: %s, kind: $KIND, metadata: {name: new, annotations: {compositions.google.com/take-from: %s}}}", facadeAPI, peer("old")))
	}
	BeforeEach(func() {
		s = newScenario()
		s.compose(stages(stage("data", volumeClaim), stage("own", configMap("{{ facade.metadata.name }}"))) + onDelete(stage("backup", kept(configMap("backup")))))
		old = s.readyFacade("old", "{}")
		uid = s.child("v1", "PersistentVolumeClaim", "data").uid()
	})

	It("moves what both render, and the giver's deletion takes only the rest", func() {
		old.annotate("hand-over-to", peer("new"))
		taker().waitUntilReady()
		s.expectSameClaim(uid, "new")
		Eventually(old.ready).Should(say("HandingOver", "moved: PersistentVolumeClaim", "left: ConfigMap"))

		old.deleteAndWait()
		s.expectSameClaim(uid, "new")
		Expect(s.configMap("old").exists()).To(BeFalse())
		Expect(s.configMap("backup").exists()).To(BeFalse())
	})

	It("holds the giver's deletion until the taker has come", func() {
		old.annotate("hand-over-to", peer("new"))
		old.delete()
		Eventually(old.ready).Should(say("DeletionBlocked", "new to exist"))
		taker().waitUntilReady()
		Eventually(old.get).Should(BeNil())
		s.expectSameClaim(uid, "new")
	})

	It("to a facade that renders none of the children holds the giver's deletion", func() {
		other := newScenario()
		other.compose(stages(stage("only", configMap("unrelated"))))
		s.apply(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: new, annotations: {compositions.google.com/take-from: %s}}}", facadeAPI, other.kind, peer("old")))
		old.annotate("hand-over-to", other.kind+".facade.compositions.google.com/new")
		old.delete()
		Eventually(old.ready).Should(say("DeletionBlocked", "renders none of its children"))
		s.expectSameClaim(uid, "old")
		old.annotate("hand-over-to", "null")
	})

	It("that is called off lets the deletion go on, with its backup", func() {
		old.annotate("hand-over-to", peer("new"))
		old.delete()
		Eventually(old.ready).Should(say("DeletionBlocked", "new to exist"))
		old.annotate("hand-over-to", "null")
		Eventually(old.get).Should(BeNil())
		Expect(s.configMap("backup").exists()).To(BeTrue())
	})

	It("that is not valid says why, and loses nothing", func() {
		By("only the taker asks")
		other := taker()
		Eventually(other.ready).Should(say("OwnershipConflict", "lacks the annotation", "hand-over-to"))
		By("only the giver asks")
		other.annotate("take-from", "null")
		Eventually(other.ready).ShouldNot(say("OwnershipConflict", "lacks the annotation"))
		old.annotate("hand-over-to", peer("new"))
		Eventually(old.ready).Should(say("HandingOver", "take-from"))
		By("a circle")
		other.annotate("hand-over-to", peer("old"))
		Eventually(old.ready).Should(say("InvalidHandOver", "circle"))
		other.annotate("hand-over-to", "null")

		for value, words := range map[string]string{"Unknown.example.com/new": "no Composition serves", peer("old"): "itself", "new": "KIND.GROUP/NAME"} {
			old.annotate("hand-over-to", value)
			Eventually(old.ready).Should(say("InvalidHandOver", words))
		}
		old.delete()
		Eventually(old.ready).Should(say("DeletionBlocked", "hand-over-to"))
		s.expectSameClaim(uid, "old")
		old.annotate("hand-over-to", "null")
	})

	It("is previewed, made and taken back by segue move", func() {
		Eventually(s.facade("new", "{}").ready).Should(say("OwnershipConflict", "segue move"))
		Expect(s.cli("move $PLURAL/old $PLURAL/new -n $NS --dry-run").exits(0)).To(MatchRegexp(`(?s)PersistentVolumeClaim.*These stay.*No onDelete stage.*ConfigMap`))
		Expect(old.get().GetAnnotations()).NotTo(HaveKey(HaveSuffix("hand-over-to")))

		Expect(s.cli("move $PLURAL/old $PLURAL/new -n $NS --yes").exits(0)).To(ContainSubstring("has taken all that it renders"))
		s.expectSameClaim(uid, "new")
		s.cli("move $PLURAL/new $PLURAL/old -n $NS --yes").exits(0)
		s.expectSameClaim(uid, "old")
		old.waitUntilReady()
		Expect(s.cli("move $PLURAL/old $PLURAL/absent -n $NS --yes").exits(1)).To(ContainSubstring("both facades must exist"))
	})
})

var _ = Describe("A kept child", func() {
	It("goes back to a new facade of the same name, but to no other, and a copy does not", func() {
		s := newScenario()
		s.compose(stages(stage("only", kept(configMap("{{ facade.spec.name }}")))))
		s.readyFacade("web", "name: data").deleteAndWait()
		data := s.configMap("data")
		uid := data.uid()
		other := s.facade("other", "name: data")
		Eventually(other.ready).Should(say("OwnershipConflict"))
		other.deleteAndWait()

		s.apply(annotated(configMap("copy"), fmt.Sprintf("compositions.google.com/kept-by: %q", data.value(`metadata.annotations["compositions.google.com/kept-by"]`))))
		Eventually(s.facade("web", "name: copy").ready).Should(say("OwnershipConflict"))
		s.readyFacade("web", "name: data")
		Expect(data.uid()).To(Equal(uid))
		Expect(data.get().GetAnnotations()).NotTo(HaveKey(HaveSuffix("kept-by")))
	})
})
