package tests

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// agent writes a DaemonSet or a StatefulSet whose Pod template changes with the facade's
// spec.v. Its Pods never become ready while spec.outcome is "fail".
func agent(kind, strategy string) string {
	return `apiVersion: apps/v1
kind: ` + kind + `
metadata: {name: agent}
spec:
  updateStrategy: {type: ` + strategy + `}
  selector: {matchLabels: {app: agent} }
  template:
    metadata:
      labels: {app: agent}
      annotations: {` + outcomeAnnotation + `: "{{ facade.spec.outcome }}"}
    spec:
      containers: [{name: main, image: "app:{{ facade.spec.v }}"}]`
}

var _ = Describe("A child's built-in health", func() {
	const waiting = "WaitingForAppliedResources"
	var s *scenario
	thenConfigMap := func(manifest string) {
		s.compose(stages(stage("first", manifest), stage("second", configMap("after", "v: 'v{{ facade.spec.v }}'"))))
	}
	BeforeEach(func() { s = newScenario() })

	It("holds back the next stage until a Crossplane resource is synced and ready", func() {
		s.widgetCRD()
		thenConfigMap(widget("bucket") + "\nspec: {forProvider: {region: 'r{{ facade.spec.v }}'} }")
		facade := s.facade("web", "v: 1")
		bucket := s.widget("bucket")
		Eventually(facade.ready).Should(say(waiting, "to report a status", "readiness rule", "compositions.google.com/ready-if"))

		By("showing the error of wrong credentials")
		bucket.patchStatus(`status: {conditions: [{type: Synced, status: "False", reason: ReconcileError}]}`)
		Eventually(facade.ready).Should(say(waiting, "ReconcileError"))
		bucket.patchStatus(`status: {conditions: [{type: Synced, status: "True", reason: ReconcileSuccess}]}`)
		Eventually(facade.ready).Should(say(waiting, "to become ready"))
		Expect(s.configMap("after").exists()).To(BeFalse())

		bucket.patchStatus(`status: {conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True", reason: ReconcileSuccess, observedGeneration: 1}]}`)
		facade.waitUntilReady()

		By("waiting for an edit to be synced, though the resource stays ready")
		s.facade("web", "v: 2")
		Eventually(facade.ready).Should(say(waiting, "to observe generation 2"))
		Expect(s.configMap("after").value("data.v")).To(Equal("v1"))
	})

	It("counts an edited OnDelete DaemonSet as ready with the Pods that it has", sandboxOnly, func() {
		thenConfigMap(agent("DaemonSet", "OnDelete"))
		s.readyFacade("web", "{v: 1, outcome: ''}")
		s.readyFacade("web", "{v: 2, outcome: ''}")
		Expect(s.configMap("after").value("data.v")).To(Equal("v2"))
		Expect(s.pods()).To(ConsistOf(HaveField("Spec.Containers", ConsistOf(HaveField("Image", "app:1")))))
	})

	DescribeTable("says that a StatefulSet's broken Pod has to be deleted", sandboxOnly, func(strategy, advice string) {
		thenConfigMap(agent("StatefulSet", strategy))
		facade := s.facade("web", "{v: 1, outcome: fail}")
		Eventually(facade.ready).Should(say(waiting, "Ready: 0/1"))

		s.facade("web", "{v: 2, outcome: ''}")
		Eventually(facade.ready).Should(say(waiting, advice))
		Expect(s.configMap("after").exists()).To(BeFalse())

		s.child("v1", "Pod", "agent-0").delete()
		facade.waitUntilReady()
	},
		Entry("with OnDelete", "OnDelete", "only when someone deletes it"),
		Entry("with a rolling update", "RollingUpdate", "delete any Pod of an earlier template"),
	)
})
