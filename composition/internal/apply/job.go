package apply

import (
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// A Job with a TTL can finish and vanish between two passes, and would then be run
// again. So it has Segue's finalizer until its outcome is in the stored Plan.

// clockSkew is how far this machine's clock may be from the control plane's.
const clockSkew = time.Minute

func heldJob(live *kube.Object) bool {
	return live.Ref().GroupKind() == kube.Jobs.GroupKind() && slices.Contains(live.GetFinalizers(), v1alpha1.Finalizer)
}

func otherFinalizers(live *kube.Object) []string {
	return slices.DeleteFunc(live.GetFinalizers(), func(finalizer string) bool { return finalizer == v1alpha1.Finalizer })
}

// settleJobs records the outcomes of a stage's Jobs, and then lets go of those that
// have finished or are being deleted.
func (s Set) settleJobs(ctx context.Context, owner owner, stage string, objects []*manifest.Object, results []Result) {
	for i, object := range objects {
		result := &results[i]
		if result.Err != nil || object.GroupKind() != kube.Jobs.GroupKind() || object.Policy.Mode == manifest.Shared {
			continue
		}
		if isStandIn(result.Live) {
			continue
		}
		c := s.child(owner, stage, object)
		c.entry.Finished = c.outcome(result.Live)
		s.Inventory.RecordJobOutcome(object.Ref, c.entry.Finished)
		if heldJob(result.Live) && (c.entry.Finished != nil || result.Live.Deleting()) {
			if result.Err = s.Store.StoreInventory(ctx); result.Err == nil {
				result.Live, result.Err = c.patch(ctx, result.Live, map[string]any{"finalizers": otherFinalizers(result.Live)})
			}
			if result.Action == Unchanged {
				result.Action = Refreshed
			}
		}
		if finished := c.standIn(); finished != nil && result.Err == nil && result.Live.Deleting() {
			result.Live = finished
		}
	}
}

// ReleaseJobFinalizers is for a pass that has not reached every stage. It lets go of the Jobs that
// are being deleted: the stage that waits may wait for their Namespace to go. Only its
// stage can record an outcome, so a Job that has one stays for as long as its Namespace.
// It says whether one does, since no watch shows when that Namespace is deleted.
func (s Set) ReleaseJobFinalizers(ctx context.Context) (holding bool, _ error) {
	for _, entry := range s.Inventory.Entries(func(entry plan.Entry) bool { return entry.GroupKind() == kube.Jobs.GroupKind() }) {
		live, _ := s.Cache.Child(ctx, kube.Jobs, entry.Namespace, entry.Name) // its stage reports a fault
		if live == nil || !live.Deleting() || !heldJob(live) || !s.owner().owns(live, entry) {
			continue
		}
		if ending(jobStatus(live)) != nil && !s.leavingNamespace(ctx, entry.Namespace) {
			holding = true
			continue
		}
		if err := s.Actor().RemoveFinalizer(ctx, kube.Jobs, live, v1alpha1.Finalizer); err != nil {
			return holding, fmt.Errorf("removing the finalizer from %s: %w", entry.Ref, err)
		}
	}
	return holding, nil
}

// outcome returns the record of a Job with a TTL that has finished as it is
// rendered, or else nil.
func (c child) outcome(live *kube.Object) *v1alpha1.FinishedJob {
	current := c.object.Policy.Mode == manifest.Once || live.Annotation(v1alpha1.AnnotationDigest) == c.digest
	if _, expires := c.object.TTL(); !expires || !current {
		return nil
	}
	if earlier := c.entry.Finished; earlier != nil && earlier.UID == live.GetUID() && earlier.Digest == c.object.Fingerprint {
		return earlier
	}
	status := jobStatus(live)
	if ending(status) == nil {
		return nil
	}
	return &v1alpha1.FinishedJob{Digest: c.object.Fingerprint, UID: live.GetUID(), Status: &apiextensionsv1.JSON{Raw: status}}
}

func jobStatus(live *kube.Object) []byte {
	status, _ := json.Marshal(live.Object["status"]) // decoded JSON always encodes
	return status
}

// ending returns the condition with which a Job has finished, or nil.
func ending(status []byte) *batchv1.JobCondition {
	var decoded batchv1.JobStatus
	if json.Unmarshal(status, &decoded) != nil {
		return nil
	}
	for _, condition := range decoded.Conditions {
		if condition.Status == corev1.ConditionTrue && (condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed) {
			return &condition
		}
	}
	return nil
}

// standIn returns what later stages see of a finished Job that is gone, or nil if
// it is to be run. A failed one that goes before its time was deleted by someone
// who wants another try.
func (c child) standIn() *kube.Object {
	finished := c.entry.Finished
	ttl, expires := c.object.TTL()
	if finished == nil || finished.Status == nil || !expires || finished.Digest != c.object.Fingerprint && c.object.Policy.Mode != manifest.Once {
		return nil
	}
	end := ending(finished.Status.Raw)
	if end == nil || end.Type == batchv1.JobFailed && time.Until(end.LastTransitionTime.Add(ttl)) > clockSkew {
		return nil
	}
	var status map[string]any
	if json.Unmarshal(finished.Status.Raw, &status) != nil {
		return nil
	}
	content := withMetadata(c.content, "uid", string(finished.UID))
	content["status"] = status
	return kube.NewObject(content)
}

func isStandIn(live *kube.Object) bool { return live.GetResourceVersion() == "" }
