package render

import (
	"context"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/redact"
)

// ObjectsOf returns the objects of a text that a Plan has stored, but for those in which
// anything is redacted. A text that cannot be parsed has none.
func (r *Renderer) ObjectsOf(ctx context.Context, stored v1alpha1.StageText) []*manifest.Object {
	output := &Output{text: []byte(stored.Manifest)}
	// The text has no Secret's value to learn, only the word that stands for one.
	if output.parse(ctx, &redact.Secrets{}) != nil || r.resolveMappings(ctx, output) != nil {
		return nil
	}
	redacted := &redact.Secrets{}
	redacted.Add(redact.Redacted)
	return slices.DeleteFunc(output.Objects, func(object *manifest.Object) bool { return redacted.AreIn(object.Content) })
}
