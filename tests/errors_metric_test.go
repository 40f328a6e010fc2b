package tests

import (
	"regexp"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("The metric of reconcile errors", sandboxOnly, func() {
	It("rises while a request is refused, and not for an error in a template", func() {
		const (
			reconcileErrors = `controller_runtime_reconcile_errors_total{controller="facade"}`
			retries         = `segue_requeues_total{cause="RequestFailed",controller="facade"}`
		)
		s := newScenario()
		controller.stop()
		address, _ := freeAddresses()
		kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
		Expect(err).NotTo(HaveOccurred())
		watched := newController(kubeconfig, "--metrics-bind-address", address)
		DeferCleanup(watched.stop)
		watched.start()
		value := func(series string) (int, error) {
			text, err := fetch(ctx, "http://"+address+"/metrics")
			match := regexp.MustCompile(regexp.QuoteMeta(series) + ` (\d+)`).FindStringSubmatch(text)
			if match == nil {
				return 0, err
			}
			return strconv.Atoi(match[1])
		}
		// The controller also serves what other specs have left, so its log tells whose error it is.
		errorOf := func(name string) OmegaMatcher {
			return MatchRegexp(`level=ERROR .*` + s.namespace + "/" + name)
		}

		role := s.apply(deployer)
		s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "share: is-{{ 6 // facade.spec.size }}"))) + "serviceAccount: {name: deployer}")
		s.readyFacade("good", "size: 1")
		Eventually(s.facade("broken", "size: 0").ready).Should(say("EvaluateStatusFailed"))
		before, err := value(reconcileErrors)
		Expect(err).NotTo(HaveOccurred())

		role.patch(`rules: [{apiGroups: [""], resources: [configmaps], verbs: [get, delete]}]`)
		denied := s.facade("denied", "size: 1")
		Eventually(denied.ready).Should(say("Forbidden"))
		Eventually(value).WithArguments(reconcileErrors).Should(BeNumerically(">=", before+2), "it is retried")
		Expect(value(retries)).To(BeNumerically(">=", 2))
		Eventually(watched.output).Should(errorOf("denied"))
		Expect(watched.output()).NotTo(SatisfyAny(errorOf("good"), errorOf("broken")))

		By("going on without an event once the request is allowed")
		role.patch(`rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]`)
		denied.waitUntilReady()
	})
})
