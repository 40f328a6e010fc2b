package plan

import (
	"encoding/json"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Entry is an object of the inventory.
type Entry struct {
	kube.Ref

	Version string
	Stage   string
	// UID is empty until the object has been seen.
	UID types.UID
	// Fields is the digest of Segue's fields just after its last apply.
	Fields string
	// Digest identifies the manifest that was last applied. It is empty if that is not known,
	// or holds a Secret's value.
	Digest string
	// Restored says that name and label are enough to recognise the object.
	Restored bool
	// Stripped says that the server does not keep all of Segue's labels and annotations on the
	// object. Keep stands in for the annotation on-delete, if that is among them.
	Stripped, Keep bool
	// Offered says that the facade no longer renders the object, so that a related one may take it.
	Offered bool
	// Hook says that the object was made as a chart's hook.
	Hook bool
	// Finished is the outcome of a Job that its TTL may have removed, or a restore skipped.
	Finished *v1alpha1.FinishedJob

	// storedUID and storedFields are what the stored inventory has.
	storedUID    types.UID
	storedFields string
}

// JobMayExpire says whether the object is a finished Job that its TTL removes.
func (e Entry) JobMayExpire() bool { return e.Finished != nil && !e.Finished.NoTTL }

// HasSucceeded says whether the object is a Job that has completed.
func (e Entry) HasSucceeded() bool {
	var status batchv1.JobStatus
	return e.Finished != nil && e.Finished.Status != nil && json.Unmarshal(e.Finished.Status.Raw, &status) == nil &&
		slices.ContainsFunc(status.Conditions, func(condition batchv1.JobCondition) bool { return condition.Type == batchv1.JobComplete })
}
