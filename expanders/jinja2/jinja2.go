// Package jinja2 is the expander for Jinja templates.
//
// A template renders as it does in Python's Jinja2 3.1, or fails with its line
// and column: the controller prunes by what is rendered, so nothing that is
// unsupported may give a different output. The interpreter is under internal.
package jinja2

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/jinja2/internal/eval"
	"github.com/segue-project/segue/expanders/jinja2/internal/syntax"
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
	"github.com/segue-project/segue/internal/cause"
)

// New returns the jinja2 expander.
func New() expanders.Expander { return expander{} }

type expander struct{}

func (expander) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	source, err := templateOf(config)
	if err != nil {
		return nil, err
	}
	template, err := syntax.Parse(source, config.Library)
	if err != nil {
		return nil, err
	}
	code, err := eval.Compile(template)
	if err != nil {
		return nil, err
	}
	description := describe(template)
	description.Mismatches, err = mismatches(template, config)
	if err != nil {
		return nil, err
	}
	return &program{
		template: template, code: code, description: description,
		resource: config.Resource, strict: config.Strict, hasVariables: len(config.Variables) > 0,
	}, nil
}

func templateOf(config expanders.Config) (string, error) {
	if len(config.Object) == 0 {
		return config.Template, nil
	}
	var configuration struct {
		Spec struct {
			Template *string `json:"template"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(config.Object, &configuration); err != nil {
		return "", &expanders.Error{Message: fmt.Sprintf("cannot read the Jinja2Configuration: %v", err)}
	}
	// A missing template is an error, because rendering nothing would prune the whole stage.
	if configuration.Spec.Template == nil {
		return "", &expanders.Error{Message: "the Jinja2Configuration has no spec.template: add one"}
	}
	return *configuration.Spec.Template, nil
}

type program struct {
	template     *syntax.Template
	code         *eval.Program
	resource     string
	strict       bool
	hasVariables bool
	description  expanders.Description
}

func (p *program) Describe() expanders.Description { return p.description }

func (p *program) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	// Both names of the facade share one wrapper, so that each shows the other's changes.
	facade := value.FromInput(input.Facade)
	rt := value.NewRuntime(ctx)
	rt.Strict = p.strict
	manifests, err := p.code.Render(rt, func(name string) (any, bool) {
		if name == "variables" && p.hasVariables {
			return value.FromInput(input.Variables), true
		}
		switch name {
		case "context":
			return value.FromInput(input.Context), input.Context != nil
		case "values":
			return value.FromInput(input.Values), true
		case "stages":
			return value.FromInput(input.Stages), true
		default:
			return facade, name == "facade" || name == p.resource
		}
	})
	return expanders.Result{Manifests: manifests, Secrets: rt.Passwords.Made()}, cause.Publish(ctx, err)
}
