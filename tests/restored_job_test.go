package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("A completed Job that a restore has skipped", sandboxOnly, func() {
	var s *scenario
	var migration object
	runs := func(since mark) int {
		return len(only(s.requests(since)(), func(r request) bool { return r.resource == "jobs" && r.code == 201 }))
	}
	restoreWithoutJob := func(facade object) {
		controller.stop()
		restored := []object{facade, s.plan("web"), s.configMap("after")}
		if migration.exists() {
			migration.deleteAndWait(background)
		}
		restore(restored, restored...)
		controller.start()
	}
	compose := func(policy string) {
		s.compose(stages(
			stage("migrate", annotated(versionedJob("succeed"), policy)),
			stage("after", configMap("after", "at: '{{ values.job.migrate.status.completionTime }}'"))))
	}
	BeforeEach(func() {
		s = newScenario()
		migration = s.child("batch/v1", "Job", "migrate")
	})

	DescribeTable("is not run again, also after a restart and a second restore", func(policy string, runsAfterEdit int) {
		compose(policy)
		facade := s.readyFacade("web", "v: 1")
		completed := s.configMap("after").value("data.at")
		since := markAudit()
		for range 2 {
			restoreWithoutJob(facade)
			facade.waitUntilReady()
			controller.restart()
			s.readyFacade("web", "{v: 1, other: true}")
			Expect(runs(since)).To(BeZero())
			Expect(s.configMap("after").value("data.at")).To(Equal(completed))
		}

		s.readyFacade("web", "v: 2")
		Expect(runs(since)).To(Equal(runsAfterEdit))
		facade.deleteAndWait()
	},
		Entry("until its manifest changes", applyReplace, 1),
		Entry("whatever its manifest, if it is applied once", "compositions.google.com/apply: once", 0),
	)

	It("differs from one that someone deletes, which runs again", func() {
		compose(applyReplace)
		s.readyFacade("web", "v: 1")
		since := markAudit()
		migration.delete(background)
		Eventually(runs).WithArguments(since).Should(Equal(1))
	})
})
