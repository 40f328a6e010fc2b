package apply

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/kube"
)

// A child of kro becomes the facade's as one of another facade does: in one write of its metadata,
// which names the resource version that was read. So it is always either kro's or Segue's.

// Inherits says whether kro made an object for the facade, and the Composition takes over from kro.
func (o Owner) Inherits(live *kube.Object) bool {
	annotation := live.Annotation(v1alpha1.AnnotationOwner)
	return o.instance.Has(live) && (annotation == "" || annotation == o.name) && !isShared(live)
}

// inherit makes a child of kro the facade's, and then applies its manifest.
func (c child) inherit(ctx context.Context, live *kube.Object) Result {
	entries, err := c.readFields(ctx, live)
	if err != nil {
		return Result{Err: err}
	}
	patch := withoutKroMarks(c.owner.missingMetadata(c.desired, live), live)
	entries = c.owner.inheritFields(entries)
	patch["managedFields"] = entries
	taken, err := c.patch(ctx, live, patch)
	if err != nil {
		return Result{Err: err}
	}
	if c.set.dryRun {
		taken = taken.WithManagedFields(entries) // the dry run of a patch keeps the old managers
	}
	result := c.execute(ctx, taken, c.decide(taken))
	if result.Action != Replaced {
		result.Action = Adopted
	}
	return result
}

// inheritFields returns managedFields in which the facade has applied what kro has. Other
// managers keep their fields, as they did under kro.
//
// The entry also gets the digest annotation, which only a later apply sets. kro may have applied
// nothing but its own marks, as to a Namespace. The server would then drop the entry with them, and
// nothing would prove the object to be the facade's.
func (o Owner) inheritFields(entries []metav1.ManagedFieldsEntry) []metav1.ManagedFieldsEntry {
	digest := map[string]any{"f:metadata": map[string]any{"f:annotations": map[string]any{"f:" + v1alpha1.AnnotationDigest: map[string]any{}}}}
	entries = slices.DeleteFunc(slices.Clone(entries), o.manages)
	for i, entry := range entries {
		if isKroApply(entry) {
			entry.Manager = o.manager
			entries[i] = withFields(entry, kube.Merge(decodeFields(entry), digest))
		}
	}
	return entries
}

func isKroApply(entry metav1.ManagedFieldsEntry) bool { return appliedBy(entry, kro.Manager) }

// withoutKroMarks returns a merge patch of metadata that also takes kro's marks off a child.
func withoutKroMarks(patch map[string]any, live *kube.Object) map[string]any {
	patch = maps.Clone(patch)
	for field, removed := range kro.UnmarkChild(live) {
		maps.Copy(cloneField(patch, field), removed)
	}
	return patch
}

// ReleaseInherited releases a child of kro that is in no inventory. It is left like a child that
// was kept, so the facade takes it back if a stage comes to render it.
func (s Set) ReleaseInherited(ctx context.Context, kind kube.Kind, ref kube.Ref) error {
	owner := s.Owner()
	live, entries, err := s.Actor().GetWithFields(ctx, kind, ref.Namespace, ref.Name)
	if live == nil || !owner.Inherits(live) {
		return err
	}
	patch := owner.releasePatch(live, true)
	patch["managedFields"] = owner.inheritFields(entries)
	_, err = s.Actor().PatchMetadata(ctx, kind, live, patch)
	if kube.IsAbsent(err) || isChanged(err) {
		return kube.Stale(err)
	}
	return err
}
