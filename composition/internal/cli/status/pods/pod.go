package pods

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// causesOfPod returns what keeps one Pod from being ready, or from completing.
func (o observation) causesOfPod(pod *corev1.Pod) []Cause {
	scheduled := conditionOf(pod, corev1.PodScheduled)
	switch {
	case len(pod.Spec.SchedulingGates) > 0:
		var gates []string
		for _, gate := range pod.Spec.SchedulingGates {
			gates = append(gates, gate.Name)
		}
		return []Cause{{Reason: corev1.PodReasonSchedulingGated, Message: listed("waiting for its scheduling gates: ", gates)}}
	case scheduled.Status == corev1.ConditionFalse:
		// The scheduler's message counts Nodes. Its second half repeats that for preemption.
		message, _, _ := strings.Cut(scheduled.Message, " preemption:")
		return []Cause{{Reason: cmp.Or(scheduled.Reason, corev1.PodReasonUnschedulable), Message: message}}
	case pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "":
		return []Cause{{Reason: pod.Status.Reason, Message: explain(pod.Status.Message, evictions)}}
	case conditionOf(pod, corev1.PodReady).Status == corev1.ConditionTrue:
		return nil
	}

	// The other containers wait for the init containers, so those come first.
	causes := o.causesOfContainers(pod, "init container", pod.Spec.InitContainers, pod.Status.InitContainerStatuses)
	if len(causes) == 0 || conditionOf(pod, corev1.PodInitialized).Status == corev1.ConditionTrue {
		causes = append(causes, o.causesOfContainers(pod, "container", pod.Spec.Containers, pod.Status.ContainerStatuses)...)
	}
	if len(causes) > 0 {
		return causes
	}
	if pod.Status.Phase == corev1.PodPending {
		return []Cause{o.causeOfPending(pod)}
	}
	var gates []string
	for _, gate := range pod.Spec.ReadinessGates {
		if conditionOf(pod, gate.ConditionType).Status != corev1.ConditionTrue {
			gates = append(gates, string(gate.ConditionType))
		}
	}
	if len(gates) > 0 {
		return []Cause{{Reason: "ReadinessGatesNotReady", Message: listed("waiting for its readiness gates: ", gates)}}
	}
	return []Cause{{Reason: "NotReady", Message: "no container reports a cause: check the Node " + pod.Spec.NodeName}}
}

// causeOfPending explains a Pod none of whose containers has been started.
func (o observation) causeOfPending(pod *corev1.Pod) Cause {
	if pod.Spec.NodeName == "" {
		return Cause{Reason: "Pending", Message: "waiting for the scheduler"}
	}
	event := latest(o.warnings(), pod.UID, func(e corev1.Event) bool {
		return slices.Contains([]string{"FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "NetworkNotReady"}, e.Reason) &&
			!strings.HasPrefix(e.Message, "Unable to attach or mount volumes") // only a summary of the other events
	})
	if event == nil {
		return Cause{Reason: "ContainerCreating"}
	}
	return Cause{Reason: event.Reason, Message: cmp.Or(explain(event.Message, missingObjects, volumeErrors), seePod)}
}

// causesOfContainers returns a cause for each container that has one. role is what to call
// the containers.
func (o observation) causesOfContainers(pod *corev1.Pod, role string, containers []corev1.Container, statuses []corev1.ContainerStatus) []Cause {
	var causes []Cause
	for _, container := range containers {
		at := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name })
		if at < 0 {
			continue
		}
		status := statuses[at]
		reason, details := o.stateOfContainer(pod, container, status)
		if reason == "" {
			continue
		}
		message := role + " " + container.Name
		details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
		causes = append(causes, Cause{
			Reason: reason, Container: container.Name, Restarts: status.RestartCount, Message: cmp.Or(listed(message+": ", details), message),
		})
	}
	return causes
}

// stateOfContainer returns no reason if the container is ready, has completed, or has yet
// to be created.
func (o observation) stateOfContainer(pod *corev1.Pod, container corev1.Container, status corev1.ContainerStatus) (reason string, details []string) {
	state, last := status.State, status.LastTerminationState.Terminated
	switch {
	case state.Terminated != nil:
		// A container that exits with 0 is a cause only if it is meant to keep running.
		keepsRunning := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways &&
			slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name })
		if state.Terminated.ExitCode == 0 && !keepsRunning {
			return "", nil
		}
		return cmp.Or(state.Terminated.Reason, "Error"), []string{fmt.Sprint("exited with code ", state.Terminated.ExitCode)}
	case state.Running != nil && status.Ready:
		return "", nil
	case state.Running != nil:
		since := state.Running.StartedAt.Time
		switch {
		case container.StartupProbe != nil && (status.Started == nil || !*status.Started):
			return "NotReady", []string{cmp.Or(o.probeFailure(pod, container, "Startup", since), "its startup probe has not passed"), lastExit(last)}
		case container.ReadinessProbe != nil:
			return "NotReady", []string{cmp.Or(o.probeFailure(pod, container, "Readiness", since), "its readiness probe has not passed"), lastExit(last)}
		}
		return "NotReady", []string{"still running", lastExit(last)}
	case state.Waiting == nil:
		return "", nil
	}

	reason = state.Waiting.Reason
	switch reason {
	case "", "ContainerCreating", "PodInitializing":
		return "", nil
	case "CrashLoopBackOff":
		details = []string{lastExit(last)}
		if last != nil && (container.LivenessProbe != nil || container.StartupProbe != nil) {
			since := last.StartedAt.Time
			details = append(details, cmp.Or(o.probeFailure(pod, container, "Liveness", since), o.probeFailure(pod, container, "Startup", since)))
		}
		return reason, details
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull":
		// A template may have put a Secret's value in the image. Then the Plan's text lacks it.
		image := "its image"
		if strings.Contains(o.manifest, container.Image) {
			image = "the image " + container.Image
		}
		return reason, []string{"cannot pull " + image, explain(state.Waiting.Message, pullErrors)}
	}
	return reason, []string{cmp.Or(explain(state.Waiting.Message, missingObjects, startErrors), seePod)}
}

// lastExit describes how a container's previous run ended, if it had one.
func lastExit(last *corev1.ContainerStateTerminated) string {
	switch {
	case last == nil:
		return ""
	case last.Reason == "":
		return fmt.Sprint("last exited with code ", last.ExitCode)
	}
	return fmt.Sprintf("last exited with code %d (%s)", last.ExitCode, last.Reason)
}

// probeFailure describes the latest failure of a probe since a time, or returns nothing if no
// event tells of one. probe is Startup, Readiness or Liveness.
func (o observation) probeFailure(pod *corev1.Pod, container corev1.Container, probe string, since time.Time) string {
	event := latest(o.warnings(), pod.UID, func(e corev1.Event) bool {
		return e.Reason == "Unhealthy" && strings.HasPrefix(e.Message, probe+" probe") &&
			strings.HasSuffix(e.InvolvedObject.FieldPath, "{"+container.Name+"}") && !lastSeen(e).Before(since)
	})
	if event == nil {
		return ""
	}
	failure := "its " + strings.ToLower(probe) + " probe fails"
	detail := explain(event.Message, probeErrors)
	if detail == "" {
		return failure
	}
	return failure + " (" + detail + ")"
}

// conditionOf returns the zero condition if the Pod has none of the type.
func conditionOf(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}

// latest returns the newest of an object's events that matches, or nil.
func latest(events []corev1.Event, object types.UID, matches func(corev1.Event) bool) *corev1.Event {
	var newest *corev1.Event
	for i, event := range events {
		if event.InvolvedObject.UID == object && matches(event) && (newest == nil || !lastSeen(event).Before(lastSeen(*newest))) {
			newest = &events[i]
		}
	}
	return newest
}

// lastSeen returns when an event last happened, whichever of the two event APIs recorded it.
func lastSeen(event corev1.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
