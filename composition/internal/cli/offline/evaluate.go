package offline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"sync"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/inspect"
)

// remembering is an expander whose programs can be compiled again.
type remembering struct{ expanders.Expander }

func (e remembering) Compile(ctx context.Context, config expanders.Config) (expanders.Program, error) {
	program, err := e.Expander.Compile(ctx, config)
	if err != nil {
		return nil, err
	}
	compiled := &stageProgram{Program: program, expander: e.Expander, config: config}
	compiled.report = sync.OnceValue(func() (report inspect.Report) {
		if inspectable, ok := program.(inspect.Program); ok {
			report = inspectable.Inspect()
		}
		return report
	})
	return compiled, nil
}

// stageProgram is a program, with what it takes to look into it.
type stageProgram struct {
	expanders.Program

	expander expanders.Expander
	config   expanders.Config
	report   func() inspect.Report
	// remote is set, in a survey, if the expander is another program.
	remote bool
	// strict is the same stage with strict set. It is compiled on first use.
	strict expanders.Program
}

// Describe implements expanders.Describer.
func (p *stageProgram) Describe() (description expanders.Description) {
	if describer, ok := p.Program.(expanders.Describer); ok {
		description = describer.Describe()
	}
	return description
}

// firstBlank returns the error that the stage would have if it were strict.
func (p *stageProgram) firstBlank(ctx context.Context, input expanders.Input) (err error) {
	if p.strict == nil {
		config := p.config
		config.Strict, config.Pin = true, p.Describe().Pin
		if p.strict, err = p.expander.Compile(ctx, config); err != nil {
			return err
		}
	}
	_, err = p.strict.Evaluate(ctx, input)
	return err
}

// evaluation is what came of a stage's own evaluation.
type evaluation struct {
	result expanders.Result
	err    error
	// lack is the cause of err, if that is a value which only a cluster has.
	lack *lack
}

// Evaluate implements pipeline.Simulator.
func (r *rehearsal) Evaluate(ctx context.Context, evaluation render.Evaluation) (expanders.Result, error) {
	compiled, ok := evaluation.Stage.Program.(*stageProgram)
	if !ok || evaluation.Purpose != render.ForApply {
		return evaluation.Stage.Program.Evaluate(ctx, evaluation.Input)
	}
	r.sought, r.unknownKind, r.unfound = nil, nil, ""
	return watched{r, r.composition.stageSource(evaluation.Stage.Index), compiled}.Evaluate(ctx, evaluation.Input)
}

// watched is a stage's program at its own evaluation.
type watched struct {
	*rehearsal

	source  stageSource
	program *stageProgram
}

// Evaluate fails where a template would print nothing for a value that a cluster
// would have supplied. A template cannot be asked what it has missed. So each value
// that it may read and the input lacks is put in, to see whether anything changes.
func (w watched) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	e := &evaluation{}
	w.evaluations[w.source.name] = e
	e.result, e.err = w.program.Evaluate(ctx, input)
	w.learnKinds(e.result.Manifests, w.source.stage)
	if w.unfound != "" && e.err == nil && e.result.Wait == "" {
		problem := warningAt(w.source.stage, "stage %q: no %s is known without a cluster, so the stage does without it", w.source.name, w.unfound)
		problem.Code, problem.Remedy = diag.MissingValue, w.anyRemedy()
		w.report(problem)
	}
	if missing, ok := errors.AsType[*expr.MissingError](e.err); ok {
		e.lack = w.lackAt(input, missing.Path, e.err.Error())
	} else if e.result.Wait == "" {
		w.probe(ctx, input, e)
	}
	return e.result, e.err
}

// mostProbes bounds the evaluations that one stage's lacks cost.
const mostProbes = 100

func (w watched) probe(ctx context.Context, input expanders.Input, e *evaluation) {
	about, uses := w.program.Describe(), w.program.report().Uses
	lacks := w.lacks(input, slices.Concat(uses, about.Reads))
	readsLive := len(w.partial) > 0 && slices.ContainsFunc(uses, func(path []string) bool { return path[0] == "values" || path[0] == "stages" })
	if len(lacks) == 0 && !readsLive {
		return
	}
	blank := e.err
	if blank == nil && len(uses) > 0 {
		blank = w.program.firstBlank(ctx, input)
	}
	for _, l := range lacks[:min(len(lacks), mostProbes)] {
		filled := l.fill(input)
		if ctx.Err() != nil {
			break
		}
		if result, err := w.program.Evaluate(ctx, filled); sameError(err, e.err) && sameResult(result, e.result, about.Repeatable) {
			continue
		}
		switch cause := blank != nil && !sameError(w.program.firstBlank(ctx, filled), blank); {
		case cause && l.object != nil:
			e.err, e.lack = blank, &l
			return
		case e.err == nil && l.object != nil:
			problem := warningAt(w.source.stage, "stage %q: %s, so the stage does without it", w.source.name, l)
			problem.Code, problem.Remedy = diag.MissingValue, w.remedy(l.object, l.field)
			w.report(problem)
		}
	}
	// The path may be one that only a render can follow, or a typo.
	if e.err == nil && blank != nil && !aboutFacade(blank, w.composition.kind.Resource) {
		problem := w.source.problem(blank)
		problem.Message = fmt.Sprintf("stage %q prints nothing for a value that is missing", w.source.name)
		problem.Severity, problem.Remedy = diag.Warning, w.anyRemedy()
		w.report(problem)
	}
}

// aboutFacade says whether a blank is for a field that the facade or Context leaves out.
func aboutFacade(blank error, resource string) bool {
	return regexp.MustCompile(`(^|: )[$.]*(Values\.)?(facade|context|` + regexp.QuoteMeta(resource) + `)\.`).MatchString(blank.Error())
}

func sameError(a, b error) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func sameResult(a, b expanders.Result, repeatable bool) bool {
	if !repeatable { // what is generated keeps its length
		return len(a.Manifests) == len(b.Manifests)
	}
	return bytes.Equal(a.Manifests, b.Manifests) && reflect.DeepEqual(a.Values, b.Values)
}
