package apply

import (
	"cmp"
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
	"github.com/segue-project/segue/composition/internal/plan"
)

// A Job with a TTL can finish and vanish between two reconciles, and would then be run
// again. So it has Segue's finalizer until its outcome is in the stored Plan.
//
// Backup tools do not restore a Job that has completed, so the Plan records every completion.

// clockSkew is how far this machine's clock may be from the control plane's.
const clockSkew = time.Minute

// hasJobFinalizer says whether an object is a Job that has Segue's finalizer.
func hasJobFinalizer(live *kube.Object) bool {
	return live.Ref().GroupKind() == kube.Jobs.GroupKind() && slices.Contains(live.GetFinalizers(), v1alpha1.Finalizer)
}

// otherFinalizers returns an object's finalizers without Segue's.
func otherFinalizers(live *kube.Object) []string {
	return slices.DeleteFunc(live.GetFinalizers(), func(finalizer string) bool { return finalizer == v1alpha1.Finalizer })
}

// recordJobOutcome records the outcome of a Job that has just been applied. If the Job has
// finished or is being deleted, it then stores the Plan and takes the finalizer off. It
// returns the Job's Result as it is after that.
func (c child) recordJobOutcome(ctx context.Context, result Result) Result {
	if isExpiredJob(result.Live) {
		return result
	}
	outcome := jobOutcome(c.desired, result.Live, c.entry.Finished)
	c.set.Inventory.RecordJobOutcome(c.ref(), outcome)
	if hasJobFinalizer(result.Live) && (outcome != nil || result.Live.Deleting()) {
		if result.Action == Unchanged {
			result.Action = Refreshed
		}
		result.Err = c.set.Store.StoreInventory(ctx)
		if result.Err == nil {
			result.Live, result.Err = c.patch(ctx, result.Live, map[string]any{"finalizers": otherFinalizers(result.Live)})
		}
	}
	if result.Err == nil && result.Live.Deleting() {
		result.Live = cmp.Or(expiredJob(c.desired, plan.Entry{Finished: outcome}, time.Now()), result.Live)
	}
	return result
}

// ReleaseJobFinalizers is for a reconcile that has not reached every stage. It takes Segue's
// finalizer off the Jobs that are being deleted, since the stage that waits may be waiting
// for their Namespace to go.
//
// Only a Job's own stage can record its outcome, so a finished Job keeps the finalizer unless
// its Namespace is being deleted. holding says that one has kept it. The caller must then
// requeue, since no watch shows when that Namespace is deleted.
func (s Set) ReleaseJobFinalizers(ctx context.Context) (holding bool, _ error) {
	for _, entry := range s.Inventory.Entries(func(entry plan.Entry) bool { return entry.GroupKind() == kube.Jobs.GroupKind() }) {
		live, _ := s.Cache.Child(ctx, kube.Jobs, entry.Namespace, entry.Name) // the Job's stage reports an error
		if live == nil || !live.Deleting() || !hasJobFinalizer(live) || !s.Owner().Owns(live, entry) {
			continue
		}
		if finalCondition(jobStatus(live)) != nil && !s.isNamespaceDeleted(ctx, entry.Namespace) {
			holding = true
			continue
		}
		if err := s.Actor().RemoveFinalizer(ctx, kube.Jobs, live, v1alpha1.Finalizer); err != nil {
			return holding, fmt.Errorf("removing the finalizer from %s: %w", entry.Ref, err)
		}
	}
	return holding, nil
}

// jobOutcome returns the record of a Job that has finished as it is rendered, and otherwise nil.
// A failed Job without a TTL gets none. recorded is what the inventory has so far.
func jobOutcome(desired Desired, live *kube.Object, recorded *v1alpha1.FinishedJob) *v1alpha1.FinishedJob {
	_, hasTTL := desired.Object.TTL()
	asRendered := desired.Object.Policy.KeepsLiveValues() || desired.wasAppliedTo(live)
	isRecorded := recorded != nil && recorded.UID == live.GetUID() && recorded.Digest == desired.Object.Fingerprint
	if isRecorded && (asRendered || desired.hasForgottenManifest(live)) {
		return recorded
	}
	if !asRendered {
		return nil
	}
	status := jobStatus(live)
	final := finalCondition(status)
	if final == nil || final.Type == batchv1.JobFailed && !hasTTL {
		return nil
	}
	return &v1alpha1.FinishedJob{Digest: desired.Object.Fingerprint, UID: live.GetUID(), Status: &apiextensionsv1.JSON{Raw: status}, NoTTL: !hasTTL}
}

func jobStatus(live *kube.Object) []byte {
	status, _ := json.Marshal(live.Object["status"]) // decoded JSON always encodes
	return status
}

// finalCondition returns the condition with which a Job has finished, or nil.
func finalCondition(status []byte) *batchv1.JobCondition {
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

// expiredJob returns what later stages see of a finished Job that its TTL has removed, or that a
// restore has skipped. It returns nil if the Job has to be run: it has no recorded outcome, its
// manifest has changed, or someone has deleted it to run it again. That is the case if it has no
// TTL, or if it failed and went before its TTL.
func expiredJob(desired Desired, entry plan.Entry, now time.Time) *kube.Object {
	recorded := entry.Finished
	if recorded == nil || recorded.Status == nil || desired.isShared() {
		return nil
	}
	ttl, hasTTL := desired.Object.TTL()
	mayHaveExpired := hasTTL && entry.JobMayExpire()
	if !mayHaveExpired && !entry.Restored {
		return nil
	}
	if recorded.Digest != desired.Object.Fingerprint && !desired.Object.Policy.KeepsLiveValues() {
		return nil
	}
	final := finalCondition(recorded.Status.Raw)
	if final == nil || final.Type == batchv1.JobFailed && final.LastTransitionTime.Add(ttl).Sub(now) > clockSkew {
		return nil
	}
	var status map[string]any
	if json.Unmarshal(recorded.Status.Raw, &status) != nil {
		return nil
	}
	content := withMetadata(desired.Content(), "uid", string(recorded.UID))
	content["status"] = status
	return kube.NewObject(content)
}

// isExpiredJob says whether an object comes from expiredJob, and not from a server.
func isExpiredJob(job *kube.Object) bool { return job.GetResourceVersion() == "" }

// isSkippedJob says whether an object stands for a Job that a restore has skipped. Its entry has
// to stay marked as restored, since only that tells it from a Job that someone has deleted.
func isSkippedJob(job *kube.Object, entry plan.Entry) bool {
	return entry.Restored && entry.Finished != nil && isExpiredJob(job)
}
