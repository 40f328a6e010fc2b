package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/segue-project/segue/composition/internal/cli/cases"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

func newTestCommand() *cobra.Command {
	var runner cases.Runner
	var match, junit string
	cmd := &cobra.Command{
		Use:   "test [DIR|FILE]... [--update] [--junit FILE]",
		Short: "Run a Composition's test cases, without a cluster",
		Long: `Run the cases in every file named *_test.yaml below the directories, or below
the current one. No cluster is needed.

A case renders one facade, and expects golden output, CEL assertions or an error:

  files: [../composition.yaml]
  cases:
  - name: has two replicas
    facade: ../facade.yaml
    observed: [live.yaml]
    golden: shop.golden.yaml
    assert:
    - values.deployment.shop.spec.replicas == 2`,
		Example: `  segue test website

  # Rewrite the golden files after a change that you want
  segue test website --update

  # Write a report for CI
  segue test --junit report.xml`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			runner.Match, err = regexp.Compile(match)
			if err != nil {
				return fmt.Errorf("--run: %w", err)
			}
			if len(paths) == 0 {
				paths = []string{"."}
			}
			return runCases(cmd.Context(), &runner, paths, junit, cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&runner.Update, "update", false, "write the golden files in place of comparing them")
	cmd.Flags().StringVar(&junit, "junit", "", "write a JUnit report to `FILE`")
	cmd.Flags().StringVar(&match, "run", "", "run only the cases whose name matches `REGEXP`")
	return cmd
}

func runCases(ctx context.Context, runner *cases.Runner, paths []string, junit string, stdout io.Writer) error {
	names, err := cases.Find(paths...)
	if err != nil {
		return err
	}
	var results []cases.Result
	failed := 0
	for _, name := range names {
		for i, result := range runner.Run(ctx, name) {
			if i == 0 {
				fmt.Fprintln(stdout, name)
			}
			results = append(results, result)
			if len(result.Failures) > 0 {
				failed++
			}
			printResult(stdout, result)
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if junit != "" {
		if err := os.WriteFile(junit, cases.JUnit(results), 0o644); err != nil {
			return fmt.Errorf("writing the report: %w", err)
		}
	}
	switch {
	case len(results) == 0:
		return errors.New("no case's name matches --run")
	case failed > 0:
		return fmt.Errorf("%d of %s failed", failed, counted(len(results), "case"))
	}
	fmt.Fprintf(stdout, "%s passed.\n", counted(len(results), "case"))
	return nil
}

func printResult(w io.Writer, result cases.Result) {
	style := terminal.StyleOf(w)
	verdict, details := style.Green("ok  "), slices.Concat(result.Failures, result.Warnings)
	if len(result.Failures) > 0 {
		verdict = style.Red("FAIL")
	}
	if result.Updated != "" {
		details = append(details, "wrote "+result.Updated)
	}
	fmt.Fprintf(w, "  %s  %s\n", verdict, result.Name)
	for _, detail := range details {
		for line := range strings.SplitSeq(detail, "\n") {
			fmt.Fprintln(w, "        "+line)
		}
	}
}
