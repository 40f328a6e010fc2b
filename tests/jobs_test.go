package tests

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// versionedJob writes a Job whose Pod template changes with the facade's spec.v.
func versionedJob(outcome string) string {
	return strings.Replace(job("migrate", outcome), "name: main", `name: main, args: ["v{{ facade.spec.v }}"]`, 1)
}

var _ = Describe("A Job with a TTL", func() {
	var s *scenario
	var migration object
	compose := func(outcome, ttl string) {
		s.compose(stages(
			stage("migrate", annotated(versionedJob(outcome), applyReplace)+"\n  ttlSecondsAfterFinished: "+ttl),
			stage("after", configMap("after", "run: {{ values.job.migrate.metadata.uid }}", "at: '{{ values.job.migrate.status.completionTime }}'"))))
	}
	runs := func(since mark) int {
		return len(only(s.requests(since)(), func(r request) bool { return r.resource == "jobs" && r.code == 201 }))
	}
	BeforeEach(func() {
		s = newScenario()
		migration = s.child("batch/v1", "Job", "migrate")
	})

	It("is not run again until its manifest changes, and later stages still read it", sandboxOnly, func() {
		compose("succeed", "0")
		since := markAudit()
		s.readyFacade("web", "v: 1")
		Eventually(migration.exists).Should(BeFalse())
		before := s.configMap("after").yaml()

		controller.restart()
		s.readyFacade("web", "{v: 1, other: true}")
		Expect(runs(since)).To(Equal(1))
		Expect(s.configMap("after").yaml()).To(Equal(before))

		s.readyFacade("web", "v: 2")
		Expect(runs(since)).To(Equal(2))
	})

	It("is not run again if it finishes and expires while the controller is down", sandboxOnly, func() {
		compose("pending", "0")
		since := markAudit()
		facade := s.facade("web", "v: 1")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		controller.stop()
		s.finishPods()
		Eventually(migration.deleting).Should(BeTrue())
		controller.start()

		facade.waitUntilReady()
		Eventually(migration.exists).Should(BeFalse())
		settle()
		Expect(runs(since)).To(Equal(1))
	})

	It("that has failed stays failed", func() {
		compose("fail", "0")
		since := markAudit()
		facade := s.facade("web", "v: 1")
		Eventually(facade.ready).Should(say("ResourceFailed"))
		Eventually(migration.exists).Should(BeFalse())
		settle()
		Expect(facade.ready()).To(say("ResourceFailed"))
		onSandbox(func() { Expect(runs(since)).To(Equal(1)) })
	})

	It("that has failed is tried again if someone deletes it before its time", sandboxOnly, func() {
		compose("fail", "3600")
		facade := s.facade("web", "v: 1")
		Eventually(facade.ready).Should(say("ResourceFailed"))
		since := markAudit()
		migration.delete(background)
		Eventually(runs).WithArguments(since).Should(Equal(1))
	})

	DescribeTable("while its facade is paused", func(happen func(), sameRun bool) {
		compose("pending", "0")
		facade := s.facade("web", "v: 1")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		uid := migration.uid()
		facade.annotate("paused", "'true'")
		Eventually(facade.ready).Should(say("Paused"))
		happen()

		facade.annotate("paused", "null")
		if sameRun {
			facade.waitUntilReady()
			Expect(s.configMap("after").value("data.run")).To(BeEquivalentTo(uid))
		} else {
			Eventually(migration.exists).Should(BeTrue())
		}
	},
		Entry("can be deleted", func() { migration.deleteAndWait(background) }, false),
		Entry("can finish and expire, and is not run again", func() {
			s.finishPods()
			Eventually(migration.deleting).Should(BeTrue())
			Consistently(migration.exists).Should(BeTrue())
		}, true),
	)

	Describe("does not hold up a Namespace", sandboxOnly, func() {
		inOwnNamespace := func(ttl string) string {
			return stage("migrate", strings.Replace(job("migrate", "pending"), "metadata:\n", "metadata:\n  namespace: $NS-own\n", 1)+"\n  ttlSecondsAfterFinished: "+ttl)
		}

		It("that an earlier stage waits to create again", func() {
			space := object{"v1", "Namespace", "", s.namespace + "-own"}
			s.compose(stages(stage("space", ownNamespace), inOwnNamespace("3600")) + "namespaceMode: explicit")
			Eventually(s.facade("web", "{}").ready).Should(say("WaitingForAppliedResources", `stage "migrate"`))
			uid := space.uid()
			space.delete()
			Eventually(space.uid).ShouldNot(Equal(uid))
		})

		It("that is deleted after the Job has expired in a pause", func() {
			space, inside := s.apply(ownNamespace), &scenario{namespace: s.namespace + "-own"}
			s.compose(stages(inOwnNamespace("0")) + "namespaceMode: explicit")
			facade := s.facade("web", "{}")
			Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
			facade.annotate("paused", "'true'")
			Eventually(facade.ready).Should(say("Paused"))
			inside.finishPods()
			Eventually(inside.child("batch/v1", "Job", "migrate").deleting).Should(BeTrue())
			space.deleteAndWait()
		})
	})

	It("can be replaced and deleted while it runs", func() {
		compose("pending", "3600")
		Eventually(s.facade("web", "v: 1").ready).Should(say("WaitingForAppliedResources"))
		facade := s.facade("web", "v: 2")
		Eventually(migration.field("spec.template.spec.containers[0].args[0]")).Should(Equal("v2"))
		facade.deleteAndWait()
		Expect(migration.exists()).To(BeFalse())
	})
})

var _ = Describe("A Job whose apply is refused", func() {
	It("holds the next stage back, although the old one is complete", func() {
		s := newScenario()
		s.compose(stages(
			stage("migrate", versionedJob("succeed")),
			stage("after", configMap("after", "v: v{{ facade.spec.v }}"))))
		s.readyFacade("web", "v: 1")
		Eventually(s.facade("web", "v: 2").ready).Should(say("FailedApplyingManifests", `stage "migrate"`, "immutable"))
		Expect(s.configMap("after").value("data.v")).To(Equal("v1"))
	})
})
