package render

import (
	"maps"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// controls lists the labels and annotations of a facade that templates do not see. Many templates
// copy those maps. These keys would then restart Pods, or protect and move the wrong objects.
var controls = map[string][]string{
	"labels": {v1alpha1.LabelProtected},
	"annotations": {
		v1alpha1.AnnotationProtectedBy, v1alpha1.AnnotationHasReaders, v1alpha1.AnnotationSkipOnDelete,
		v1alpha1.AnnotationHandOverTo, v1alpha1.AnnotationTakeFrom, v1alpha1.AnnotationResume, v1alpha1.AnnotationConversionData,
	},
}

// WithoutControls returns a facade as templates see it. That is the facade itself if it has
// nothing to hide.
func WithoutControls(facade *kube.Object) *kube.Object {
	for field, keys := range controls {
		metadata, _ := facade.Object["metadata"].(map[string]any)
		entries, _ := metadata[field].(map[string]any)
		if !slices.ContainsFunc(keys, func(key string) bool { return entries[key] != nil }) {
			continue
		}
		entries, metadata = maps.Clone(entries), maps.Clone(metadata)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return slices.Contains(keys, key) })
		metadata[field] = entries
		if len(entries) == 0 {
			delete(metadata, field)
		}
		content := maps.Clone(facade.Object)
		content["metadata"] = metadata
		facade = kube.NewObject(content)
	}
	return facade
}
