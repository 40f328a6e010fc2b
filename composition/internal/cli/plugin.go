package cli

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// exampleCommand finds the program's name where it starts a command of an example.
var exampleCommand = regexp.MustCompile(`(?m)(^ *|\| |\()segue `)

// calledAs adapts the command to the names under which kubectl runs a plugin and
// asks it for completions. It returns the arguments to run with.
func calledAs(root *cobra.Command, program string, args []string) []string {
	switch strings.TrimSuffix(filepath.Base(program), ".exe") {
	case "kubectl_complete-segue":
		return append([]string{cobra.ShellCompRequestCmd}, args...)
	case "kubectl-segue":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl segue"}
		renameInExamples(root)
	}
	return args
}

func renameInExamples(cmd *cobra.Command) {
	cmd.Example = exampleCommand.ReplaceAllString(cmd.Example, "${1}kubectl segue ")
	for _, sub := range cmd.Commands() {
		renameInExamples(sub)
	}
}
