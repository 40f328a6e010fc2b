package health

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// isCrossplane recognises a managed resource by its spec, and a composite resource or a
// claim by the reason of its Synced condition. Other projects have a Synced condition too.
func isCrossplane(object *unstructured.Unstructured, traits Traits) bool {
	switch findCondition(object, "Synced").text("reason") {
	case "ReconcileSuccess", "ReconcileError", "ReconcilePaused":
		return true
	default:
		return traits.DeclaresConditions && isManagedResource(object)
	}
}

func isManagedResource(object *unstructured.Unstructured) bool {
	return specOf(object).child("forProvider") != nil
}

// checkCrossplane needs both Synced and Ready. Ready says only that the external resource
// is usable, and stays true while the provider fails to apply an edit.
func checkCrossplane(object *unstructured.Unstructured) Verdict {
	synced := findCondition(object, "Synced")
	ready := findCondition(object, "Ready")
	switch {
	case synced.outdated(object):
		return unobserved(object)
	case synced.text("reason") == "ReconcilePaused":
		if ready.is("True") && !ready.outdated(object) {
			return Verdict{State: Ready}
		}
		return waiting("waiting for it to be resumed", "check the annotation crossplane.io/paused and spec.managementPolicies")
	case synced.is("False") && strings.Contains(synced.text("message"), "cannot determine creation result"):
		// The provider retries other errors. After this one it stops until someone removes an annotation.
		return failed("failed", synced.detail())
	case synced.is("False"):
		return notSynced(synced.detail())
	case ready == nil && isManagedResource(object):
		return notReady()
	case synced.number("observedGeneration") > 0:
		// Synced is current. A Ready that has not changed may keep an earlier generation.
		return checkKstatus(object)
	default:
		return checkConventions(object)
	}
}

// checkACK reads the conditions of AWS Controllers for Kubernetes. Only their newer releases
// write Ready, and they derive it from these.
func checkACK(object *unstructured.Unstructured) Verdict {
	terminal := findCondition(object, "ACK.Terminal")
	if terminal.is("True") {
		return failed("failed", terminal.detail())
	}
	recoverable := findCondition(object, "ACK.Recoverable")
	if recoverable.is("True") {
		return notSynced(recoverable.detail())
	}
	for _, conditionType := range []string{"ACK.ReferencesResolved", "ACK.ResourceSynced"} {
		condition := findCondition(object, conditionType)
		if condition != nil && !condition.is("True") {
			return notSynced(condition.detail())
		}
	}
	return checkConventions(object)
}

// checkConfigConnector tells the reasons of Ready apart. UpdateFailed is no failure: it also
// covers errors that clear by themselves, such as a permission that has yet to propagate.
func checkConfigConnector(object *unstructured.Unstructured) Verdict {
	ready := findCondition(object, "Ready")
	if !ready.is("False") {
		return checkConventions(object)
	}
	switch ready.text("reason") {
	case "ManagementConflict", "DependencyInvalid":
		return failed("failed", ready.detail())
	default:
		return notReady(ready.detail())
	}
}

// checkAzure fails on the severity Error, after which Azure Service Operator does not retry.
func checkAzure(object *unstructured.Unstructured) Verdict {
	ready := findCondition(object, "Ready")
	switch {
	case !ready.is("False") || ready.outdated(object):
		return checkConventions(object)
	case ready.text("severity") == "Error":
		return failed("failed", ready.detail())
	default:
		return notReady(ready.detail())
	}
}

func notSynced(detail string) Verdict { return waiting("waiting for it to be synced", detail) }
