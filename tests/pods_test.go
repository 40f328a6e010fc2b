package tests

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const outcomeAnnotation = "sandbox.compositions.google.com/outcome"

// realImages are those that a real kubelet can run as they are.
var realImages = []string{"busybox", "busybox:1.37", "nginx", "nginx:1.27-alpine", "nginx:1.28-alpine", "memcached:1.6-alpine", "postgres:17-alpine", "valkey/valkey:8-alpine"}

// job writes a Job whose Pod has an outcome: succeed, fail, or pending until finishPods.
// It works with a real kubelet and with the simulated one.
func job(name, outcome string) string {
	annotations, gates, command := "", "", "true"
	switch outcome {
	case "fail":
		annotations, command = outcomeAnnotation+": fail", "false"
	case "pending":
		gates = "{name: example.com/hold}"
	}
	return fmt.Sprintf(`apiVersion: batch/v1
kind: Job
metadata:
  name: %s
spec:
  backoffLimit: 0
  template:
    metadata:
      annotations: {%s}
    spec:
      restartPolicy: Never
      schedulingGates: [%s]
      containers: [{name: main, image: "busybox:1.37", command: [%q]}]`, name, annotations, gates, command)
}

func (s *scenario) pods() []corev1.Pod {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(kube.List(ctx, &pods, client.InNamespace(s.namespace))).To(Succeed())
	return pods.Items
}

// finishPods lets the namespace's pending Pods run.
func (s *scenario) finishPods() {
	GinkgoHelper()
	Eventually(s.pods).ShouldNot(BeEmpty())
	for _, pod := range s.pods() {
		s.child("v1", "Pod", pod.Name).patch("{metadata: {annotations: {" + outcomeAnnotation + ": null}}, spec: {schedulingGates: null}}")
	}
}

// checkPods requires the label sandboxOnly if a real kubelet would treat one of the
// scenario's Pods differently from the simulated one.
func (s *scenario) checkPods() {
	GinkgoHelper()
	for _, pod := range s.pods() {
		for _, container := range pod.Spec.Containers {
			if !slices.Contains(realImages, container.Image) {
				needSandbox("a kubelet that runs " + container.Image + " (it is not among realImages)")
			}
			if outcome := pod.Annotations[outcomeAnnotation]; outcome != "" && !slices.Equal(container.Command, []string{"false"}) {
				needSandbox("a kubelet that obeys " + outcomeAnnotation)
			}
		}
	}
}
