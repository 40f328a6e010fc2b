package health

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// checkPostgresCluster reads the phase of a CloudNativePG Cluster. Its Ready condition is
// derived from the phase, says less, and is absent from the first status.
func checkPostgresCluster(cluster *unstructured.Unstructured) Verdict {
	phase := statusOf(cluster).text("phase")
	reason := statusOf(cluster).text("phaseReason")
	switch phase {
	case "Cluster in healthy state":
		return checkConventions(cluster)
	case "Waiting for user action":
		return waiting("waiting for someone to act", reason)
	case "Cluster is unrecoverable and needs manual intervention",
		"Invalid cluster definition",
		"Cluster cannot execute instance online upgrade due to missing architecture binary":
		return failed("failed", phase, reason)
	default:
		return notReady(phase, reason)
	}
}

// checkPostgresObject reads status.applied of something that CloudNativePG creates inside
// PostgreSQL. In a replica cluster there is nothing to apply, and the status lacks that field.
func checkPostgresObject(object *unstructured.Unstructured) Verdict {
	status := statusOf(object)
	switch {
	case len(status) == 0:
		return noStatus()
	case status["applied"] == false:
		return waiting("waiting for it to be applied", status.text("message"))
	default:
		return Verdict{State: Ready}
	}
}
