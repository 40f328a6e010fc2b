package health

import (
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// checkConventions judges an object by the Kubernetes conventions, as kstatus reads them.
func checkConventions(object *unstructured.Unstructured) Verdict {
	// Many kinds give the generation only on this condition, where kstatus does not look.
	if findCondition(object, "Ready").outdated(object) {
		return unobserved(object)
	}
	return checkKstatus(object)
}

// requireReady is for kinds that always get a Ready condition in the end. By the
// conventions, an object that lacks one would be ready.
func requireReady(object *unstructured.Unstructured) Verdict {
	if findCondition(object, "Ready") == nil {
		return notReady()
	}
	return checkConventions(object)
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
		return notReady(detail)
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
	content := maps.Clone(object.Object)
	content["status"] = map[string]any(status)
	return &unstructured.Unstructured{Object: content}
}
