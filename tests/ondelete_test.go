package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// onDelete writes a Composition's onDelete stages.
func onDelete(each ...string) string { return "\nonDelete:" + stages(each...)[len("\nexpanders:"):] }

// kept adds the annotation that keeps a child to what configMap, widget or job has written.
func kept(manifest string) string {
	return annotated(manifest, "compositions.google.com/on-delete: keep")
}

var _ = Describe("The onDelete stages", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	database := stages(stage("database", configMap("data", "rows: many")))
	// A snapshot is kept, so it shows afterwards whether its stage has run.
	snapshot := stage("snapshot", kept(configMap("snapshot", "of: {{ stages.database[0].metadata.uid }}")))

	It("run in order before any child goes, and leave only what is kept", func() {
		s.compose(database + onDelete(stage("backup", job("backup", "pending")), snapshot))
		facade := s.readyFacade("web", "{}")
		data, backup := s.configMap("data").uid(), s.child("batch/v1", "Job", "backup")
		Expect(backup.exists()).To(BeFalse())

		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", `stage "backup"`, "Job"))
		Expect(s.configMap("data").uid()).To(Equal(data))
		Expect(s.configMap("snapshot").exists()).To(BeFalse())
		Expect(s.cli("status $PLURAL/web -n $NS").Wait("20s").Out.Contents()).To(MatchRegexp(`(?s)database  Waiting  not deleted yet.*backup.*Job backup.*snapshot`))

		s.finishPods()
		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("snapshot").value("data.of")).To(BeEquivalentTo(data))
		Expect(s.configMap("data").exists()).To(BeFalse())
		Expect(backup.exists()).To(BeFalse())
	})

	It("do not run again after a restart in the middle of the teardown", sandboxOnly, func() {
		s.compose(database + onDelete(stage("backup", job("backup", "succeed"))))
		facade := s.readyFacade("web", "{}")
		s.configMap("data").hold()
		facade.delete()
		Eventually(s.configMap("data").deleting).Should(BeTrue())

		since := markAudit()
		controller.restart()
		settle()
		s.configMap("data").letGo()
		Eventually(facade.get).Should(BeNil())
		Expect(only(s.writes(since), func(r request) bool { return r.resource == "jobs" })).To(BeEmpty())
	})

	DescribeTable("come from the revision that is still on record when the Plan is lost", sandboxOnly, func(statusPatch, want string) {
		s.compose(database + onDelete(stage("snapshot", kept(configMap("snapshot", "by: first")))))
		facade := s.readyFacade("web", "{}")
		controller.stop()
		s.plan("web").letGo()
		s.plan("web").deleteAndWait()
		facade.patchStatus(statusPatch)
		facade.delete()
		s.submit(database + onDelete(stage("snapshot", kept(configMap("snapshot", "by: second")))))
		controller.start()

		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("snapshot").value("data.by")).To(Equal(want))
		Expect(s.configMap("data").exists()).To(BeFalse())
	},
		Entry("the one in the facade's status", "status: {}", "first"),
		Entry("the current one, if the status names none", "status: {composition: null}", "second"),
	)

	It("hold the deletion when they fail, and go on with a newer revision", func() {
		s.compose(database + onDelete(stage("backup", job("backup", "fail"))))
		facade := s.readyFacade("web", "{}")
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "Job", "skip-on-delete"))
		Expect(s.configMap("data").exists()).To(BeTrue())

		s.compose(database + onDelete(stage("backup", job("backup", "succeed")), snapshot))
		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("snapshot").exists()).To(BeTrue())
	})

	It("hold the deletion when they cannot render, until they are skipped", func() {
		s.compose(database + onDelete(withFields(stage("backup", configMap("backup", "to: {{ facade.spec.bucket.name }}")), "strict: true")))
		facade := s.readyFacade("web", "{}")
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", `stage "backup"`, "bucket", "skip-on-delete"))
		Expect(s.configMap("data").exists()).To(BeTrue())

		facade.annotate("skip-on-delete", `"true"`)
		Eventually(facade.get).Should(BeNil())
		Expect(s.configMap("data").exists()).To(BeFalse())
	})

	It("say how to run a failed Job again, also a kept one", func() {
		s.compose(database + onDelete(stage("backup", kept(job("backup", "fail")))))
		facade := s.readyFacade("web", "{}")
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", "to run the Job again, delete it"))

		backup := s.child("batch/v1", "Job", "backup")
		failed := backup.uid()
		backup.delete(background)
		Eventually(backup.uid).ShouldNot(BeElementOf(failed, types.UID("")))
		Expect(s.configMap("data").exists()).To(BeTrue())
		facade.annotate("skip-on-delete", `"true"`)
		Eventually(facade.get).Should(BeNil())
	})

	It("name the object that they read, if its stage has never run", func() {
		s.compose(stages(stage("setup", job("setup", "pending")), stage("database", configMap("data"))) + onDelete(snapshot))
		facade := s.facade("web", "{}")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources"))
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", s.expand(`ConfigMap $NS/data of stage "database" does not exist`)))
		facade.annotate("skip-on-delete", `"true"`)
		Eventually(facade.get).Should(BeNil())
	})

	It("run for a facade that is paused", func() {
		s.compose(database + onDelete(snapshot))
		facade := s.readyFacade("web", "{}")
		facade.annotate("paused", `"true"`)
		Eventually(facade.ready).Should(say("Paused"))
		facade.deleteAndWait()
		Expect(s.configMap("snapshot").exists()).To(BeTrue())
	})

	It("do not run for an orphaning delete, or for a facade that has applied nothing", func() {
		s.compose(stages(stage("database", configMap("data", "rows: is-{{ 1 // facade.spec.n }}"))) + onDelete(stage("snapshot", kept(configMap("snapshot")))))
		broken := s.facade("broken", "'n': 0")
		Eventually(broken.ready).Should(say("EvaluateStatusFailed"))
		broken.deleteAndWait()
		s.readyFacade("web", "'n': 1").deleteAndWait(client.PropagationPolicy(metav1.DeletePropagationOrphan))
		Expect(s.configMap("data").exists()).To(BeTrue())
		Expect(s.configMap("snapshot").exists()).To(BeFalse())
	})

	It("are skipped with a warning when the namespace is deleted", func() {
		composition := s.compose(database + onDelete(stage("backup", job("backup", "pending"))))
		s.readyFacade("web", "{}")
		object{"v1", "Namespace", "", s.namespace}.deleteAndWait()
		Eventually(composition.events()).Should(ContainElement(ContainSubstring("OnDeleteSkipped")))
	})

	It("are refused beside ownerReferences", func() {
		Eventually(s.submit(database + onDelete(snapshot) + "ownerReferences: true").ready).Should(say("ValidationFailed", "ownerReferences"))
	})

	It("are rendered offline, and segue rbac covers them", func() {
		spec := database + onDelete(stage("backup", job("backup", "succeed")))
		objects := renderOffline(s.expand(diffComposition(spec)+diffFacade("web", "{}")), "-f", "-", "--deleting")
		Expect(objects).To(HaveLen(1))
		Expect(objects[0].GetKind()).To(Equal("Job"))
		Expect(s.rolesFor(spec)).To(ContainSubstring("jobs"))
	})
})
