package tests

import (
	"encoding/json"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Monitoring", sandboxOnly, func() {
	It("counts facades, applies and repairs by Composition, and logs only changes", func() {
		s := newScenario()
		controller.stop()
		address, pprof := freeAddresses()
		kubeconfig, err := cluster.KubeconfigFor(controllerUser, "system:masters")
		Expect(err).NotTo(HaveOccurred())
		watched := newController(kubeconfig, "--metrics-bind-address", address, "--pprof-bind-address", pprof, "--log-format", "json")
		DeferCleanup(watched.stop)
		watched.start()
		scrape := func() (string, error) { return fetch(ctx, "http://"+address+"/metrics") }
		show := func(series ...string) {
			GinkgoHelper()
			for _, line := range series {
				Eventually(scrape).Should(ContainSubstring(s.expand(strings.Replace(line, "{", `{composition="$PLURAL"`, 1)) + "\n"))
			}
		}

		composition := s.compose(stages(stage("only", configMap("{{ facade.metadata.name }}", "share: is-{{ 6 // facade.spec.size }}"))))
		good, bad := s.readyFacade("good-one", "size: 1"), s.facade("bad-one", "size: 0")
		s.configMap("good-one").patch("data: {share: edited}")
		show(`segue_composition_ready{} 1`, `segue_facades{,state="ready"} 1`, `segue_facades{,state="failed"} 1`, `segue_facades{,state="paused"} 0`,
			`segue_repairs_total{} 1`, `segue_applies_total{,result="made"} 2`, `segue_facade_time_to_ready_seconds_count{} 1`,
			`segue_rollout_facades{,state="updated"} 1`, `segue_rollout_facades{,state="pending"} 1`, `segue_rollout_phase{,phase="Complete"} 1`)
		Expect(scrape()).To(SatisfyAll(ContainSubstring(`segue_render_duration_seconds_count{expander="jinja2"}`), Not(ContainSubstring("good-one"))))
		Expect(fetch(ctx, "http://"+pprof+"/debug/pprof/")).To(ContainSubstring("goroutine"))

		By("saying nothing of a reconcile that changes nothing")
		settle()
		skipped := func() (string, error) {
			text, err := scrape()
			return regexp.MustCompile(s.expand(`segue_applies_total{composition="$PLURAL",result="skipped"} \d+`)).FindString(text), err
		}
		from := len(watched.output())
		before, err := skipped()
		Expect(err).NotTo(HaveOccurred())
		good.patch("metadata: {labels: {seen: again}}")
		Eventually(skipped).ShouldNot(Equal(before))
		Expect(watched.output()[from:]).NotTo(ContainSubstring(s.namespace))
		for line := range strings.Lines(watched.output()) {
			Expect(json.Valid([]byte(line))).To(BeTrue(), line)
		}

		By("dropping the series with the Composition")
		good.deleteAndWait()
		bad.deleteAndWait()
		composition.deleteAndWait()
		Eventually(scrape).ShouldNot(ContainSubstring(`"` + s.plural + `"`))
	})
})
