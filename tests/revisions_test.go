package tests

import (
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

// revisions lists the names of the scenario's revisions.
func (s *scenario) revisions() []string {
	GinkgoHelper()
	var list v1alpha1.CompositionRevisionList
	Expect(kube.List(ctx, &list, client.MatchingFields{"spec.composition": s.plural})).To(Succeed())
	var names []string
	for _, revision := range list.Items {
		names = append(names, revision.Name)
	}
	return names
}

func (s *scenario) composition() object { return object{segueAPI, "Composition", "", s.plural} }

func (s *scenario) currentRevision() string {
	name, _ := s.composition().value("status.currentRevision").(string)
	return name
}

// publish composes a ConfigMap for each facade that holds the version, and returns
// the revision.
func (s *scenario) publish(version, more string) string {
	GinkgoHelper()
	s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "v: v"+version))) + "version: " + version + "\n" + more)
	return s.currentRevision()
}

func (s *scenario) versionOf(facade string) func() any { return s.configMap(facade).field("data.v") }

func (o object) annotate(name, value string) {
	GinkgoHelper()
	o.patch(fmt.Sprintf("metadata: {annotations: {compositions.google.com/%s: %s}}", name, value))
}

var _ = Describe("A revision", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })

	It("is made for new content, reused for old, and immutable", func() {
		first := s.publish("1.0.0", "")
		facade := s.readyFacade("web", "{}")
		Expect(facade.value("status.composition")).To(Equal(map[string]any{"desiredRevision": first, "installedRevision": first}))
		Expect(s.publish("1.0.0", "adoption: IfUnowned\nrevisionHistoryLimit: 5")).To(Equal(first))

		second := s.publish("2.0.0", "")
		Eventually(facade.field("status.composition.installedRevision")).Should(Equal(second))
		Expect(s.publish("1.0.0", "")).To(Equal(first))
		Eventually(s.versionOf("web")).Should(Equal("v1.0.0"))
		Expect(s.revisions()).To(ConsistOf(first, second))
		Expect(s.composition().value("status.observedGeneration")).To(Equal(s.composition().value("metadata.generation")))

		err := kube.Patch(ctx, object{segueAPI, "CompositionRevision", "", first}.empty(), mergePatch("spec: {description: edited}"))
		Expect(err).To(MatchError(ContainSubstring("immutable")))

		facade.deleteAndWait()
		s.composition().deleteAndWait()
		Expect(s.revisions()).To(BeEmpty())
	})

	It("holds its configurations, so an edit of one makes another", func() {
		configure := func(value string) object {
			return s.apply("apiVersion: " + segueAPI + "\nkind: Jinja2Configuration\nmetadata: {name: page}\nspec:\n  template: |\n" +
				indent(configMap("{{ facade.metadata.name }}", "v: "+value), 4))
		}
		configuration := configure("one")
		s.compose(stages("- {name: only, configref: {name: page, namespace: $NS}}\n"))
		first := s.currentRevision()
		s.readyFacade("pinned", "{}").annotate("revision", first)
		s.readyFacade("free", "{}")
		settle()

		configure("two")
		Eventually(s.versionOf("free")).Should(Equal("two"))
		configuration.delete()
		onSandbox(controller.restart)
		s.configMap("pinned").delete()
		Eventually(s.versionOf("pinned")).Should(Equal("one"))
	})

	It("keeps drift repair and deletion going through an invalid edit and a restart", sandboxOnly, func() {
		good := s.publish("1.0.0", "")
		facade := s.readyFacade("web", "{}")
		Eventually(s.submit(stages(stage("only", "{{ broken"))).ready).Should(say("ValidationFailed"))
		controller.restart()

		s.configMap("web").patch("data: {v: edited}")
		Eventually(s.versionOf("web")).Should(Equal("v1.0.0"))
		s.readyFacade("late", "{}")
		Expect(s.revisions()).To(ConsistOf(good))
		facade.deleteAndWait()
		Expect(s.configMap("web").exists()).To(BeFalse())
	})

	It("is not installed, and the old one's leftovers stay, until its stages are healthy", func() {
		s.compose(stages(stage("old", configMap("old"), configMap("moved"))))
		first, facade := s.currentRevision(), s.readyFacade("web", "{}")
		uid := s.configMap("moved").uid()
		s.compose(stages(stage("new", configMap("moved"), job("gate", "pending"))))
		Eventually(facade.field("status.composition")).Should(Equal(map[string]any{"stage": "new", "desiredRevision": s.currentRevision(), "installedRevision": first}))
		Expect(s.configMap("old").exists()).To(BeTrue())

		s.finishPods()
		Eventually(facade.field("status.composition.installedRevision")).Should(Equal(s.currentRevision()))
		Expect(s.configMap("old").exists()).To(BeFalse())
		Expect(s.configMap("moved").uid()).To(Equal(uid))
	})

	It("whose field has left the schema prunes nothing", func() {
		s.compose(stages(stage("only", configMap("steady", "a: b"), when("facade.spec.old", configMap("database")))) + "schema: {kind: $KIND, spec: {old: boolean}}")
		facade := s.readyFacade("web", "old: true")
		facade.annotate("revision", s.currentRevision())
		s.composition().annotate("allow-breaking-changes", "spec.old")
		settle()
		s.compose(stages(stage("only", configMap("steady", "a: b"), configMap("database"))) + "schema: {kind: $KIND, spec: {new: boolean}}")
		Eventually(facade.ready).Should(say("CompositionUnavailable", "spec.old", "delete ConfigMap"))
		uid := s.configMap("database").uid()
		Expect(uid).NotTo(BeEmpty())

		facade.annotate("revision", "null")
		facade.waitUntilReady()
		Expect(s.configMap("database").uid()).To(Equal(uid))
	})

	It("refuses other content under its version, and nothing running changes", sandboxOnly, func() {
		first := s.publish("1.0.0", "")
		s.readyFacade("web", "{}")
		since := settle()
		Eventually(s.submit(stages(stage("only")) + "version: 1.0.0").ready).Should(say("VersionReused", first, "raise the version"))
		settle()
		Expect(s.requests(since)()).To(BeEmpty())
		Expect(s.revisions()).To(ConsistOf(first))
	})

	It("is not made twice, nor its version reused, by a stale cache", sandboxOnly, func() {
		var on atomic.Bool
		first := s.publish("1.0.0", "")
		throughProxy(lagging(&on, 3*time.Second, "compositionrevisions"))
		on.Store(true)
		second := s.publish("2.0.0", "")
		Expect(s.publish("1.0.0", "")).To(Equal(first))
		Expect(s.publish("2.0.0", "")).To(Equal(second))
		Eventually(s.submit(stages(stage("only")) + "version: 2.0.0").ready).Should(say("VersionReused"))
		Expect(s.revisions()).To(ConsistOf(first, second))
	})

	It("goes beyond the history limit, unless a facade runs or selects it", func() {
		const limit = "revisionHistoryLimit: 1"
		pinned := s.publish("1.0.0", limit)
		facade := s.readyFacade("web", "{}")
		facade.annotate("revision", pinned)
		settle()
		s.publish("2.0.0", limit)
		previous, current := s.publish("3.0.0", limit), s.publish("4.0.0", limit)
		Eventually(s.revisions).Should(ConsistOf(pinned, previous, current))

		By("also if someone deletes it")
		object{segueAPI, "CompositionRevision", "", pinned}.delete()
		onSandbox(controller.restart)
		s.configMap("web").delete()
		Eventually(s.versionOf("web")).Should(Equal("v1.0.0"))

		facade.annotate("revision", "null")
		Eventually(s.revisions).Should(ConsistOf(previous, current))
	})
})

var _ = Describe("A facade that selects", func() {
	var s *scenario
	var facade object
	BeforeEach(func() {
		s = newScenario()
		s.publish("1.4.0", "")
		facade = s.readyFacade("web", "{}")
	})

	It("a version follows the highest match, and no other version wakes it", sandboxOnly, func() {
		facade.annotate("version", "'~1.4'")
		since := settle()
		s.publish("2.0.0", "")
		s.publish("1.4.2-rc.1", "")
		settle()
		Expect(s.requests(since)()).To(BeEmpty())

		s.publish("1.4.1", "")
		Eventually(s.versionOf("web")).Should(Equal("v1.4.1"))
		facade.annotate("version", "'>=1.4.2-0 <2.0.0-0'")
		Eventually(s.versionOf("web")).Should(Equal("v1.4.2-rc.1"))
	})

	It("a lower version stays until it allows the downgrade", func() {
		second := s.publish("2.0.0", "")
		Eventually(facade.field("status.composition.installedRevision")).Should(Equal(second))
		facade.annotate("version", "'^1'")
		Eventually(facade.ready).Should(say("RevisionUnavailable", "below the installed 2.0.0", "allow-downgrade"))
		Expect(s.versionOf("web")()).To(Equal("v2.0.0"))

		facade.annotate("allow-downgrade", "'true'")
		Eventually(s.versionOf("web")).Should(Equal("v1.4.0"))
		facade.waitUntilReady()
	})

	DescribeTable("what there is not keeps running where it is", func(name, value string, parts ...string) {
		facade.annotate(name, value)
		Eventually(facade.ready).Should(say("RevisionUnavailable", parts...))
		s.publish("1.5.0", "")
		s.configMap("web").delete()
		Eventually(s.versionOf("web")).Should(Equal("v1.4.0"))

		facade.annotate(name, "null")
		Eventually(s.versionOf("web")).Should(Equal("v1.5.0"))
		facade.waitUntilReady()
	},
		Entry("no match", "version", "'^3'", `no version meets "^3"`, "1.4.0"),
		Entry("a malformed constraint", "version", "newest", `"newest" is not a constraint`),
		Entry("an unknown revision", "revision", "nope", `no revision "nope"`, "apps-"),
	)
})
