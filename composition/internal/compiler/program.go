// Package compiler turns a Composition into a Program: it resolves what the stages refer
// to, compiles each stage, works out which stages it depends on, and makes the checks that
// need no facade.
//
// Its invariants:
//   - There is a Program only if nothing at all is wrong with the Composition.
//   - A stage depends on earlier stages only, so the list of stages is always a valid order.
//   - A Program never changes, and is safe for concurrent use.
package compiler

import (
	"fmt"
	"slices"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/helmrelease"
)

// Program is a compiled Composition.
type Program struct {
	// Resource is the plural of the facade's kind.
	Resource      string
	NamespaceMode v1alpha1.NamespaceMode
	Stages        []*Stage
	// OnDelete holds the stages that run when a facade is deleted.
	OnDelete  []*Stage
	Readiness *health.Rules
	Outputs   []Output
}

// Stage is a compiled stage.
type Stage struct {
	Name string
	// Index is the stage's place in Program.AllStages, and Path its place in the Composition's spec.
	Index int
	Path  fieldpath.Path
	// OnDelete says that the stage runs when a facade is deleted.
	OnDelete bool
	// Type names the expander.
	Type string
	// Ancestors names, in order, the stages that this one depends on, directly or not.
	Ancestors []string
	// DependsOn is as it is declared. It is nil if the stage depends on every earlier one.
	DependsOn *[]string
	Gate      v1alpha1.StageGate
	// Timeout is zero if the stage may wait for ever.
	Timeout time.Duration
	// When is nil if the stage has no condition.
	When    *expr.Condition
	Program expanders.Program
	// Description covers the program, the condition and the patches.
	Description expanders.Description
	// Source names the configuration object. It is empty for an inline template.
	Source string
	// Remote says that the expander runs in another process.
	Remote     bool
	TrustInput bool
	Strict     bool
	// Chart is nil unless the stage renders one.
	Chart *helmrelease.Chart

	variables variables
	patches   []compiledPatch
	// renderPaths lists what the program and the patches may read. The analysis is made on first use.
	renderPaths func() [][]string
}

// LooksUp says whether the stage's chart may read live objects.
func (s *Stage) LooksUp() bool { return s.Chart != nil && s.Chart.LooksUp }

// AllStages returns the stages, followed by the onDelete stages.
func (p *Program) AllStages() []*Stage { return slices.Concat(p.Stages, p.OnDelete) }

// WithOnDelete returns a copy of the program in which the onDelete stages are the last stages.
func (p *Program) WithOnDelete() *Program {
	joined := *p
	joined.Stages = p.AllStages()
	joined.OnDelete = nil
	return &joined
}

// OnDeleteNames lists the names of the onDelete stages, in order.
func (p *Program) OnDeleteNames() []string { return p.WithOnDelete().StageNames()[len(p.Stages):] }

// StageNames lists the names of the stages, in order.
func (p *Program) StageNames() []string {
	names := make([]string, len(p.Stages))
	for i, stage := range p.Stages {
		names[i] = stage.Name
	}
	return names
}

// Edges returns the ancestors of each stage that has dependsOn, by its name.
func (p *Program) Edges() map[string][]string {
	edges := map[string][]string{}
	for _, stage := range p.Stages {
		if stage.DependsOn != nil {
			edges[stage.Name] = stage.Ancestors
		}
	}
	return edges
}

// Unconditional returns a copy of the program without the stages' conditions and without
// outputs. It renders all that any facade might, also when it is deleted.
func (p *Program) Unconditional() *Program {
	all := *p.WithOnDelete()
	all.Stages = nil
	all.Outputs = nil
	for _, conditional := range p.AllStages() {
		stage := *conditional
		stage.When = nil
		all.Stages = append(all.Stages, &stage)
	}
	return &all
}

// Locate adds to an expander's error the configuration object that it is about.
func (s *Stage) Locate(err error) error {
	if s.Source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", s.Source, err)
}
