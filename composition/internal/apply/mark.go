package apply

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// mark returns the manifest to apply, with the owner's marks and its own digest.
func (o owner) mark(object *manifest.Object, stage string) (content map[string]any, digest string) {
	content = maps.Clone(object.Content)
	metadata := cloneField(content, "metadata")
	labels, annotations := cloneField(metadata, "labels"), cloneField(metadata, "annotations")
	labels[plan.MemberLabel], labels[v1alpha1.LabelStage] = o.setID, stage
	annotations[v1alpha1.AnnotationOwner] = o.name
	if o.takenOver {
		annotations[v1alpha1.AnnotationTakenOver] = "true"
	}
	if reference := o.referenceFor(object); reference != nil {
		appendTo(metadata, "ownerReferences", map[string]any{
			"apiVersion": reference.APIVersion, "kind": reference.Kind, "name": reference.Name, "uid": string(reference.UID),
		})
	}
	if _, expires := object.TTL(); expires {
		appendTo(metadata, "finalizers", v1alpha1.Finalizer)
	}
	// The digest leaves out the shard, so that a move is no change of the manifest.
	delete(labels, v1alpha1.LabelShard)
	delete(annotations, v1alpha1.AnnotationDigest)
	counted := content
	for _, path := range object.Policy.Ignored {
		counted, _ = path.Without(counted)
	}
	digest = identity(object.Ref) + kube.Digest(counted)
	annotations[v1alpha1.AnnotationDigest] = digest
	if o.shard != shard.Default {
		labels[v1alpha1.LabelShard] = string(o.shard)
	}
	return content, digest
}

// identity begins a child's digest, and ties it to the child's kind and name.
func identity(ref kube.Ref) string { return kube.Digest(ref)[:8] + "-" }

// referenceFor returns the owner reference that a child is to have, or nil. The
// garbage collector would delete a kept child, and one outside the Plan's namespace.
func (o owner) referenceFor(object *manifest.Object) *metav1.OwnerReference {
	if o.planUID == "" || object.Policy.Keep || object.Namespace != o.plan.Namespace {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: o.plan.Kind, Name: o.plan.Name, UID: o.planUID}
}

// otherOwners returns a child's owner references but for those to the Plan, and
// says whether it had one.
func (o owner) otherOwners(live *kube.Object) ([]metav1.OwnerReference, bool) {
	all := live.GetOwnerReferences()
	count := len(all)
	others := slices.DeleteFunc(all, func(reference metav1.OwnerReference) bool {
		return reference.APIVersion == v1alpha1.GroupVersion.String() && reference.Kind == o.plan.Kind && reference.Name == o.plan.Name
	})
	return others, len(others) < count
}

// unmark returns the patch of metadata that releases a child.
func (o owner) unmark(live *kube.Object) map[string]any {
	patch := map[string]any{
		"labels":      map[string]any{plan.MemberLabel: nil, v1alpha1.LabelStage: nil, v1alpha1.LabelShard: nil},
		"annotations": map[string]any{v1alpha1.AnnotationOwner: nil, v1alpha1.AnnotationDigest: nil, v1alpha1.AnnotationTakenOver: nil},
	}
	if others, had := o.otherOwners(live); had {
		patch["ownerReferences"] = others
	}
	if heldJob(live) {
		patch["finalizers"] = otherFinalizers(live)
	}
	return patch
}

// cloneField replaces a map within parent by a copy, and returns the copy.
func cloneField(parent map[string]any, field string) map[string]any {
	original, _ := parent[field].(map[string]any)
	clone := make(map[string]any, len(original)+2)
	maps.Copy(clone, original)
	parent[field] = clone
	return clone
}

// appendTo replaces a list within parent by a longer copy.
func appendTo(parent map[string]any, field string, item any) {
	original, _ := parent[field].([]any)
	parent[field] = append(slices.Clip(original), item)
}

// withMetadata returns a copy of a manifest that has one more field of metadata.
func withMetadata(content map[string]any, field string, value any) map[string]any {
	content = maps.Clone(content)
	cloneField(content, "metadata")[field] = value
	return content
}
