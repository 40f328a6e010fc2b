package apply

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Desired is a rendered object as it is to be applied.
type Desired struct {
	Object *manifest.Object
	Stage  string
	// Digest identifies the manifest with the ownership metadata. A shared object has neither.
	Digest string

	owner Owner
	// recorded is the digest last applied to a child from which the server strips its annotations.
	recorded string
	stripped bool
}

func (d Desired) isShared() bool { return d.Object.Policy.Mode == manifest.Shared }

// wasAppliedTo says whether this very manifest was the last that Segue applied to an object.
func (d Desired) wasAppliedTo(live *kube.Object) bool {
	return cmp.Or(DigestOf(live), d.recorded) == d.Digest
}

// hasForgottenManifest says that nothing tells which manifest a stripped child was last given. A
// restart loses the digest of one that holds a Secret's value.
func (d Desired) hasForgottenManifest(live *kube.Object) bool {
	return d.stripped && d.recorded == "" && DigestOf(live) == ""
}

// Desired returns a rendered object as the facade is to apply it.
func (o Owner) Desired(object *manifest.Object, stage string) Desired {
	desired := Desired{Object: object, Stage: stage, owner: o}
	if desired.isShared() {
		return desired
	}
	type key struct {
		owner Owner
		stage string
	}
	desired.Digest = object.Memo(key{o, stage}, func() string {
		digested, _, _ := o.withOwnership(object, stage)
		for _, ignored := range object.Policy.Ignored {
			digested, _ = ignored.Without(digested)
		}
		return digestPrefix(object.Ref) + kube.Digest(digested)
	})
	return desired
}

// Content returns the manifest to send. Most reconciles need only its digest.
func (d Desired) Content() map[string]any {
	if d.isShared() {
		return d.Object.Content
	}
	content, labels, annotations := d.owner.withOwnership(d.Object, d.Stage)
	annotations[v1alpha1.AnnotationDigest] = d.Digest + "." + encodeRecord(withoutPaths(d.Object.Content, d.Object.Policy.Ignored))
	if d.owner.shard != shard.Default {
		labels[v1alpha1.LabelShard] = string(d.owner.shard)
	}
	return content
}

// withOwnership returns a copy of a manifest with the ownership metadata that its digest covers.
func (o Owner) withOwnership(object *manifest.Object, stage string) (content, labels, annotations map[string]any) {
	content = maps.Clone(object.Content)
	metadata := cloneField(content, "metadata")
	labels = cloneField(metadata, "labels")
	annotations = cloneField(metadata, "annotations")
	labels[plan.MemberLabel] = o.setID
	labels[v1alpha1.LabelStage] = stage
	annotations[v1alpha1.AnnotationOwner] = o.name
	if o.takenOver {
		annotations[v1alpha1.AnnotationTakenOver] = "true"
	}
	reference := o.referenceFor(object)
	if reference != nil {
		appendTo(metadata, "ownerReferences", map[string]any{
			"apiVersion": reference.APIVersion, "kind": reference.Kind, "name": reference.Name, "uid": string(reference.UID),
		})
	}
	if _, ok := object.TTL(); ok {
		appendTo(metadata, "finalizers", v1alpha1.Finalizer)
	}

	// The digest leaves out the shard, so that a move to another is no change of the manifest.
	delete(labels, v1alpha1.LabelShard)
	delete(annotations, v1alpha1.AnnotationDigest)
	return content, labels, annotations
}

// digestPrefix ties a child's digest to its kind and name, so that a copy proves nothing.
func digestPrefix(ref kube.Ref) string { return kube.Digest(ref)[:8] + "-" }

// referenceFor returns the owner reference that a child is to have, or nil. A kept child and
// one outside the Plan's namespace get none, since the garbage collector would delete them.
func (o Owner) referenceFor(object *manifest.Object) *metav1.OwnerReference {
	if o.planUID == "" || object.Policy.Keep || object.Namespace != o.plan.Namespace {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: o.plan.Kind, Name: o.plan.Name, UID: o.planUID}
}

// otherOwners returns a child's owner references without those to the Plan, and says whether
// it had one of those.
func (o Owner) otherOwners(live *kube.Object) (others []metav1.OwnerReference, namesPlan bool) {
	all := live.GetOwnerReferences()
	count := len(all)
	others = slices.DeleteFunc(all, func(reference metav1.OwnerReference) bool {
		return reference.APIVersion == v1alpha1.GroupVersion.String() && reference.Kind == o.plan.Kind && reference.Name == o.plan.Name
	})
	return others, len(others) < count
}

// missingMetadata returns the merge patch that gives a child the ownership metadata, the on-delete
// annotation and the label protected that it lacks. The patch is empty if it lacks none.
func (o Owner) missingMetadata(desired Desired, live *kube.Object) map[string]any {
	missing := map[string]any{}
	if live.Label(plan.MemberLabel) != o.setID || live.Label(v1alpha1.LabelStage) != desired.Stage || !o.shard.Matches(live) {
		labels := o.shard.Patch()
		labels[plan.MemberLabel] = o.setID
		labels[v1alpha1.LabelStage] = desired.Stage
		missing["labels"] = labels
	}
	rendered := kube.NewObject(desired.Object.Content)
	if value := rendered.Label(v1alpha1.LabelProtected); value != "" && manifest.Protected(rendered) != manifest.Protected(live) {
		cloneField(missing, "labels")[v1alpha1.LabelProtected] = value
	}

	annotations := map[string]any{}
	if live.Annotation(v1alpha1.AnnotationOwner) != o.name {
		annotations[v1alpha1.AnnotationOwner] = o.name
	}
	if o.takenOver && live.Annotation(v1alpha1.AnnotationTakenOver) == "" {
		annotations[v1alpha1.AnnotationTakenOver] = "true"
	}
	if desired.Object.Policy.Keep && !manifest.Kept(live) {
		annotations[v1alpha1.AnnotationOnDelete] = manifest.Keep
	}
	if len(annotations) > 0 {
		missing["annotations"] = annotations
	}

	others, namesPlan := o.otherOwners(live)
	wanted := o.referenceFor(desired.Object)
	switch {
	case wanted == nil && namesPlan:
		missing["ownerReferences"] = others
	case wanted != nil && !slices.Contains(live.GetOwnerReferences(), *wanted):
		missing["ownerReferences"] = append(others, *wanted)
	}
	return missing
}

// releasePatch returns the merge patch that takes the ownership metadata off a child. With kept,
// the facade may take it back.
func (o Owner) releasePatch(live *kube.Object, kept bool) map[string]any {
	annotations := map[string]any{v1alpha1.AnnotationOwner: nil, v1alpha1.AnnotationDigest: nil, v1alpha1.AnnotationTakenOver: nil, v1alpha1.AnnotationKeptBy: nil}
	if kept {
		annotations[v1alpha1.AnnotationKeptBy] = o.keptBy(live.Ref())
	}
	patch := map[string]any{
		"labels":      map[string]any{plan.MemberLabel: nil, v1alpha1.LabelStage: nil, v1alpha1.LabelShard: nil},
		"annotations": annotations,
	}
	others, namesPlan := o.otherOwners(live)
	if namesPlan {
		patch["ownerReferences"] = others
	}
	if hasJobFinalizer(live) {
		patch["finalizers"] = otherFinalizers(live)
	}
	if o.Inherits(live) {
		return withoutKroMarks(patch, live)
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
