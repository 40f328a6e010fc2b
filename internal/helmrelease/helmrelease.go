// Package helmrelease passes facts about a Helm release between the helm expander and the engine,
// which the public interface of expanders has no place for.
package helmrelease

import (
	"context"

	"github.com/segue-project/segue/expanders"
)

// Chart is what a stage's chart is, and how the stage is to treat it.
type Chart struct {
	Name, Version                   string
	RunsHooks, LooksUp, UpdatesCRDs bool
	// Warnings tell of the hooks that do not run as their author means them to.
	Warnings []string
}

// Program is a compiled stage that may have a chart.
type Program interface {
	Chart() *Chart
}

// ChartOf returns a program's chart, or nil.
func ChartOf(program expanders.Program) *Chart {
	if withChart, ok := program.(Program); ok {
		return withChart.Chart()
	}
	return nil
}

// Identity is all that makes a change to a release.
type Identity struct {
	// Chart is a digest of the chart.
	Chart           string
	Name, Namespace string
	Values          map[string]any
	// Generated lists the passwords that were made for the values.
	Generated []string
}

// Engine is what the engine gives to one evaluation.
type Engine struct {
	// Revision returns .Release.Revision for a stage that runs hooks.
	Revision func(Identity) int
	// TrustsInput lets a template that comes from the input call lookup.
	TrustsInput bool
}

type key struct{}

// With returns the context for an evaluation.
func With(ctx context.Context, engine Engine) context.Context {
	return context.WithValue(ctx, key{}, engine)
}

// EngineOf returns what With was given. Without that, every render is of an install.
func EngineOf(ctx context.Context) Engine {
	engine, ok := ctx.Value(key{}).(Engine)
	if !ok {
		engine.Revision = func(Identity) int { return 1 }
	}
	return engine
}
