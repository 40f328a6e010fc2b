package cases

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/diag"
)

// Result is the outcome of one case, or of a file that cannot be read.
type Result struct {
	File, Name string
	// Failures is empty if the case has passed. Each says what, where and what to do.
	Failures []string
	Warnings []string
	// Updated is the golden file that was written, if one was.
	Updated string
	Time    time.Duration
}

// Runner runs case files.
type Runner struct {
	// Update writes golden files in place of comparing them.
	Update bool
	// Match, if set, selects the cases by name.
	Match *regexp.Regexp

	// checkedGolden holds the golden files that a case has brought up to date. Another
	// case with the same file must agree with it.
	checkedGolden map[string]bool
}

// Run runs the cases of one file, up to the end of ctx.
func (r *Runner) Run(ctx context.Context, file string) (results []Result) {
	all, err := parse(file)
	if err != nil {
		return []Result{{File: file, Name: "the file is valid", Failures: []string{err.Error()}}}
	}
	for _, c := range all {
		if ctx.Err() != nil || r.Match != nil && !r.Match.MatchString(c.name) {
			continue
		}
		result := Result{File: file, Name: c.name}
		start := time.Now()
		if err := r.run(ctx, c, &result); err != nil {
			result.Failures = append(result.Failures, err.Error())
		}
		result.Time = time.Since(start)
		results = append(results, result)
	}
	return results
}

func (r *Runner) run(ctx context.Context, c testCase, result *Result) error {
	render, err := c.prepare(ctx)
	if err != nil {
		return err
	}
	rendering, problems := render()
	if c.wantError != "" {
		return c.checkError(problems.Errors())
	}
	for _, problem := range problems.Sorted() {
		if problem.Severity == diag.Warning {
			result.Warnings = append(result.Warnings, offline.Format(problem))
		} else {
			result.Failures = append(result.Failures, offline.Format(problem))
		}
	}
	if len(result.Failures) > 0 {
		return nil
	}
	result.Failures = checkAssertions(ctx, c.assertions, rendering)
	if c.golden == "" {
		return nil
	}
	// A second render shows which values are generated, so that the golden file can mask them.
	again, problems := render()
	if problems.Failed() {
		return errors.New(offline.Format(problems.Errors()...))
	}
	maskDifferences(rendering, again)
	return r.checkGolden(c.golden, string(rendering.YAML()), result)
}

// prepare reads and compiles a case's files. Its error is one that no case can expect.
func (c testCase) prepare(ctx context.Context) (render func() (*offline.Rendering, diag.List), _ error) {
	documents, err := read(c.inputs...)
	if err != nil {
		return nil, err
	}
	options := offline.Options{ObservedIn: "the case's observed", Deleting: c.deleting}
	options.Observed, err = read(c.observed...)
	if err != nil {
		return nil, err
	}
	facades, err := read(c.facade)
	if err != nil {
		return nil, err
	} else if len(facades) != 1 {
		return nil, fmt.Errorf("%s: a case has one facade, and this is %d objects: put the others under files", c.facade.Source.Place(), len(facades))
	}
	project, found := offline.Load(documents)
	found = append(found, project.Compile(ctx)...)
	return func() (*offline.Rendering, diag.List) {
		if found.Failed() {
			return nil, found
		}
		rendering, problems := project.Render(ctx, facades[0], options)
		return rendering, slices.Concat(found, problems)
	}, nil
}

// checkError returns an error unless one of the render's errors has the text that the case expects.
func (c testCase) checkError(found diag.List) error {
	if slices.ContainsFunc(found, func(problem diag.Diagnostic) bool { return strings.Contains(problem.Error(), c.wantError) }) {
		return nil
	}
	problem := diag.Diagnostic{Code: diag.TestFailed, Position: c.source.Field("error").Place(), Message: "the facade renders without an error"}
	if len(found) == 0 {
		return errors.New(offline.Format(problem))
	}
	problem.Message = "no error has this text; what went wrong is below"
	return fmt.Errorf("%s\n%s", offline.Format(problem), offline.Format(found.Sorted()...))
}
