package compiler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
)

// defaultType is that of a stage which names none.
const defaultType = "jinja2"

// The fields of a stage that an error of resolving it can be about, for diag.InField.
var (
	TypeField      = fieldpath.Path{{Key: "type"}}
	VersionField   = fieldpath.Path{{Key: "version"}}
	configRefField = fieldpath.Path{{Key: "configref"}}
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
	// Expander finds the expander of a stage's type and version. Its error may name
	// TypeField or VersionField.
	Expander(ctx context.Context, name, version string) (Expander, error)
	// Object returns a configuration object, or nil.
	Object(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*kube.Object, error)
}

// Definition is a Composition's spec with all that it refers to. Equal
// definitions compile to programs that behave alike.
type Definition struct {
	Spec v1alpha1.CompositionSpec
	API  API

	// declared holds the stages and then the onDelete stages. stages has an item for each.
	declared []v1alpha1.Stage
	stages   []resolvedStage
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
	return resolve(ctx, library, spec, api, nil)
}

// ResolveRevision is Resolve with the configurations and digests that a revision
// holds. It leaves the schema out: the revision was checked against its own.
func ResolveRevision(ctx context.Context, library Library, stored v1alpha1.CompositionRevisionSpec, api API) (*Definition, error) {
	api.Schema = nil
	definition, err := resolve(ctx, library, v1alpha1.CompositionSpec{Content: stored.Content}, api, stored.Resolved)
	if err == nil {
		definition.Pin(stored.Resolved)
	}
	return definition, err
}

func resolve(ctx context.Context, library Library, spec v1alpha1.CompositionSpec, api API, stored []v1alpha1.ResolvedStage) (*Definition, error) {
	declared := revision.AllStages(spec.Content)
	definition := &Definition{Spec: spec, API: api, declared: declared, stages: make([]resolvedStage, len(declared))}
	for i, stage := range declared {
		resolved := &definition.stages[i]
		resolved.config = expanders.Config{
			Resource: api.Resource, Schema: api.Schema, Strict: stage.Strict, Reader: configReader{library},
			Library: spec.Library, Variables: variableNames(spec.Variables),
		}
		configuration := storedFor(stored, stage.Name).Configuration
		if configuration != nil {
			resolved.config.Object = configuration.Raw
		}
		resolved.err = resolved.resolve(ctx, library, stage)
		if errors.Is(resolved.err, kube.ErrStale) {
			return nil, resolved.err
		}
	}
	return definition, nil
}

func storedFor(stored []v1alpha1.ResolvedStage, stage string) v1alpha1.ResolvedStage {
	i := slices.IndexFunc(stored, func(s v1alpha1.ResolvedStage) bool { return s.Name == stage })
	if i >= 0 {
		return stored[i]
	}
	return v1alpha1.ResolvedStage{}
}

// Pin makes each stage fetch the same content, such as a chart, as it did for a revision.
func (d *Definition) Pin(stored []v1alpha1.ResolvedStage) {
	for i, stage := range d.declared {
		d.stages[i].config.Pin = storedFor(stored, stage.Name).Digest
	}
}

// Configurations returns a digest of the configurations that the stages refer to, or
// "" if there are none.
func (d *Definition) Configurations() string {
	resolved := d.Resolved(nil)
	if len(resolved) > 0 {
		return kube.Digest(resolved)
	}
	return ""
}

// Resolved returns what the stages refer to, for a revision. The digests come from
// the compiled program, and are left out if that is nil.
func (d *Definition) Resolved(program *Program) []v1alpha1.ResolvedStage {
	var all []v1alpha1.ResolvedStage
	for i, stage := range d.declared {
		resolved := v1alpha1.ResolvedStage{Name: stage.Name}
		object := d.stages[i].config.Object
		if object != nil {
			resolved.Configuration = &apiextensionsv1.JSON{Raw: object}
		}
		if program != nil {
			resolved.Digest = program.AllStages()[i].Description.Pin
		}
		if resolved.Configuration != nil || resolved.Digest != "" {
			all = append(all, resolved)
		}
	}
	return all
}

// Expanders identifies the definition's expanders, which are no part of a revision.
func (d *Definition) Expanders() string {
	var parts []string
	for _, stage := range d.stages {
		parts = append(parts, stage.expander.Identity, fmt.Sprint(stage.err))
	}
	return kube.Digest(parts)
}

func (r *resolvedStage) resolve(ctx context.Context, library Library, stage v1alpha1.Stage) (err error) {
	stageType := cmp.Or(stage.Type, defaultType)
	r.expander, err = library.Expander(ctx, stageType, cmp.Or(stage.Version, "latest"))
	if err != nil {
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
		return diag.InField(configRefField, fmt.Errorf("the expander %s has no configuration kind: use template in place of configref", stageType))
	}
	ref := kube.Ref{Kind: kind.Kind, Namespace: cmp.Or(stage.ConfigRef.Namespace, v1alpha1.SystemNamespace), Name: stage.ConfigRef.Name}
	if r.config.Object != nil {
		r.source = ref.String()
		return nil
	}
	object, err := library.Object(ctx, kind, ref.Namespace, ref.Name)
	if err != nil {
		return fmt.Errorf("reading %s: %w", ref, err)
	}
	if object == nil {
		return diag.InField(configRefField, fmt.Errorf("%s does not exist: create it, or correct the stage's configref", ref))
	}
	// Only the content counts, so that a new label or status causes no new compilation.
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
