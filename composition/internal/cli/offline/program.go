package offline

import (
	"context"
	"sync"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/helmrelease"
	"github.com/segue-project/segue/internal/inspect"
)

// inspectingExpander is an expander whose programs are stagePrograms.
type inspectingExpander struct{ expanders.Expander }

// Compile implements expanders.Expander.
func (e inspectingExpander) Compile(ctx context.Context, config expanders.Config) (expanders.Program, error) {
	program, err := e.Expander.Compile(ctx, config)
	if err != nil {
		return nil, err
	}
	report := sync.OnceValue(func() inspect.Report {
		if inspectable, ok := program.(inspect.Program); ok {
			return inspectable.Inspect()
		}
		return inspect.Report{}
	})
	return &stageProgram{Program: program, expander: e.Expander, config: config, report: report}, nil
}

// stageProgram is a stage's program that keeps its configuration, so that it can be
// inspected and compiled again.
type stageProgram struct {
	expanders.Program

	expander expanders.Expander
	config   expanders.Config
	report   func() inspect.Report
	// strict is the same stage with strict set. It is compiled on first use.
	strict expanders.Program
}

// Describe implements expanders.Describer.
func (p *stageProgram) Describe() expanders.Description {
	if describer, ok := p.Program.(expanders.Describer); ok {
		return describer.Describe()
	}
	return expanders.Description{}
}

// Inspect implements inspect.Program.
func (p *stageProgram) Inspect() inspect.Report { return p.report() }

// Paths implements inspect.Reader.
func (p *stageProgram) Paths() [][]string { return inspect.PathsOf(p.Program) }

// Chart implements helmrelease.Program.
func (p *stageProgram) Chart() *helmrelease.Chart { return helmrelease.ChartOf(p.Program) }

// ValueKeys implements inspect.Giver.
func (p *stageProgram) ValueKeys() []string {
	if giver, ok := p.Program.(inspect.Giver); ok {
		return giver.ValueKeys()
	}
	return nil
}

// evaluateStrictly returns the error that the stage would have if it were strict.
func (p *stageProgram) evaluateStrictly(ctx context.Context, stage *compiler.Stage, input expanders.Input) error {
	if p.strict == nil {
		config := p.config
		config.Strict = true
		config.Pin = p.Describe().Pin
		strict, err := p.expander.Compile(ctx, config)
		if err != nil {
			return err
		}
		p.strict = strict
	}
	input, err := stage.WithVariables(ctx, input)
	if err == nil {
		_, err = p.strict.Evaluate(ctx, input)
	}
	return err
}
