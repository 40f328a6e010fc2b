package pipeline

import (
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/expanders"
)

// Rehearsal takes part in a pass whose objects only stand in for applied ones.
type Rehearsal interface {
	// Program returns what to evaluate in place of a stage's program. The first
	// evaluation is the stage's own, and any others check it.
	Program(stage string, program expanders.Program) expanders.Program
	// Health may overrule the verdict on an object.
	Health(object *manifest.Object, verdict health.Verdict) health.Verdict
}

func (p *pass) expander(stage *stage) expanders.Program {
	if p.Rehearsal == nil {
		return stage.program
	}
	return p.Rehearsal.Program(stage.name, stage.program)
}

// Finding is one fault or warning of a stage, for pointing into the author's file.
type Finding struct {
	// Stage is the index in the spec.
	Stage int
	// Err wraps an *expanders.Error if the position is known.
	Err     error
	Warning bool
}

// note adds a stage's fault, or else each of its mismatches.
func (v *Validation) note(index int, compiled *stage, err error, lenient bool) {
	if err != nil {
		v.Findings = append(v.Findings, Finding{Stage: index, Err: err})
		return
	}
	for _, mismatch := range compiled.about.Mismatches {
		v.Findings = append(v.Findings, Finding{Stage: index, Err: compiled.locate(&mismatch), Warning: lenient})
	}
}

// Unconditional returns the program with no stage's condition and no outputs.
func (p *Program) Unconditional() *Program {
	all := *p
	all.stages, all.outputs = nil, nil
	for _, conditional := range p.stages {
		stage := *conditional
		stage.when = nil
		all.stages = append(all.stages, &stage)
	}
	return &all
}

// Compiled returns the program of the stage at an index.
func (p *Program) Compiled(index int) expanders.Program { return p.stages[index].program }

// Describe returns what the stage at an index promises, with its condition's reads.
func (p *Program) Describe(index int) expanders.Description { return p.stages[index].about }
