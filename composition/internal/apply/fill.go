package apply

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// fill returns a live object's content with the keys of a manifest that it lacks, and their paths.
// A list is one value. It changes neither argument.
func fill(live, manifest map[string]any) (filled map[string]any, lacking []fieldpath.Path) {
	manifest = maps.Clone(manifest)
	delete(manifest, "status")
	metadata := cloneField(manifest, "metadata")
	maps.DeleteFunc(metadata, func(key string, _ any) bool { return key != "labels" && key != "annotations" })
	// These reach the object as ownership metadata, or say how the manifest is applied.
	delete(cloneField(metadata, "labels"), v1alpha1.LabelProtected)
	for _, key := range []string{v1alpha1.AnnotationApply, v1alpha1.AnnotationOnDelete, v1alpha1.AnnotationIgnoreFields, v1alpha1.AnnotationReadyIf} {
		delete(cloneField(metadata, "annotations"), key)
	}
	return fillAt(nil, live, manifest)
}

func fillAt(at fieldpath.Path, live, manifest map[string]any) (filled map[string]any, lacking []fieldpath.Path) {
	filled = make(map[string]any, len(live))
	maps.Copy(filled, live)
	for _, key := range slices.Sorted(maps.Keys(manifest)) {
		wanted, isMap := manifest[key].(map[string]any)
		present, hasMap := live[key].(map[string]any)
		_, has := live[key]
		switch {
		case isMap && (hasMap || !has):
			if inner, paths := fillAt(at.Key(key), present, wanted); len(paths) > 0 {
				filled[key], lacking = inner, append(lacking, paths...)
			}
		case !has && isStored(at, manifest[key]):
			filled[key], lacking = manifest[key], append(lacking, at.Key(key))
		}
	}
	return filled, lacking
}

// isStored is false for an empty value that the server may leave out, and would then lack for ever.
func isStored(in fieldpath.Path, value any) bool {
	list, isList := value.([]any)
	isData := len(in) == 1 && (in[0].Key == "data" || in[0].Key == "binaryData")
	return value != nil && (isData || !reflect.ValueOf(value).IsZero() && (!isList || len(list) > 0))
}

// sendFill fails if the object has changed since it was read, so it overwrites nobody's value.
func (c child) sendFill(ctx context.Context, live *kube.Object, decision Decision) (*kube.Object, error) {
	filled, err := c.set.Actor().Update(ctx, c.kind(), live, c.owner.updater(), decision.Content)
	c.recordWrite(filled, err)
	if err != nil || len(decision.Metadata) == 0 {
		return filled, err
	}
	return c.patch(ctx, filled, decision.Metadata)
}
