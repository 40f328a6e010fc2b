package render

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/facadeschema"
)

// schemaMismatch says why an object can never have an absent field. It returns "" if the
// object may have it, or if its schema is not known.
func (r *Renderer) schemaMismatch(ctx context.Context, absent absentField) string {
	gvk := absent.object.GroupVersionKind()
	steps := make([]facadeschema.Step, len(absent.field))
	for i, step := range absent.field {
		steps[i] = facadeschema.Key(step.Key)
		if step.InList {
			steps[i] = facadeschema.Item()
		}
	}
	mismatch, ok := errors.AsType[*facadeschema.Mismatch](r.schemaOf(ctx, gvk).Called(gvk.Kind).Check(steps...))
	// If the object has a step that the schema lacks, the cluster is newer than the Go types.
	if !ok || mismatch.Step < absent.present {
		return ""
	}
	return mismatch.In(gvk.Kind)
}

// schemaOf returns the schema of a kind. That allows every field if the kind's status keeps
// unknown fields, or if its CRD cannot be read.
func (r *Renderer) schemaOf(ctx context.Context, gvk schema.GroupVersionKind) facadeschema.Field {
	goType := kube.BuiltInTypes()[gvk]
	if goType != nil {
		return facadeschema.OfType(goType)
	}
	kind, err := r.Cluster.Kind(ctx, gvk)
	if err != nil {
		return facadeschema.Field{}
	}
	crd, err := r.Cluster.CRDOf(ctx, kind)
	if err != nil || crd == nil || crd.Spec.PreserveUnknownFields {
		return facadeschema.Field{}
	}
	root, err := facadeschema.Parse(crdschema.OpenAPI(crd, gvk.Version))
	// No schema declares a field of this name, so only an open status allows it.
	if err != nil || root.Check(facadeschema.Key("status"), facadeschema.Key(cause.ComputedKey)) == nil {
		return facadeschema.Field{}
	}
	return root
}
