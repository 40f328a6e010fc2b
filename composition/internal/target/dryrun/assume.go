package dryrun

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Assume works out the result of an apply for which the server cannot make a dry run, as in
// a namespace that is still to be created. before is nil for a new object.
func (t *Target) Assume(ctx context.Context, object *manifest.Object, before *kube.Object) (apply.Result, error) {
	if before == nil {
		return apply.Result{Live: Created(object.Content), Action: apply.Created}, nil
	}
	kind, _, err := t.Snapshot.StoredKind(ctx, object.Kind)
	if err != nil {
		return apply.Result{}, err
	}
	_, managers, err := t.Set.Actor().GetWithFields(ctx, kind, object.Namespace, object.Name)
	return apply.Result{Before: before, Live: Reapplied(before, object.Content, managers), Action: apply.Updated}, err
}

// Created returns a manifest with the metadata that the server gives every new object.
func Created(content map[string]any) *kube.Object {
	object := kube.NewObject(runtime.DeepCopyJSON(content))
	object.SetUID(uuid.NewUUID())
	object.SetGeneration(1)
	object.SetCreationTimestamp(metav1.Now())
	return object
}

// Reapplied returns a live object after a manifest has taken the place of the one that was
// last applied, whichever tool did that. What others have set stays. If the managers do not
// show what was applied, the manifest replaces the whole spec.
func Reapplied(live *kube.Object, content map[string]any, managers []metav1.ManagedFieldsEntry) *kube.Object {
	appliers := slices.DeleteFunc(slices.Clone(managers), func(entry metav1.ManagedFieldsEntry) bool {
		applied := entry.Operation == metav1.ManagedFieldsOperationApply || entry.Manager == "kubectl-client-side-apply"
		return !applied || entry.Subresource != ""
	})
	kept := live.Object
	if len(appliers) == 0 {
		kept = kube.Merge(kept, map[string]any{"spec": nil})
	}
	return kube.NewObject(kube.Merge(apply.Withdraw(kept, content, appliers), content))
}

// Remade returns the object that the manifest next would make, going by the live one that
// the manifest old has made. It keeps the values that the server has filled in.
func Remade(live *kube.Object, old, next map[string]any) *kube.Object {
	return kube.NewObject(kube.Merge(kube.Merge(live.Object, removals(old, next)), next))
}

// removals returns a merge patch that removes the fields of old that next lacks.
func removals(old, next map[string]any) map[string]any {
	patch := map[string]any{}
	for key, value := range old {
		from, fromMap := value.(map[string]any)
		to, toMap := next[key].(map[string]any)
		if fromMap && toMap {
			patch[key] = removals(from, to)
		} else if next[key] == nil {
			patch[key] = nil
		}
	}
	return patch
}
