package kubelet

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestStatusFollowsThePodAndThenRests(t *testing.T) {
	for name, tc := range map[string]struct {
		restart corev1.RestartPolicy
		asked   string
		gates   []corev1.PodReadinessGate
		phase   corev1.PodPhase
		ready   corev1.ConditionStatus
		message string
	}{
		"server":         {restart: "Always", phase: "Running", ready: "True"},
		"gated server":   {restart: "Always", gates: []corev1.PodReadinessGate{{ConditionType: "balanced"}}, phase: "Running", ready: "False"},
		"failing server": {restart: "Always", asked: "fail", phase: "Running", ready: "False", message: `is "fail"`},
		"task":           {restart: "OnFailure", phase: "Succeeded", ready: "False"},
		"failing task":   {restart: "OnFailure", asked: "fail", phase: "Failed", ready: "False", message: `is "fail"`},
		"pending task":   {restart: "Never", asked: "pending", phase: "Pending", ready: "False", message: `is "pending"`},
		"mistyped":       {restart: "Never", asked: "failed", phase: "Pending", ready: "False", message: `Use "fail" or "pending"`},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{outcomeAnnotation: tc.asked}},
				Spec:       corev1.PodSpec{RestartPolicy: tc.restart, ReadinessGates: tc.gates, Containers: []corev1.Container{{Name: "main"}}},
			}
			setStatus(pod, outcomeOf(pod), metav1.Now())
			g.Expect(pod.Status.Phase).To(Equal(tc.phase))
			g.Expect(pod.Status.Conditions[conditionIndex(&pod.Status, corev1.PodReady)].Status).To(Equal(tc.ready))
			g.Expect(pod.Status.Message).To(And(HavePrefix(notice), ContainSubstring(tc.message)))

			later := pod.DeepCopy()
			setStatus(later, outcomeOf(later), metav1.NewTime(time.Now().Add(time.Hour)))
			g.Expect(later).To(Equal(pod))
		})
	}
}
