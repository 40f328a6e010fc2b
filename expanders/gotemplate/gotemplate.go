// Package gotemplate is the expander for Go templates, with the functions of
// sprig and Helm.
//
// A template reaches no file, environment variable or network, and is held to
// the limits of a render. One that can change its data gets a copy of the input.
package gotemplate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/gotext"
)

// stageName and tplName name the two kinds of text in text/template's errors.
const (
	stageName = "<stage>"
	tplName   = "<tpl>"
)

// New returns the gotemplate expander.
func New() expanders.Expander { return expander{} }

type expander struct{}

func (expander) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	// Ignoring the configuration object would render nothing, which prunes the whole stage.
	if len(config.Object) > 0 {
		return nil, &expanders.Error{Message: "a gotemplate stage takes no configref: put the text in template"}
	}
	source, err := gotext.Parse(stageName, config.Template)
	if err != nil {
		return nil, err
	}
	p := &program{resource: config.Resource, strict: config.Strict, variables: slices.Clone(config.Variables)}
	if p.resource == "" || slices.Contains(p.fixedNames(), p.resource) {
		p.resource = "facade"
	}
	if err := p.checkFunctions(source); err != nil {
		return nil, err
	}
	p.linked, err = gotext.Link(source, config.Library, p.checkFunctions)
	if err != nil {
		return nil, err
	}
	p.mutates = p.linked.Mutates()
	p.description, err = p.describe(config.Schema)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// checkFunctions reports the first call of a function that does not exist.
func (p *program) checkFunctions(source *gotext.Source) error {
	known := slices.AppendSeq(gotext.Names(), maps.Keys(new(render).ownFuncs()))
	for _, name := range slices.SortedFunc(maps.Keys(source.Calls), func(a, b string) int {
		return cmp.Compare(source.Calls[a], source.Calls[b])
	}) {
		if slices.Contains(known, name) {
			continue
		}
		message := fmt.Sprintf("unknown function %q", name)
		switch name {
		case "env", "expandenv", "getHostByName":
			message += ": a template reaches no environment variable or network, so put the value in a Context"
		case "lookup":
			message += ": read the object in a getter stage"
		case "facade", "context", "stages":
			message += fmt.Sprintf(" (did you mean .%s?)", name)
		case "variables":
			if len(p.variables) > 0 {
				message += " (did you mean .variables?)"
			}
		default:
			if i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(name, other) }); i >= 0 {
				message += fmt.Sprintf(" (did you mean %q?)", known[i])
			}
		}
		return source.ErrorAt(source.Calls[name], message)
	}
	return nil
}

type program struct {
	// linked is shared by all renders, each of which has its own functions.
	linked *gotext.Linked
	// variables names the Composition's variables.
	variables       []string
	resource        string
	strict, mutates bool
	description     expanders.Description
}

// fixedNames lists the keys of the data. Each wins over a facade's plural that is the same.
func (p *program) fixedNames() []string {
	names := []string{"facade", "context", "values", "stages"}
	if len(p.variables) > 0 {
		names = append(names, "variables")
	}
	return names
}

func (p *program) Describe() expanders.Description { return p.description }

func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	if err := context.Cause(ctx); err != nil {
		return expanders.Result{}, err
	}
	r := &render{program: p, guard: gotext.NewGuard(ctx)}
	// As in Helm, reading a key of a missing map is an error. Otherwise a range over it would
	// silently render nothing.
	r.templates = template.New(stageName).Option("missingkey=zero").Funcs(r.funcs())
	for name, tree := range p.linked.Trees {
		if _, err := r.templates.AddParseTree(name, tree); err != nil {
			return expanders.Result{}, err
		}
	}
	manifests, err := r.execute(r.templates, p.data(input))
	// An error can quote a generated password, so the secrets are returned with errors too.
	result := expanders.Result{Secrets: r.passwords.Made()}
	switch {
	case err == nil:
		result.Manifests = manifests
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return result, cause.Publish(ctx, err)
}

func (p *program) data(input expanders.Input) map[string]any {
	own := func(shared map[string]any) map[string]any {
		switch {
		case shared == nil:
			return map[string]any{}
		case p.mutates:
			return runtime.DeepCopyJSON(shared)
		}
		return shared
	}
	data := map[string]any{"facade": own(input.Facade), "values": own(input.Values), "stages": own(input.Stages)}
	data[p.resource] = data["facade"]
	if input.Context != nil {
		data["context"] = own(input.Context)
	}
	if len(p.variables) > 0 {
		data["variables"] = own(input.Variables)
	}
	return data
}
