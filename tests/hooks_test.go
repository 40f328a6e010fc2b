package tests

import (
	"net/http"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/internal/testutil/charttest"
)

// hookedChart serves testdata/hooked, and writes a stage that runs its hooks.
func hookedChart() string {
	GinkgoHelper()
	files := map[string]string{}
	for _, name := range strings.Fields("Chart.yaml values.yaml templates/_hook.tpl templates/hooks.yaml templates/settings.yaml") {
		files[name] = readFile(filepath.Join("testdata/hooked", name))
	}
	server := charttest.NewPlainServer()
	DeferCleanup(server.Close)
	server.Put("/hooked.tgz", charttest.Pack(files))
	server.Put("/index.yaml", []byte("entries: {hooked: [{version: 1.0.0, urls: [hooked.tgz]}]}"))
	return helmStage("source: {repo: " + server.URL + ", chart: hooked, version: '^1'}\nhooks: Run\nvalues: {tag: 'v${facade.spec.tag}'}")
}

// lives lists the creations and deletions of children since a mark, as "+name" and "-name".
func (s *scenario) lives(since mark) string {
	var steps []string
	for _, r := range s.writes(since) {
		switch {
		case r.resource == "plans":
		case r.code == http.StatusCreated:
			steps = append(steps, "+"+r.name)
		case r.verb == "delete":
			steps = append(steps, "-"+r.name)
		}
	}
	return strings.Join(steps, " ")
}

// hookJob writes a Job that is a hook. Its outcome is that of job.
func hookJob(name, outcome, events, more string) string {
	return annotated(job(name, outcome), "helm.sh/hook: '"+events+"', "+more)
}

var _ = Describe("A chart's hooks", func() {
	var s *scenario
	BeforeEach(func() { s = newScenario() })
	settings := configMap("settings", "tag: v{{ .Values.tag }}")
	chart := func(hooks string, documents ...string) string {
		return helmStage(inlineChart(map[string]string{"templates": strings.Join(append(documents, settings), "\n---\n")}) + "values: {tag: '${facade.spec.tag}'}\n" + hooks)
	}

	// The orders are those of helm install, upgrade --wait and uninstall on the same chart. Only the last
	// three deletions are Segue's own.
	It("run as in Helm, once for each change", sandboxOnly, func() {
		s.compose(hookedChart())
		since := markAudit()
		facade := s.readyFacade("web", "tag: 1")
		Expect(s.lives(since)).To(Equal("+seed +runner +migrate +setup -runner +settings +check -check"))
		Expect(s.configMap("settings").value("data.release")).To(Equal("1 true false"))

		By("a restart, and an edit that changes no value")
		since = markAudit()
		controller.restart()
		s.readyFacade("web", "{tag: 1, unread: true}")
		Expect(s.lives(since)).To(BeEmpty())
		Expect(s.diff(diffFacade("web", "{tag: 2}")).stdout).To(MatchRegexp(`(?s)run Job \S+/migrate as a pre-upgrade hook.*run Job \S+/announce as a post-upgrade hook`))

		s.readyFacade("web", "tag: 2")
		Expect(s.lives(since)).To(Equal("+runner -migrate +migrate -runner +check +announce -announce -check"))
		Expect(s.configMap("settings").value("data.release")).To(Equal("2 false true"))
		Expect(s.requests(settle())()).To(BeEmpty())

		since = markAudit()
		facade.deleteAndWait()
		Expect(s.lives(since)).To(MatchRegexp(`^\+backup -backup -settings \+runner \+sweep -sweep -runner (-setup -migrate|-migrate -setup) -seed$`))
	})

	It("hold the chart's objects back while one runs, also across a crash", sandboxOnly, func() {
		s.compose(chart("hooks: Run", hookJob("migrate", "pending", "pre-upgrade", "")))
		s.readyFacade("web", "tag: 1")
		migration := s.child("batch/v1", "Job", "migrate")
		Expect(migration.exists()).To(BeFalse())

		facade := s.facade("web", "tag: 2")
		Eventually(facade.ready).Should(say("WaitingForAppliedResources", "the pre-upgrade hook Job"))
		run := migration.uid()
		controller.kill()
		controller.start()
		By("a further change, which lets the hook end first")
		Eventually(s.facade("web", "tag: 3").ready).Should(say("WaitingForAppliedResources", "a hook of the change before"))
		Expect(migration.uid()).To(Equal(run))
		s.finishPods()
		Eventually(migration.uid).ShouldNot(Or(Equal(run), BeEmpty()))
		Expect(s.configMap("settings").value("data.tag")).To(Equal("v1"))
		s.finishPods()
		facade.waitUntilReady()
		Expect(s.configMap("settings").value("data.tag")).To(Equal("v3"))
	})

	It("keep what they have made when the chart moves to a later stage", func() {
		seed := annotated(configMap("seed", "key: generated"), "helm.sh/hook: pre-install")
		early := strings.TrimPrefix(chart("hooks: Run", seed), "\nexpanders:")
		s.compose("\nexpanders:" + early)
		facade := s.readyFacade("web", "tag: 1")
		made := s.configMap("seed").uid()
		Expect(made).NotTo(BeEmpty())

		moved := s.compose(stages(stage("chart", configMap("other"))) + strings.Replace(early, "name: chart", "name: later", 1))
		Eventually(facade.field("status.composition.installedRevision")).Should(Equal(moved.value("status.currentRevision")))
		Expect(s.configMap("seed").uid()).To(Equal(made))
	})

	It("that never end time out", func() {
		s.compose(strings.Replace(chart("hooks: Run", hookJob("migrate", "pending", "pre-install", "")), "  type: helm", "  type: helm\n  timeout: 1s", 1))
		Eventually(s.facade("web", "tag: 1").ready).Should(say("StageTimedOut", "the pre-install hook Job"))
		Expect(s.configMap("settings").exists()).To(BeFalse())
	})

	It("that fail leave the chart as it is, and run again only when asked", sandboxOnly, func() {
		s.compose(chart("hooks: Run", hookJob("migrate", "fail", "pre-upgrade", "helm.sh/hook-delete-policy: hook-failed")))
		s.readyFacade("web", "tag: 1")
		since := markAudit()
		facade := s.facade("web", "tag: 2")
		Eventually(facade.ready).Should(say("ResourceFailed", "the pre-upgrade hook Job", "BackoffLimitExceeded", "resume"))
		Eventually(s.child("batch/v1", "Job", "migrate").exists).Should(BeFalse())
		s.configMap("settings").delete()
		Eventually(s.configMap("settings").field("data.tag")).Should(Equal("v1"))
		Expect(s.lives(since)).To(Equal("+migrate -migrate +settings"))

		since = markAudit()
		facade.annotate("resume", "again")
		Eventually(func() string { return s.lives(since) }).Should(Equal("+migrate -migrate"))
	})

	It("with a random name run once", sandboxOnly, func() {
		s.compose(chart("hooks: Run", hookJob("migrate-{{ randAlpha 6 | lower }}", "succeed", "pre-install", "helm.sh/hook-delete-policy: hook-succeeded")))
		since := markAudit()
		s.readyFacade("web", "tag: 1")
		Expect(s.lives(since)).To(MatchRegexp(`^\+migrate-\w+ -migrate-\w+ \+settings$`))
	})

	It("do not run for a switch from Flatten, which warns of them", func() {
		migration := hookJob("migrate", "succeed", "pre-install,pre-upgrade", "") + "\n      hostname: v{{ .Values.tag }}"
		Expect(s.compose(chart("", migration)).ready().Message).To(ContainSubstring("pre-install,pre-upgrade hook in app/templates/a.yaml"))
		facade := s.readyFacade("web", "tag: 1")
		job := s.child("batch/v1", "Job", "migrate")
		run := job.uid()
		Eventually(s.facade("web", "tag: 2").ready).Should(say("FailedApplyingManifests", "(spec.template: field is immutable)", "hooks: Run"))
		Expect(len(facade.ready().Message)).To(BeNumerically("<", 300))
		s.readyFacade("web", "tag: 1")

		s.compose(chart("hooks: Run", migration))
		Eventually(s.plan("web").field("inventory.stages[0].release.phase")).Should(Equal("Complete"))
		Expect(job.uid()).To(Equal(run))
		s.readyFacade("web", "tag: 2")
		Expect(job.uid()).NotTo(Equal(run))
	})

	It("leave an object that is kept, and wait for an Approval to delete another", func() {
		policy := "helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded"
		s.compose(chart("hooks: Run", annotated(configMap("spent"), policy), annotated(configMap("record"), policy+", helm.sh/resource-policy: keep")) + "\napproval: Destructive")
		facade := s.facade("web", "tag: 1")
		Eventually(facade.ready).Should(say("WaitingForApproval", "delete ConfigMap", "spent"))
		s.approval("spent", s.plan("web").value("status.pendingApproval.digest"))
		facade.waitUntilReady()
		Expect(s.configMap("spent").exists()).To(BeFalse())
		facade.deleteAndWait()
		Expect(s.configMap("record").exists()).To(BeTrue())
	})

	It("for a deletion come after the onDelete stages, and hold it when they fail", func() {
		s.compose(chart("hooks: Run", hookJob("backup", "fail", "pre-delete", "")) + onDelete(stage("snapshot", job("snapshot", "pending"))))
		facade := s.readyFacade("web", "tag: 1")
		facade.delete()
		Eventually(facade.ready).Should(say("DeletionBlocked", `stage "snapshot"`))
		Expect(s.child("batch/v1", "Job", "backup").exists()).To(BeFalse())
		s.finishPods()
		Eventually(facade.ready).Should(say("DeletionBlocked", "the pre-delete hook Job", "skip-on-delete"))
		Expect(s.configMap("settings").exists()).To(BeTrue())
		facade.annotate("skip-on-delete", `"true"`)
		Eventually(facade.get).Should(BeNil())
	})
})
