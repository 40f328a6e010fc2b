package tests

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/tests/internal/released"
)

var _ = Describe("An upgrade", sandboxOnly, func() {
	for _, release := range released.All {
		Context("from the release "+release.Name, Ordered, func() { describeUpgrade(release) })
	}
})

// describeUpgrade declares specs that follow one cluster of their own. The release
// fills it, and the working tree's binary takes over.
func describeUpgrade(release released.Release) {
	var (
		sampleFacades []object
		storefront    = object{segueAPI, "Composition", "", "storefront"}

		expired, halted, pending, blocked *scenario

		// What the release has left, and where the audit log stood then.
		jobs, revisions []string
		approvalDigest  any
		upgraded        mark
	)

	BeforeAll(func() {
		source := releaseSource(release)
		currentBinary := binary
		useOwnCluster()

		By("installing and starting the release")
		binary = buildRelease(source)
		launchCLI(cliCommand(binary, "install", "--image", "segue:released")).exits(0)
		kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
		Expect(err).NotTo(HaveOccurred())
		controller = newController(kubeconfig)
		// The release may not have the flag, and a script written for it does not pass it.
		controller.args = slices.DeleteFunc(controller.args, func(arg string) bool { return strings.HasPrefix(arg, "--webhook-") })
		DeferCleanup(func() { controller.stop() })
		controller.start()

		By("creating its samples, and a bad revision of one")
		sampleFacades = createSamples(source)
		applyIn("", readFile(filepath.Join(source, "samples/rollout/releases/1.2.0.yaml")))

		By("running a Job that only its Plan remembers")
		expired = newScenario()
		shortLived := strings.Replace(job("migrate", ""), "spec:\n", "spec:\n  ttlSecondsAfterFinished: 0\n", 1)
		expired.compose(stages(stage("migrate", shortLived), stage("serve", configMap("web", "v: v{{ facade.spec.v }}"))))
		expired.readyFacade("web", "v: 1")
		Eventually(expired.child("batch/v1", "Job", "migrate").get).Should(BeNil())

		By("halting a rollout on a facade that is then deleted, so that only the revision remembers why")
		halted = newScenario()
		halted.publish("1.0.0", "rollout: {maxInProgress: 1}")
		failing := halted.readyFacade("first", "key: not a key")
		halted.readyFacade("second", "key: v")
		halted.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "{{ facade.spec.key }}: v2"))) + "rollout: {maxInProgress: 1}")
		Eventually(halted.composition().condition("RolledOut")).Should(say("Halted"))
		failing.deleteAndWait()

		By("leaving a prune waiting for approval")
		pending = newScenario()
		pending.compose(stages(stage("only", configMap("steady", "v: v1"), when("facade.spec.db", configMap("database")))) + "approval: Destructive")
		pending.readyFacade("web", "db: true")
		Eventually(pending.facade("web", "db: false").ready).Should(say("WaitingForApproval"))
		approvalDigest = pending.plan("web").value("status.pendingApproval.digest")

		By("blocking a deletion with a child's finalizer")
		blocked = newScenario()
		blocked.compose(threeStages)
		deleted := blocked.readyFacade("web", "{}")
		blocked.configMap("b").hold()
		deleted.delete()
		Eventually(deleted.ready).Should(say("DeletionBlocked", "example.com/hold"))

		By("stopping the release")
		Eventually(storefront.condition("RolledOut")).Should(say("Halted"))
		settle()
		controller.stop()
		jobs = describeJobs()
		revisions = describeRevisions()
		children := countChildrenOfReadyFacades()
		upgraded = markAudit()

		By("installing and starting the working tree's binary")
		binary = currentBinary
		launchCLI(cliCommand(binary, "install", "--image", "segue:current")).exits(0)
		metrics := freeAddress()
		controller = newController(kubeconfig, "--metrics-bind-address", metrics)
		controller.start()

		By("waiting until it has looked at the children, since an idle controller writes nothing either")
		Expect(children).NotTo(BeEmpty())
		for composition, count := range children {
			Eventually(countApplies).WithArguments(metrics, composition).Should(BeNumerically(">=", count), "applies of %s, made or skipped", composition)
		}
		settle()
	})

	It("makes no revision", func() {
		Expect(revisions).NotTo(BeEmpty())
		Expect(describeRevisions()).To(ConsistOf(revisions))
	})

	It("runs no Job again", func() {
		Expect(jobs).NotTo(BeEmpty())
		Expect(describeJobs()).To(ConsistOf(jobs))
		Expect(only(upgraded.requests(), writesTo("jobs"))).To(BeEmpty())
	})

	It("writes no child", func() {
		Expect(upgraded.requests()).NotTo(BeEmpty())
		Expect(only(upgraded.requests(), changesMoreThanRecords)).To(BeEmpty())
	})

	It("applies an edit, and only what it changes", func() {
		shop := object{facadeAPI, "WebApp", "default", "shop"}
		since := markAudit()
		shop.patch("spec: {replicas: 3}")
		shop.waitUntilReady()
		Expect(object{"apps/v1", "Deployment", "default", "shop"}.value("spec.replicas")).To(BeEquivalentTo(3))
		expired.readyFacade("web", "v: 2")
		Expect(expired.versionOf("web")()).To(Equal("v2"))

		settle()
		Expect(only(since.requests(), changesMoreThanRecords)).To(HaveEach(WithTransform(request.String,
			Or(HavePrefix("patch deployments default/shop:"), HavePrefix("patch configmaps "+expired.namespace+"/web:")))))
	})

	It("takes an approval of the digest that the release showed", func() {
		facade := pending.child(facadeAPI, pending.kind, "web")
		Expect(facade.ready()).To(say("WaitingForApproval"))
		pending.cli(fmt.Sprint("approve $KIND/web -n $NS --digest ", approvalDigest)).exits(0)
		facade.waitUntilReady()
		Expect(pending.configMap("database").exists()).To(BeFalse())
	})

	It("ends a blocked deletion when the finalizer goes", func() {
		facade := blocked.child(facadeAPI, blocked.kind, "web")
		Expect(facade.ready()).To(say("DeletionBlocked", "example.com/hold"))
		blocked.configMap("b").letGo()
		Eventually(facade.get).Should(BeNil())
		Expect(blocked.configMap("a").exists()).To(BeFalse())
	})

	It("resumes a halted rollout, and rolls out the next revision", func() {
		Expect(halted.composition().condition("RolledOut")()).To(say("Halted"))
		Expect(halted.versionOf("second")()).To(Equal("v1.0.0"))
		halted.cli("rollout resume $PLURAL").exits(0)
		Eventually(halted.versionOf("second")).Should(Equal("v2"))
		Eventually(halted.composition().condition("RolledOut")).Should(beTrue())

		halted.publish("3.0.0", "rollout: {maxInProgress: 1}")
		Eventually(halted.versionOf("second")).Should(Equal("v3.0.0"))
	})

	It("undoes a halted rollout to the revision that the release made", func() {
		canary := object{facadeAPI, "Storefront", "default", "staging"}
		installed := canary.value("status.composition.installedRevision")
		Expect(storefront.condition("RolledOut")()).To(say("Halted", "default/staging"))
		launchCLI(cliCommand(binary, "rollout", "undo", storefront.name)).exits(0)
		Eventually(storefront.condition("RolledOut")).Should(beTrue())
		Expect(storefront.value("status.currentRevision")).To(Equal(installed))
		canary.waitUntilReady()
	})

	It("deletes every facade, child and Composition", func() {
		var children []object
		for _, plan := range listPlans() {
			children = append(children, childrenIn(plan)...)
		}
		Expect(children).NotTo(BeEmpty())
		facades := append(slices.Clone(sampleFacades),
			expired.child(facadeAPI, expired.kind, "web"), halted.child(facadeAPI, halted.kind, "second"), pending.child(facadeAPI, pending.kind, "web"))
		for _, facade := range facades {
			facade.delete()
		}
		for _, facade := range facades {
			Eventually(facade.get).Should(BeNil())
		}
		for _, child := range children {
			Expect(child.get()).To(BeNil())
		}
		Eventually(listPlans).Should(BeEmpty())

		Expect(kube.DeleteAllOf(ctx, &v1alpha1.Composition{})).To(Succeed())
		Eventually(func() ([]v1alpha1.Composition, error) {
			var list v1alpha1.CompositionList
			err := kube.List(ctx, &list)
			return list.Items, err
		}).Should(BeEmpty())
		Eventually(describeRevisions).Should(BeEmpty())
	})
}

// useOwnCluster points the suite's helpers at a new, empty sandbox. The caller may
// also replace the binary and the controller. Its cleanup restores them all.
func useOwnCluster() {
	GinkgoHelper()
	sharedCluster := cluster
	sharedClient := kube
	sharedController := controller
	sharedBinary := binary
	DeferCleanup(func() {
		cluster = sharedCluster
		kube = sharedClient
		controller = sharedController
		binary = sharedBinary
	})
	cluster = startSandbox()
	kube = newClient()
}

// createSamples applies every sample of a source tree, and returns the facades once
// they are Ready.
func createSamples(source string) []object {
	GinkgoHelper()
	applyIn("", servePeers())
	compositions, err := filepath.Glob(filepath.Join(source, "samples/*/composition.yaml"))
	Expect(err).NotTo(HaveOccurred())
	Expect(compositions).NotTo(BeEmpty())
	files := []string{filepath.Join(source, "samples/rollout/regions/facades.yaml")}
	for _, path := range compositions {
		text := readFile(path)
		// Only a release whose samples name files has the command that bundles them.
		if strings.Contains(text, "templateFile:") {
			text = bundled(path)
		}
		applyIn("default", text).waitUntilReady()
		files = append(files, filepath.Join(filepath.Dir(path), "facade.yaml"))
	}
	var facades []object
	for _, path := range files {
		for document := range strings.SplitSeq(readFile(path), "---\n") {
			facades = append(facades, applyIn("default", document))
		}
	}
	for _, facade := range facades {
		facade.waitUntilReady()
	}
	return facades
}

func writesTo(resource string) func(request) bool {
	return func(r request) bool { return r.writes() && r.resource == resource }
}

// changesMoreThanRecords reports whether a request writes anything but what a new
// version may bring up to date: events, statuses, and the Plans, revisions and
// facade CRDs that exist already. A request counts even if it is refused or changes nothing.
func changesMoreThanRecords(r request) bool {
	switch {
	case !r.writes(), r.resource == "events", strings.HasSuffix(r.resource, "/status"):
		return false
	case slices.Contains([]string{"plans", "compositionrevisions", "customresourcedefinitions"}, r.resource):
		return r.verb != "patch" && r.verb != "update"
	}
	return true
}

func listPlans() []v1alpha1.Plan {
	GinkgoHelper()
	var list v1alpha1.PlanList
	Expect(kube.List(ctx, &list)).To(Succeed())
	return list.Items
}

// childrenIn lists the children that a Plan records.
func childrenIn(plan v1alpha1.Plan) []object {
	var children []object
	for _, stage := range plan.Inventory.Stages {
		for _, entry := range stage.Objects {
			apiVersion := schema.GroupVersion{Group: entry.Group, Version: entry.Version}.String()
			children = append(children, object{apiVersion, entry.Kind, entry.Namespace, entry.Name})
		}
	}
	return children
}

// countChildrenOfReadyFacades counts by Composition.
func countChildrenOfReadyFacades() map[string]int {
	GinkgoHelper()
	counts := map[string]int{}
	for _, plan := range listPlans() {
		if meta.IsStatusConditionTrue(plan.Status.Conditions, v1alpha1.ConditionReady) {
			counts[plan.Inventory.Composition] += len(childrenIn(plan))
		}
	}
	return counts
}

// countApplies sums a Composition's segue_applies_total over all results, skipped included.
func countApplies(address, composition string) (int, error) {
	text, err := fetch(ctx, "http://"+address+"/metrics")
	if err != nil {
		return 0, err
	}
	series := regexp.MustCompile(`(?m)^segue_applies_total\{composition="` + regexp.QuoteMeta(composition) + `".*\} (\d+)$`)
	total := 0
	for _, match := range series.FindAllStringSubmatch(text, -1) {
		count, err := strconv.Atoi(match[1])
		if err != nil {
			return 0, err
		}
		total += count
	}
	return total, nil
}

// describeJobs has a line for each Job, which changes if the Job runs again.
func describeJobs() []string {
	GinkgoHelper()
	var list batchv1.JobList
	Expect(kube.List(ctx, &list)).To(Succeed())
	var lines []string
	for _, job := range list.Items {
		lines = append(lines, fmt.Sprintf("%s/%s, UID %s, succeeded %d", job.Namespace, job.Name, job.UID, job.Status.Succeeded))
	}
	return lines
}

// describeRevisions has a line for each revision, which changes if its rollout moves on or starts again.
func describeRevisions() []string {
	GinkgoHelper()
	var list v1alpha1.CompositionRevisionList
	Expect(kube.List(ctx, &list)).To(Succeed())
	var lines []string
	for _, revision := range list.Items {
		lines = append(lines, fmt.Sprintf("%s, UID %s, sequence %d, %s", revision.Name, revision.UID, revision.Rollout.Sequence, revision.Rollout.Phase))
	}
	return lines
}
