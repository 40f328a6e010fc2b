// Package getter is the expander that passes fields of live objects on to later
// stages.
//
// It reads only through the Input's Reader. It gives all of its values or none:
// anything that is missing and has no default means waiting. Input fills in only
// the name, namespace or label value that the author left to it, and can never
// turn a query into a wider one.
package getter

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
)

// New returns the getter expander.
func New() expanders.Expander { return expander{} }

type expander struct{}

type source struct {
	name   string
	target *target
	fields []field
}

type field struct {
	v1alpha1.GetterFieldRef
	parsed fieldpath.Path
	// fallback is the decoded default, or nil.
	fallback any
}

// compiler holds what the parts of one configuration share.
type compiler struct {
	document *specdoc.Document
	env      *expr.Env
	scope    expr.Scope
	// done names the sources before the current one. pending names the current one and those
	// after it.
	done, pending []string
	about         expanders.Description
	mismatches    []cause.Error
	// texts holds the strings that have an expression.
	texts []*text
}

func (expander) Compile(ctx context.Context, config expanders.Config) (_ expanders.Program, err error) {
	defer func() { err = cause.Publish(ctx, err) }()
	var spec v1alpha1.GetterConfigurationSpec
	c := &compiler{about: expanders.Description{ReadsKnown: true, ValuesOnly: true, Repeatable: true}}
	c.document, err = specdoc.Decode(config, "GetterConfiguration", &spec)
	if err != nil {
		return nil, err
	}
	c.env, err = expr.StageEnv(config.Resource, config.Variables...)
	if err != nil {
		return nil, err
	}
	c.scope, err = expr.StageScope(config.Resource, config.Schema, config.Variables...)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(spec.ValuesFrom))
	for i, from := range spec.ValuesFrom {
		names[i] = from.Name
	}
	sources := make([]source, len(names))
	for i, from := range spec.ValuesFrom {
		c.done, c.pending = names[:i], names[i:]
		sources[i], err = c.source(from, fieldpath.Path{{Key: "valuesFrom"}}.Index(i))
		if err != nil {
			return nil, err
		}
	}
	c.about.Reads = expr.MergeReads(c.about.Reads)
	c.about.Mismatches = cause.PublishAll(ctx, c.mismatches)
	return &program{plural: config.Resource, sources: sources, texts: c.texts, about: c.about}, nil
}

func (c *compiler) source(from v1alpha1.GetterSource, at fieldpath.Path) (s source, err error) {
	s.name = from.Name
	switch {
	case s.name == "":
		return s, c.document.Errorf(at.Key("name"), "required: it is the key under values")
	case slices.Contains(c.done, s.name):
		return s, c.document.Errorf(at.Key("name"), "%q is used twice; give each source its own name", s.name)
	}
	s.target, err = c.target(from.ResourceRef, at.Key("resourceRef"))
	if err != nil {
		return s, err
	}
	s.fields, err = c.fields(from.FieldRef, at.Key("fieldRef"))
	return s, err
}

func (c *compiler) fields(refs []v1alpha1.GetterFieldRef, list fieldpath.Path) ([]field, error) {
	var fields []field
	names := map[string]bool{}
	for i, ref := range refs {
		at := list.Index(i)
		parsed, err := parsePath(ref.Path)
		switch {
		case err != nil:
			return nil, c.document.Errorf(at.Key("path"), "%v", err)
		case ref.As == "":
			return nil, c.document.Errorf(at.Key("as"), "required: it is the key that later stages read")
		case names[ref.As]:
			return nil, c.document.Errorf(at.Key("as"), "%q is used twice; give each field its own name", ref.As)
		}
		names[ref.As] = true
		compiled := field{GetterFieldRef: ref, parsed: parsed}
		if ref.Default != nil {
			if err := json.Unmarshal(ref.Default.Raw, &compiled.fallback); err != nil {
				return nil, c.document.Errorf(at.Key("default"), "%v", err)
			}
		}
		fields = append(fields, compiled)
	}
	return fields, nil
}

// parsePath reads the path of a field. A lone dot is the empty path, which leads to the whole object.
func parsePath(text string) (fieldpath.Path, error) {
	if text == "." {
		return nil, nil
	}
	return fieldpath.Parse(text)
}
