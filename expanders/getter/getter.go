// Package getter is the expander that passes fields of live objects on to later
// stages.
//
// It reads only through the Input's Reader, and only in the facade's namespace.
// It gives all of its values or none: anything that is missing means waiting.
package getter

import (
	"context"
	"errors"
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
)

// New returns the getter expander.
func New() expanders.Expander { return expander{} }

type expander struct{}

type program struct {
	sources []source
}

type source struct {
	name   string
	ref    v1alpha1.GetterResourceRef
	fields []field
}

type field struct {
	v1alpha1.GetterFieldRef
	parsed fieldpath.Path
}

func (expander) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	var spec v1alpha1.GetterConfigurationSpec
	document, err := specdoc.Decode(config, "GetterConfiguration", &spec)
	if err != nil {
		return nil, err
	}
	compiled := &program{}
	names := map[string]bool{}
	for i, from := range spec.ValuesFrom {
		at := fieldpath.Path{{Key: "valuesFrom"}}.Index(i)
		switch {
		case from.Name == "":
			return nil, document.Errorf(at.Key("name"), "required: it is the key under values")
		case names[from.Name]:
			return nil, document.Errorf(at.Key("name"), "%q is used twice; give each source its own name", from.Name)
		case from.ResourceRef.Kind == "":
			return nil, document.Errorf(at.Key("resourceRef").Key("kind"), "required: it is the kind of the object to read")
		}
		names[from.Name] = true
		fields, err := compileFields(from.FieldRef, document, at.Key("fieldRef"))
		if err != nil {
			return nil, err
		}
		compiled.sources = append(compiled.sources, source{name: from.Name, ref: from.ResourceRef, fields: fields})
	}
	return compiled, nil
}

func compileFields(refs []v1alpha1.GetterFieldRef, document *specdoc.Document, list fieldpath.Path) ([]field, error) {
	var fields []field
	names := map[string]bool{}
	for i, ref := range refs {
		at := list.Index(i)
		parsed, err := fieldpath.Parse(ref.Path)
		switch {
		case err != nil:
			return nil, document.Errorf(at.Key("path"), "%v", err)
		case ref.As == "":
			return nil, document.Errorf(at.Key("as"), "required: it is the key that later stages read")
		case names[ref.As]:
			return nil, document.Errorf(at.Key("as"), "%q is used twice; give each field its own name", ref.As)
		}
		names[ref.As] = true
		fields = append(fields, field{GetterFieldRef: ref, parsed: parsed})
	}
	return fields, nil
}

func (*program) Describe() expanders.Description {
	return expanders.Description{ReadsKnown: true, ValuesOnly: true, Repeatable: true}
}

// Evaluate stops at the first thing that is missing. That read wakes the stage
// when it comes, and until then the others do not matter.
func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	if input.Reader == nil && len(p.sources) > 0 {
		return expanders.Result{}, errors.New("a getter needs objects to read from, and there are none here")
	}
	values := make(map[string]any, len(p.sources))
	for _, source := range p.sources {
		if ctx.Err() != nil {
			return expanders.Result{}, context.Cause(ctx)
		}
		query := source.query(input.Facade)
		objects, err := input.Reader.Read(ctx, query)
		if err != nil {
			return expanders.Result{}, fmt.Errorf("reading %s %q: %w", query.Kind, query.Name, err)
		}
		if len(objects) == 0 {
			return expanders.Result{Wait: source.awaitObject(query)}, nil
		}
		taken := make(map[string]any, len(source.fields))
		for _, field := range source.fields {
			// In Kubernetes APIs, null means not set.
			if taken[field.As], _ = field.parsed.Get(objects[0]); taken[field.As] == nil {
				return expanders.Result{Wait: fmt.Sprintf("waiting for %s %q to have %s", query.Kind, query.Name, field.Path)}, nil
			}
		}
		values[source.name] = taken
	}
	return expanders.Result{Values: values}, nil
}

func (s source) query(facade map[string]any) expanders.Query {
	metadata, _ := facade["metadata"].(map[string]any)
	query := expanders.Query{Group: s.ref.Group, Version: s.ref.Version, Kind: s.ref.Kind, Name: s.ref.Name}
	query.Namespace, _ = metadata["namespace"].(string)
	if query.Name == "" {
		name, _ := metadata["name"].(string)
		query.Name = name + s.ref.NameSuffix
	}
	return query
}

func (s source) awaitObject(query expanders.Query) string {
	wait := fmt.Sprintf("waiting for %s %q to exist", query.Kind, query.Name)
	if len(s.fields) > 0 {
		wait += " and have " + s.fields[0].Path
	}
	return wait
}
