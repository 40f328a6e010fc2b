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
)

// adopting takes the place of the digest between the two applies of an adoption, when the
// object is the facade's and its fields are not yet. It lets a later reconcile finish.
const adopting = "adopting"

// adopt makes an unowned object a child. Its first write succeeds only if the object is
// unchanged since it was read. So of two facades one wins, and a refusal changes nothing.
func (c child) adopt(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	adopt := c.adoptWithContent
	if c.desired.Object.Policy.KeepsLiveValues() {
		adopt = c.adoptKeepingContent
	}
	adopted, err := adopt(ctx, live)
	if err != nil || adopted.Annotation(v1alpha1.AnnotationKeptBy) == "" {
		return adopted, err
	}
	return c.patch(ctx, adopted, map[string]any{"annotations": map[string]any{v1alpha1.AnnotationKeptBy: nil}})
}

func (c child) adoptWithContent(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	content := maps.Clone(c.desired.Content())
	cloneField(cloneField(content, "metadata"), "annotations")[v1alpha1.AnnotationDigest] = adopting
	content, err := c.contentFor(ctx, live, content)
	if err != nil {
		return nil, err
	}
	claimed, err := c.write(ctx, live, onlyIfUnchanged(content, live))
	if err != nil {
		return nil, err
	}
	return c.applyManifest(ctx, claimed)
}

// adoptKeepingContent adopts an object that is applied once, by adding only metadata.
func (c child) adoptKeepingContent(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	if live.AppliedFields(c.owner.manager) != "" {
		// It was released, and an apply would remove the fields that Segue still manages.
		return c.patch(ctx, live, c.owner.missingMetadata(c.desired, live))
	}
	bare := c.owner.Desired(c.desired.Object.Bare(), c.desired.Stage)
	return c.send(ctx, onlyIfUnchanged(bare.Content(), live))
}

// onlyIfUnchanged returns a manifest whose apply fails if an object has changed since it was read.
func onlyIfUnchanged(content map[string]any, live *kube.Object) map[string]any {
	content = withMetadata(content, "uid", string(live.GetUID()))
	return withMetadata(content, "resourceVersion", live.GetResourceVersion())
}

// takeFields makes Segue the only manager of the fields that it has applied, and of those
// that kubectl applied. Both are then removed when the template lacks them.
func (c child) takeFields(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	entries, err := c.readFields(ctx, live)
	if err != nil {
		return nil, err
	}
	entries, err = takeOverFields(entries, c.owner.manager)
	if err != nil {
		return nil, fmt.Errorf("reading its managedFields: %w", err)
	}
	return c.patch(ctx, live, map[string]any{"managedFields": entries})
}

// takeOverFields returns the managedFields that takeFields stores.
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
			if isKubectlApply(entry) {
				taken = taken.Union(fields)
				continue
			}
			entry.FieldsV1, err = encodeFields(fields.Difference(applied))
			if err != nil {
				return nil, err
			}
		}
		result = append(result, entry)
	}
	own.FieldsV1, err = encodeFields(taken)
	return append(result, own), err
}

// isKubectlApply says whether an entry is that of kubectl apply, on the client or the server.
func isKubectlApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == "kubectl-client-side-apply" || appliedBy(entry, "kubectl")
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
