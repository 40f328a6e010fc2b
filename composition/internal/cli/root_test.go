package cli

import (
	"errors"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"
)

func executeForTest(t *testing.T, root *cobra.Command, line string) (int, string) {
	t.Helper()
	var output strings.Builder
	root.SetOut(&output)
	root.SetErr(&output)
	code := execute(t.Context(), root, strings.Fields(line))
	return code, output.String()
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for commands := []*cobra.Command{newRootCommand()}; len(commands) > 0; commands = append(commands[1:], commands[0].Commands()...) {
		NewWithT(t).Expect(commands[0].Example).To(ContainSubstring(commands[0].CommandPath()))
	}
}

func TestExitCodes(t *testing.T) {
	for name, tc := range map[string]struct {
		run        func() error
		flag, want string
		code       int
	}{
		"success":       {run: func() error { return nil }},
		"failure":       {run: func() error { return errors.New("no") }, code: 2, want: "^segue: no\n"},
		"a chosen code": {run: func() error { return exitWith(1, nil) }, code: 1, want: "^$"},
		"a bad flag":    {flag: "--what", code: 2, want: "see segue probe --help"},
		"a panic":       {run: func() error { panic("oops") }, code: 2, want: "^segue: internal error: oops.*\n$"},
	} {
		t.Run(name, func(t *testing.T) {
			root, probe := newRootCommand(), &cobra.Command{Use: "probe", RunE: func(*cobra.Command, []string) error { return tc.run() }}
			failWith(probe, 2)
			root.AddCommand(probe)
			code, output := executeForTest(t, root, "probe "+tc.flag)
			NewWithT(t).Expect(code).To(Equal(tc.code))
			NewWithT(t).Expect(output).To(MatchRegexp(tc.want))
		})
	}
}

func TestBadArgumentsAreRefusedWithoutACluster(t *testing.T) {
	t.Setenv("KUBECONFIG", t.TempDir()+"/absent")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for line, want := range map[string]string{
		"status":                   "there is no cluster to talk to",
		"status a/b/c":             "write KIND/NAME",
		"status a/b -A":            "give one with -n",
		"status a -o mermaid":      "draws one facade",
		"status a/b -o yaml":       "use json or mermaid",
		"approve":                  "KIND/NAME",
		"approve webapp":           "name one facade",
		"approve a/b --digest=":    "--digest is empty",
		"rollout restart webapp":   "use status, history",
		"rollout undo":             "name one Composition",
		"rollout pause a b":        "name one Composition",
		"rollout pause webapp/one": "name one Composition",
	} {
		code, output := executeForTest(t, newRootCommand(), line)
		NewWithT(t).Expect(code).To(Equal(1), line)
		NewWithT(t).Expect(output).To(ContainSubstring(want), line)
	}
}

func TestVersionAndItsFlagAgree(t *testing.T) {
	for _, line := range []string{"version", "--version"} {
		_, output := executeForTest(t, newRootCommand(), line)
		NewWithT(t).Expect(output).To(MatchRegexp(`^segue \S+ go\S+ \w+/\w+\n$`))
	}
}
