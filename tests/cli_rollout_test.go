package tests

import (
	"fmt"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("segue rollout", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	const status = "rollout status $PLURAL --watch"
	// refusedRelease has a ConfigMap that the server does not take.
	refusedRelease := func(more string) {
		s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "not a key: x"))) + more)
	}

	It("goes through the manual's canary, halt and rollback", func() {
		// The revisions go with the Composition, so their sequences start at 1.
		if earlier := (object{segueAPI, "Composition", "", "storefront"}); earlier.exists() {
			earlier.deleteAndWait()
		}
		composition := applyIn("", readFile("../samples/rollout/composition.yaml"))
		DeferCleanup(func() { composition.deleteAndWait() })
		composition.waitUntilReady()
		for text := range strings.SplitSeq(readFile("../samples/rollout/facade.yaml")+"---\n"+readFile("../samples/rollout/regions/facades.yaml"), "---\n") {
			facade := applyIn("default", text)
			DeferCleanup(func() { facade.deleteAndWait() })
		}

		varying := regexp.MustCompile(`  \d+[ms]\w* *|become ready: .*|Pod storefront-staging-\S+`)
		steps := regexp.MustCompile("(?m)^\\$ (.*)\n((?:[^$`\n].*\n)*)").FindAllStringSubmatch(readFile("../docs/guides/roll-out.md"), -1)
		Expect(len(steps)).To(BeNumerically(">", 8))
		for _, step := range steps {
			By(step[1])
			switch words, want := strings.Fields(step[1]), step[2]; words[0] + " " + words[1] {
			case "kubectl apply":
				applyIn("default", readFile("../"+words[3]))
			case "kubectl patch":
				composition.patch(strings.Trim(words[len(words)-1], "'"))
			default:
				Expect(words[0]).To(Equal("segue"))
				pictures := strings.Split(s.cli(strings.Join(words[1:], " ")).exits(strings.Count(want, "\nsegue: ")), "\n\n")
				Expect(varying.ReplaceAllString(pictures[len(pictures)-1], "")).To(Equal(varying.ReplaceAllString(want, "")))
			}
		}
	})

	It("status follows facades that move at once, and fails for a failed one or a bad spec", sandboxOnly, func() {
		first := s.publish("1.0.0", "")
		s.readyFacade("web", "{}")
		s.readyFacade("pinned", "{}").annotate("revision", first)

		controller.stop()
		s.submit(stages(stage("only", configMap("{{ facade.metadata.name }}", "v: v2"))))
		watch := s.cli(status)
		watch.shows("Waiting: the controller has yet to act")
		controller.start()
		Expect(watch.exits(0)).To(And(ContainSubstring("1/1 updated"), ContainSubstring("1 in no wave")))
		Expect(s.versionOf("web")()).To(Equal("v2"))
		Expect(s.cli("rollout history composition/$PLURAL").exits(0)).To(MatchRegexp(`\n1 +` + first + ` +1.0.0 +Complete +1 .*\n2 +\S+ +- +Complete +1 .*\(current\)\n$`))

		By("undoing only the edit that was not valid")
		second := s.currentRevision()
		s.submit(stages(stage("only", "{% if %}")))
		Expect(s.cli(status).exits(1)).To(ContainSubstring("Invalid: ValidationFailed"))
		Expect(s.cli("rollout undo $PLURAL").exits(0)).To(ContainSubstring(second))
		s.cli(status).exits(0)

		refusedRelease("")
		Expect(s.cli(status).exits(1)).To(And(ContainSubstring("Failed: 1 failed"), ContainSubstring(s.namespace+"/web: stage")))
		s.cli("rollout undo $PLURAL --to-revision 1").exits(0)
		s.cli(status).exits(0)
		Expect(s.versionOf("web")()).To(Equal("v1.0.0"))
	})

	It("pauses and resumes, and says when that lifts a halt", func() {
		resume := s.composition().field(`metadata.annotations["compositions.google.com/resume"]`)
		s.publish("1.0.0", "rollout: {maxInProgress: 1}")
		s.readyFacade("web", "{}")
		s.cli("rollout pause $PLURAL").exits(0)
		s.publish("1.1.0", "rollout: {maxInProgress: 1}")
		watch := s.cli(status)
		watch.shows("Paused: ")
		Expect(s.versionOf("web")()).To(Equal("v1.0.0"))
		Expect(s.cli("rollout resume $PLURAL").exits(0)).To(Equal("Unpaused the rollout of " + s.plural + ".\n"))
		watch.exits(0)
		Expect(resume()).To(BeNil())

		refusedRelease("rollout: {maxInProgress: 1}")
		Expect(s.cli(status).exits(1)).To(ContainSubstring("Halted: "))
		s.child(facadeAPI, s.kind, "web").deleteAndWait()
		s.cli("rollout pause $PLURAL").exits(0)
		Expect(s.cli("rollout resume $PLURAL").exits(0)).To(And(ContainSubstring("Unpaused"), ContainSubstring("Lifted the halt")))
		s.cli(status).exits(0)
		Expect(s.cli("rollout resume $PLURAL").exits(0)).To(ContainSubstring("neither paused nor halted"))
	})

	It("status does not report a rollback that has just been resumed", sandboxOnly, func() {
		s.publish("1.0.0", "rollout: {onFailure: Rollback}")
		s.readyFacade("web", "{}")
		refusedRelease("rollout: {onFailure: Rollback}")
		Expect(s.cli(status).exits(1)).To(ContainSubstring("RolledBack: "))
		controller.stop()
		Expect(s.cli("rollout resume $PLURAL").exits(0)).To(ContainSubstring("Restarted"))
		watch := s.cli(status)
		watch.shows("Waiting: ")
		controller.start()
		Expect(watch.exits(1)).To(ContainSubstring("(sequence 3)"))
	})

	It("status fails while an undo leaves a canary behind, until that allows the downgrade", func() {
		const rollout = "rollout: {waves: [{name: canary, selector: {}, soak: 1h}]}"
		s.publish("1.4.0", rollout)
		facade := s.readyFacade("web", "{}")
		facade.annotate("version", "'~1.4'")
		settle()
		s.publish("1.4.1", rollout)
		Eventually(s.composition().condition("RolledOut")).Should(say("Soaking"))

		s.cli("rollout undo $PLURAL").exits(0)
		Expect(s.cli(status).exits(1)).To(And(ContainSubstring("Failed: "), ContainSubstring(s.namespace+"/web: "), ContainSubstring("allow-downgrade")))
		Eventually(facade.ready).Should(say("RevisionUnavailable", "below the installed 1.4.1"))
		s.composition().patch("spec: {rollout: null}")
		Expect(s.cli(status).exits(1)).To(ContainSubstring("allow-downgrade"))

		s.publish("1.4.0", rollout)
		facade.annotate("allow-downgrade", "'true'")
		Eventually(s.versionOf("web")).Should(Equal("v1.4.0"))
		Eventually(s.composition().condition("RolledOut")).Should(beTrue())
	})

	It("undo says so when the older schema is refused", func() {
		s.publish("1.0.0", "schema: {kind: $KIND, spec: {size: integer}}")
		s.publish("1.1.0", "schema: {kind: $KIND, spec: {size: integer, note: string}}")
		s.readyFacade("web", "note: keep")
		Expect(s.cli("rollout undo $PLURAL").exits(1)).To(And(ContainSubstring("BreakingChange"), ContainSubstring("spec.note")))
	})

	Context("undo, with configurations,", func() {
		configure := func(name, value string) object {
			return s.apply(fmt.Sprintf("{apiVersion: %s, kind: Jinja2Configuration, metadata: {name: %s}, spec: {template: %q}}", segueAPI, name, configMap(name, "v: "+value)))
		}
		const referring = "\nexpanders:\n- {name: a, configref: {name: a, namespace: $NS}}\n- {name: b, configref: {name: b, namespace: $NS}}\n"
		var first string
		BeforeEach(func() {
			configure("a", "old")
			configure("b", "old")
			s.compose(referring)
			s.readyFacade("web", "{}")
			first = s.currentRevision()
			configure("a", "new")
			s.cli(status).exits(0)
			Expect(s.versionOf("a")()).To(Equal("new"))
		})

		It("writes them all back, and neither a facade nor the history meets a mix", func() {
			configure("b", "new")
			s.cli(status).exits(0)
			s.compose("\nexpanders:\n- {name: b, configref: {name: b, namespace: $NS}}\ndescription: newer\nadoption: IfUnowned")
			s.child(segueAPI, "Jinja2Configuration", "a").delete()
			s.cli(status).exits(0)
			last, revisions := s.currentRevision(), s.revisions()
			_, ever := s.watchMoves()

			Expect(s.cli("rollout undo $PLURAL --to-revision " + first).exits(0)).To(ContainSubstring("Wrote Jinja2Configuration " + s.namespace + "/a back"))
			s.cli(status).exits(0)
			Expect([]any{s.currentRevision(), s.versionOf("a")(), s.versionOf("b")()}).To(Equal([]any{first, "old", "old"}))
			Expect(s.composition().value("spec")).To(And(HaveKeyWithValue("adoption", "IfUnowned"), Not(HaveKey("paused")), Not(HaveKey("description"))))
			Expect(s.revisions()).To(ConsistOf(revisions))
			for _, revision := range revisions {
				if revision != first && revision != last {
					Expect(ever(revision)).To(BeEmpty())
				}
			}

			By("leaving a pause that was there before")
			s.composition().patch("spec: {paused: true}")
			Expect(s.cli("rollout undo $PLURAL").exits(0)).To(And(ContainSubstring(last), ContainSubstring("spec.paused is set")))
			Expect(s.composition().value("spec.paused")).To(BeTrue())
		})

		It("writes none back unless the controller has seen the pause", sandboxOnly, func() {
			s.compose(referring + "description: newer")
			before := s.composition().value("spec")
			controller.stop()
			Expect(s.cli("rollout undo $PLURAL --to-revision 1").exits(1)).To(ContainSubstring("check that it runs; nothing is changed"))
			Expect(s.composition().value("spec")).To(Equal(before))
			Expect(s.child(segueAPI, "Jinja2Configuration", "a").value("spec.template")).To(ContainSubstring("new"))
		})

		It("refuses to change one that another Composition uses", func() {
			other := newScenario().compose(s.expand(referring))
			Expect(s.cli("rollout undo $PLURAL").exits(1)).To(And(ContainSubstring("the Composition "+other.name), ContainSubstring("nothing is changed")))
			Expect(s.child(segueAPI, "Jinja2Configuration", "a").value("spec.template")).To(ContainSubstring("new"))

			other.deleteAndWait()
			Expect(s.cli("rollout undo $PLURAL").exits(0)).NotTo(ContainSubstring("Paused"))
			Expect(s.currentRevision()).To(Equal(first))
		})
	})
})
