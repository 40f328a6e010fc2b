package apply

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// adopting stands for the digest of a child that is the facade's, and whose fields
// are not yet. It lets a later pass finish an adoption.
const adopting = "adopting"

// unowned says whether an object is free to be adopted.
func (o owner) unowned(live *kube.Object) bool {
	set, name := live.Label(plan.MemberLabel), live.Annotation(v1alpha1.AnnotationOwner)
	return (set == "" || set == o.setID) && (name == "" || name == o.name) &&
		metav1.GetControllerOf(live) == nil && !live.Deleting() && !shared(live)
}

// adopt makes an unowned object a child. The first write holds only if the object
// is as it was judged, so of two facades one wins, and a refusal changes nothing.
func (c child) adopt(ctx context.Context, live *kube.Object) Result {
	content := maps.Clone(c.content)
	cloneField(cloneField(content, "metadata"), "annotations")[v1alpha1.AnnotationDigest] = adopting
	var err error
	once := c.object.Policy.Mode == manifest.Once
	if once && live.AppliedFields(c.owner.manager) != "" {
		// It was released, and an apply would remove the fields that Segue still manages.
		live, err = c.patch(ctx, live, c.missingMarks(live))
		return Result{Live: live, Action: Adopted, Err: err}
	}
	if once {
		content, _ = c.owner.mark(c.object.Bare(), c.stage)
	} else if content, err = c.leaveIgnored(ctx, live, content); err != nil {
		return Result{Err: err}
	}
	content = withMetadata(withMetadata(content, "uid", string(live.GetUID())), "resourceVersion", live.GetResourceVersion())
	if live, err = c.send(ctx, content); err == nil && !once {
		live, err = c.update(ctx, live)
	}
	return Result{Live: live, Action: Adopted, Err: err}
}

// takeFields makes Segue the only manager of the fields that it has applied, so
// that they go when they leave the template, and of those that kubectl applied.
func (c child) takeFields(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	entries, err := c.readFields(ctx, live)
	if err != nil {
		return nil, err
	}
	if entries, err = takeOverFields(entries, c.owner.manager); err != nil {
		return nil, fmt.Errorf("reading its managedFields: %w", err)
	}
	return c.patch(ctx, live, map[string]any{"managedFields": entries})
}

func takeOverFields(entries []metav1.ManagedFieldsEntry, manager string) ([]metav1.ManagedFieldsEntry, error) {
	index := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return appliedBy(entry, manager) })
	if index < 0 {
		return entries, nil
	}
	own := entries[index]
	applied, err := fieldsOf(own)
	if err != nil {
		return nil, err
	}
	taken := applied
	var result []metav1.ManagedFieldsEntry
	for _, entry := range slices.Delete(slices.Clone(entries), index, index+1) {
		// The names of fields mean nothing across versions.
		if entry.Subresource == "" && entry.APIVersion == own.APIVersion {
			fields, err := fieldsOf(entry)
			if err != nil {
				return nil, err
			}
			if entry.Manager == "kubectl-client-side-apply" || appliedBy(entry, "kubectl") {
				taken = taken.Union(fields)
				continue
			}
			if entry.FieldsV1, err = encodeFields(fields.Difference(applied)); err != nil {
				return nil, err
			}
		}
		result = append(result, entry)
	}
	own.FieldsV1, err = encodeFields(taken)
	return append(result, own), err
}

func appliedBy(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	set := &fieldpath.Set{}
	if entry.FieldsV1 == nil {
		return set, nil
	}
	return set, set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes()))
}

func encodeFields(set *fieldpath.Set) (*metav1.FieldsV1, error) {
	raw, err := set.ToJSON()
	return metav1.NewFieldsV1(string(raw)), err
}
