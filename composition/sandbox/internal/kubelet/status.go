package kubelet

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// outcomeAnnotation on a Pod asks for "fail" or "pending" in place of success.
const outcomeAnnotation = domain + "/outcome"

// outcome is what seems to become of a Pod's containers. They are terminated
// in a final phase, running if there is no reason, and else waiting.
type outcome struct {
	phase    corev1.PodPhase
	reason   string
	exitCode int32
	// cause adds to the notice in the Pod's status.
	cause string
}

var (
	running   = outcome{phase: corev1.PodRunning}
	succeeded = outcome{phase: corev1.PodSucceeded, reason: "Completed"}
	killed    = outcome{phase: corev1.PodFailed, reason: "Error", exitCode: 143}
)

func outcomeOf(pod *corev1.Pod) outcome {
	restarts := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	asked := pod.Annotations[outcomeAnnotation]
	cause := fmt.Sprintf(" The annotation %s is %q.", outcomeAnnotation, asked)
	switch {
	case asked == "" && restarts:
		return running
	case asked == "":
		return succeeded
	case asked == "fail" && restarts:
		// In the Failed phase, its ReplicaSet would replace it without end.
		return outcome{phase: corev1.PodRunning, reason: "CrashLoopBackOff", cause: cause}
	case asked == "fail":
		return outcome{phase: corev1.PodFailed, reason: "Error", exitCode: 1, cause: cause}
	case asked == "pending":
		return outcome{phase: corev1.PodPending, reason: "ContainerCreating", cause: cause}
	default:
		return outcome{phase: corev1.PodPending, reason: "UnknownOutcome", cause: cause + ` Use "fail" or "pending", or remove it.`}
	}
}

// setStatus writes an outcome into the Pod's status. Doing so again, at any
// time, changes nothing.
func setStatus(pod *corev1.Pod, o outcome, now metav1.Time) {
	status := &pod.Status
	if status.StartTime == nil {
		status.StartTime = &now
	}
	status.ObservedGeneration = pod.Generation
	status.Phase = o.phase
	status.Message = notice + o.cause

	status.InitContainerStatuses = nil
	for i := range pod.Spec.InitContainers {
		container, state := &pod.Spec.InitContainers[i], succeeded
		if sidecar := container.RestartPolicy != nil; sidecar {
			state = o
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(container, state, *status.StartTime))
	}
	status.ContainerStatuses = nil
	for i := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(&pod.Spec.Containers[i], o, *status.StartTime))
	}

	setCondition(status, corev1.PodScheduled, true, now)
	setCondition(status, corev1.PodInitialized, true, now)
	setCondition(status, corev1.ContainersReady, o == running, now)
	setCondition(status, corev1.PodReady, o == running && gatesOpen(pod), now)
}

func containerStatus(container *corev1.Container, o outcome, started metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: o == running, Started: new(o == running)}
	switch {
	case o == running:
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
	case o.phase == corev1.PodSucceeded || o.phase == corev1.PodFailed:
		status.State.Terminated = &corev1.ContainerStateTerminated{
			Reason: o.reason, Message: notice + o.cause, ExitCode: o.exitCode, StartedAt: started, FinishedAt: started,
		}
	default:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: o.reason, Message: notice + o.cause}
	}
	return status
}

func gatesOpen(pod *corev1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		i := conditionIndex(&pod.Status, gate.ConditionType)
		if i < 0 || pod.Status.Conditions[i].Status != corev1.ConditionTrue {
			return false
		}
	}
	return true
}

func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, now metav1.Time) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: now}
	if holds {
		condition.Status = corev1.ConditionTrue
	}
	switch i := conditionIndex(status, kind); {
	case i < 0:
		status.Conditions = append(status.Conditions, condition)
	case status.Conditions[i].Status != condition.Status:
		status.Conditions[i] = condition
	}
}

func conditionIndex(status *corev1.PodStatus, kind corev1.PodConditionType) int {
	return slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
}
