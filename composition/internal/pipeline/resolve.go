package pipeline

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
)

// Expander is an expander, with what a stage needs to know to use it.
type Expander struct {
	expanders.Expander

	// ConfigKind is the kind that a stage's configref names, if there is one.
	ConfigKind schema.GroupVersionKind
	// Identity changes when the expander is no longer the same one.
	Identity string
	// Remote says that the expander runs in another process.
	Remote bool
}

// Library holds what a Composition refers to.
type Library interface {
	// Expander finds the expander of a stage's type and version.
	Expander(ctx context.Context, name, version string) (Expander, error)
	// Object returns a configuration object, or nil.
	Object(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*kube.Object, error)
}

// Definition is a Composition's spec with all that it refers to. Equal
// definitions compile to programs that behave alike.
type Definition struct {
	Spec v1alpha1.CompositionSpec
	API  API

	stages []resolvedStage
}

// API is the facade kind that a Composition serves.
type API struct {
	// Resource is the plural of the kind.
	Resource string
	// Schema is the OpenAPI v3 schema of a facade, as JSON. It is empty if the
	// CRD is missing or cannot be made.
	Schema []byte
	// ClusterScoped says that facades have no namespace.
	ClusterScoped bool
}

type resolvedStage struct {
	expander Expander
	config   expanders.Config
	// source names the configuration object, for messages.
	source string
	err    error
}

// Resolve looks up the expanders and configurations of a Composition's stages.
// What it cannot find, Compile reports.
func Resolve(ctx context.Context, library Library, spec v1alpha1.CompositionSpec, api API) (*Definition, error) {
	definition := &Definition{Spec: spec, API: api, stages: make([]resolvedStage, len(spec.Expanders))}
	for i, stage := range spec.Expanders {
		resolved := &definition.stages[i]
		resolved.config = expanders.Config{Resource: api.Resource, Schema: api.Schema, Strict: stage.Strict, Reader: configReader{library}}
		if resolved.err = resolved.resolve(ctx, library, stage); errors.Is(resolved.err, kube.ErrStale) {
			return nil, resolved.err
		}
	}
	return definition, nil
}

func (r *resolvedStage) resolve(ctx context.Context, library Library, stage v1alpha1.Stage) (err error) {
	stageType := cmp.Or(stage.Type, "jinja2")
	if r.expander, err = library.Expander(ctx, stageType, cmp.Or(stage.Version, "latest")); err != nil {
		return err
	}
	if stage.ConfigRef == nil {
		r.config.Template = stage.Template
		if stage.Jinja2 != nil && stage.Jinja2.Template != "" {
			r.config.Template = stage.Jinja2.Template
		}
		return nil
	}

	kind := r.expander.ConfigKind
	if kind.Kind == "" {
		return fmt.Errorf("the expander %s has no configuration kind: use template in place of configref", stageType)
	}
	ref := kube.Ref{Kind: kind.Kind, Namespace: cmp.Or(stage.ConfigRef.Namespace, v1alpha1.SystemNamespace), Name: stage.ConfigRef.Name}
	object, err := library.Object(ctx, kind, ref.Namespace, ref.Name)
	if err != nil {
		return fmt.Errorf("reading %s: %w", ref, err)
	}
	if object == nil {
		return fmt.Errorf("%s does not exist: create it, or correct the stage's configref", ref)
	}
	// Only the content counts, so that a new label or status compiles nothing anew.
	content := maps.Clone(object.Object)
	delete(content, "status")
	content["metadata"] = map[string]any{"namespace": ref.Namespace, "name": ref.Name}
	r.source = ref.String()
	r.config.Object, err = json.Marshal(content)
	return err
}

// Digest identifies the definition.
func (d *Definition) Digest() string {
	parts := []any{d.Spec, d.API}
	for _, stage := range d.stages {
		parts = append(parts, stage.expander.Identity, stage.config.Object, fmt.Sprint(stage.err))
	}
	return kube.Digest(parts)
}

// configReader lets an expander read what its configuration names, such as the
// Secret for a registry.
type configReader struct{ library Library }

// Read implements expanders.Reader.
func (r configReader) Read(ctx context.Context, query expanders.Query) ([]map[string]any, error) {
	if query.Name == "" {
		return nil, errors.New("a configuration can refer to objects only by name")
	}
	kind := schema.GroupVersionKind{Group: query.Group, Version: query.Version, Kind: query.Kind}
	object, err := r.library.Object(ctx, kind, query.Namespace, query.Name)
	if object == nil {
		return nil, err
	}
	return []map[string]any{object.Object}, nil
}
