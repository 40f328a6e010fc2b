package health

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// checkByKind uses kstatus, except where kstatus would let the next stage start too early
// or would read the clock.
func checkByKind(object *unstructured.Unstructured, traits Traits) Verdict {
	switch object.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		return checkJob(object)
	case schema.GroupKind{Kind: "Pod"}:
		return checkPod(object)
	}
	if traits.DeclaresConditions && len(statusOf(object)) == 0 {
		return waiting("waiting for its controller to report a status")
	}
	// Many kinds give the generation only here. Zero is a field left unset.
	ready := findCondition(object, "Ready")
	if ready["observedGeneration"] != int64(0) && behind(object, ready) {
		return unobserved(object)
	}
	return checkKstatus(object)
}

// checkJob waits for completion, whereas kstatus accepts a Job as soon as it has started.
func checkJob(job *unstructured.Unstructured) Verdict {
	failure := findCondition(job, "Failed")
	if failure.is("True") {
		return failed("failed", failure.text("reason"), failure.text("message"))
	}
	switch {
	case findCondition(job, "Complete").is("True"):
		return Verdict{State: Ready}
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
	status := report(statusOf(pod))
	phase := status.text("phase")
	switch {
	case phase == "Failed":
		return failed("failed", status.text("reason"), status.text("message"))
	case phase == "Unknown":
		return waiting("waiting for its node to report")
	case phase == "Pending" && findCondition(pod, "PodScheduled").is("False"):
		return waiting("waiting to be scheduled", findCondition(pod, "PodScheduled").text("reason"))
	default:
		return checkKstatus(pod)
	}
}

func checkKstatus(object *unstructured.Unstructured) Verdict {
	result, err := kstatus.Compute(withGenerationObserved(object))
	if err != nil {
		return failed("its status does not follow the Kubernetes conventions, so it needs a readiness rule", err.Error())
	}
	detail := result.Message
	if detail == "" && len(result.Conditions) > 0 {
		detail = result.Conditions[0].Reason
	}
	switch result.Status {
	case kstatus.CurrentStatus:
		return Verdict{State: Ready}
	case kstatus.FailedStatus:
		return failed("failed", detail)
	default:
		return waiting("waiting for it to become ready", detail)
	}
}

// withGenerationObserved hides from kstatus an observedGeneration that is not
// behind but that it would reject: text, or a number that is ahead because the
// object was restored from a backup.
func withGenerationObserved(object *unstructured.Unstructured) *unstructured.Unstructured {
	observed, found := statusOf(object)["observedGeneration"]
	if !found || observed == object.GetGeneration() {
		return object
	}
	status := maps.Clone(statusOf(object))
	status["observedGeneration"] = object.GetGeneration()
	fields := maps.Clone(object.Object)
	fields["status"] = status
	return &unstructured.Unstructured{Object: fields}
}

// report is a status or one of its conditions. It may be nil.
type report map[string]any

func findCondition(object *unstructured.Unstructured, conditionType string) report {
	conditions, _ := statusOf(object)["conditions"].([]any)
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}

func (r report) is(status string) bool { return r.text("status") == status }

func (r report) text(field string) string {
	text, _ := r[field].(string)
	return text
}
