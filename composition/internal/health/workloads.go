package health

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// checkJob waits for completion, whereas kstatus accepts a Job as soon as it has started.
func checkJob(job *unstructured.Unstructured) Verdict {
	failure := findCondition(job, "Failed")
	if failure.is("True") {
		return failed("failed", failure.detail())
	}
	switch {
	case findCondition(job, "Complete").is("True"):
		return Verdict{State: Ready}
	case specOf(job)["suspend"] == true:
		return waiting("waiting for it to be resumed", "spec.suspend is true")
	case findCondition(job, "Suspended").is("True"):
		return waiting("waiting for it to be resumed")
	case statusOf(job)["startTime"] == nil:
		return waiting("waiting for it to start")
	default:
		return waiting("waiting for it to complete")
	}
}

// checkPod corrects kstatus in two cases: kstatus calls a failed Pod current, and calls an
// unschedulable one failed once it is 15 seconds old.
func checkPod(pod *unstructured.Unstructured) Verdict {
	status := statusOf(pod)
	phase := status.text("phase")
	switch {
	case phase == "Failed":
		return failed("failed", status.detail())
	case phase == "Unknown":
		return waiting("waiting for its node to report")
	case phase == "Pending" && findCondition(pod, "PodScheduled").is("False"):
		return waiting("waiting to be scheduled", findCondition(pod, "PodScheduled").text("reason"))
	default:
		return checkKstatus(pod)
	}
}

// checkDeployment tells a paused Deployment that has an update to make from one that has
// none. kstatus waits for both, and does not say why.
func checkDeployment(deployment *unstructured.Unstructured) Verdict {
	verdict := checkKstatus(deployment)
	if verdict.State != Waiting || specOf(deployment)["paused"] != true {
		return verdict
	}
	status := statusOf(deployment)
	wanted := wantedReplicas(deployment)
	switch {
	case status.number("updatedReplicas") < wanted, status.number("replicas") > status.number("updatedReplicas"):
		return specPaused()
	case status.number("availableReplicas") < wanted:
		return verdict
	default:
		return Verdict{State: Ready}
	}
}

// checkStatefulSet adds to kstatus the cases in which the controller does not finish an
// update by itself.
func checkStatefulSet(set *unstructured.Unstructured) Verdict {
	strategy := specOf(set).child("updateStrategy")
	if strategy.text("type") == "OnDelete" {
		return checkOnDeleteStatefulSet(set)
	}
	verdict := checkKstatus(set)
	status := statusOf(set)
	ordered := specOf(set).text("podManagementPolicy") != "Parallel"
	updating := status.number("updatedReplicas") < status.number("replicas")
	if verdict.State == Waiting && ordered && updating && status.number("readyReplicas") < status.number("replicas") {
		// The status does not say whether the unready Pod is broken or only starting.
		return waiting(verdict.Message, "its update goes on only when every Pod is ready, so delete any Pod of an earlier template that stays broken")
	}
	return verdict
}

// checkOnDeleteStatefulSet counts ready Pods of any template. kstatus counts none.
func checkOnDeleteStatefulSet(set *unstructured.Unstructured) Verdict {
	status := statusOf(set)
	wanted := wantedReplicas(set)
	existing := status.number("replicas")
	ready := status.number("readyReplicas")
	switch {
	case ready < wanted:
		return notReady(fmt.Sprintf("Ready: %d/%d", ready, wanted), onDeleteAdvice(status.number("updatedReplicas"), existing))
	case existing > wanted:
		return notReady(fmt.Sprintf("Pending termination: %d", existing-wanted))
	default:
		return Verdict{State: Ready}
	}
}

// checkDaemonSet counts available Pods of any template if the strategy is OnDelete.
// kstatus would wait for an update that the controller does not make.
func checkDaemonSet(set *unstructured.Unstructured) Verdict {
	if specOf(set).child("updateStrategy").text("type") != "OnDelete" {
		return checkKstatus(set)
	}
	status := statusOf(set)
	wanted := status.number("desiredNumberScheduled")
	available := status.number("numberAvailable")
	switch {
	case status["observedGeneration"] == nil: // The counts are zero until the controller has run.
		return unobserved(set)
	case available < wanted:
		return notReady(fmt.Sprintf("Available: %d/%d", available, wanted),
			onDeleteAdvice(status.number("updatedNumberScheduled"), status.number("currentNumberScheduled")))
	default:
		return Verdict{State: Ready}
	}
}

// onDeleteAdvice is empty unless some Pods run an earlier template.
func onDeleteAdvice(updated, existing int64) string {
	if updated >= existing {
		return ""
	}
	return "with OnDelete, a Pod gets the new template only when someone deletes it"
}

// checkArgoRollout reads status.phase, in which the controller sums up the conditions.
func checkArgoRollout(rollout *unstructured.Unstructured) Verdict {
	status := statusOf(rollout)
	if status["observedGeneration"] == nil {
		return unobserved(rollout)
	}
	switch status.text("phase") {
	case "": // Releases before 1.0 write no phase.
		return checkConventions(rollout)
	case "Healthy":
		return Verdict{State: Ready}
	case "Degraded":
		return failed("failed", status.text("message"))
	case "Paused":
		return checkPausedArgoRollout(rollout)
	default:
		return notReady(status.text("message"))
	}
}

// checkPausedArgoRollout says whether a pause ends by itself or needs a person.
func checkPausedArgoRollout(rollout *unstructured.Unstructured) Verdict {
	status := statusOf(rollout)
	if specOf(rollout)["paused"] == true {
		promoted := status.text("stableRS") != "" && status.text("stableRS") == status.text("currentPodHash")
		if promoted && status.number("availableReplicas") >= wantedReplicas(rollout) {
			return Verdict{State: Ready}
		}
		return specPaused()
	}
	pauses := status.list("pauseConditions")
	if len(pauses) == 0 { // Someone has promoted it, and the phase has yet to follow.
		return notReady()
	}
	for _, pause := range pauses {
		if !isTimedPause(rollout, pause.text("reason")) {
			return waiting("waiting for someone to promote it", pause.text("reason"))
		}
	}
	return waiting("waiting for a timed pause to end", pauses[0].text("reason"))
}

func isTimedPause(rollout *unstructured.Unstructured, reason string) bool {
	strategy := specOf(rollout).child("strategy")
	switch reason {
	case "CanaryPauseStep":
		steps := strategy.child("canary").list("steps")
		index := statusOf(rollout).number("currentStepIndex")
		return index >= 0 && index < int64(len(steps)) && steps[index].child("pause")["duration"] != nil
	case "BlueGreenPause":
		blueGreen := strategy.child("blueGreen")
		return blueGreen["autoPromotionEnabled"] != false && blueGreen.number("autoPromotionSeconds") > 0
	default:
		return false
	}
}

func specPaused() Verdict { return waiting("waiting for it to be resumed", "spec.paused is true") }

// wantedReplicas returns spec.replicas, whose default is 1.
func wantedReplicas(workload *unstructured.Unstructured) int64 {
	if specOf(workload)["replicas"] == nil {
		return 1
	}
	return specOf(workload).number("replicas")
}
