package health

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// checkVolumeSnapshot waits until a volume can be restored from the snapshot. The snapshotter
// retries after an error, so one is no failure.
func checkVolumeSnapshot(snapshot *unstructured.Unstructured) Verdict {
	if statusOf(snapshot)["readyToUse"] == true {
		return Verdict{State: Ready}
	}
	lastError, _, _ := unstructured.NestedString(snapshot.Object, "status", "error", "message")
	return waiting("waiting for the snapshot to be ready to use", lastError)
}
