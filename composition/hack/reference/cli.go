package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// cliReference returns a page with all that the commands' --help says.
func cliReference(root *cobra.Command) string {
	w := newPage("CLI reference", "composition/internal/cli")
	w.block("Each command prints its section with `--help`. [Commands](commands.md) explains what they share.")
	commands := commandsBelow(root)
	var index [][]string
	for _, command := range commands {
		index = append(index, []string{linkTo(command.CommandPath()), prose(command.Short)})
	}
	w.table([]string{"Command", "Does"}, index)
	for _, command := range commands {
		describeCommand(w, command)
	}
	return w.String()
}

func commandsBelow(parent *cobra.Command) (commands []*cobra.Command) {
	for _, command := range parent.Commands() {
		if !command.IsAvailableCommand() {
			continue
		}
		commands = append(commands, command)
		// The help for each shell is cobra's own.
		if command.Name() != "completion" {
			commands = append(commands, commandsBelow(command)...)
		}
	}
	return commands
}

// indented finds a line that Markdown would join to the one before.
var indented = regexp.MustCompile(`(?m)^[ \t]`)

func describeCommand(w *writer, command *cobra.Command) {
	w.block("## %s", command.CommandPath())
	usage := command.UseLine()
	if command.HasAvailableSubCommands() {
		var names []string
		for _, sub := range command.Commands() {
			names = append(names, sub.Name())
		}
		usage = command.CommandPath() + " " + strings.Join(names, "|")
	}
	w.block("```text\n%s\n```", usage)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(cmp.Or(command.Long, command.Short+".")), "\n\n") {
		if indented.MatchString(paragraph) {
			w.block("```text\n%s\n```", paragraph)
		} else {
			w.block("%s", prose(paragraph))
		}
	}
	w.table([]string{"Flag", "Default", "Meaning"}, slices.Concat(flagRows(command.LocalFlags()), flagRows(command.InheritedFlags())))
	if command.Example != "" {
		w.block("```sh%s\n```", strings.ReplaceAll("\n"+command.Example, "\n  ", "\n"))
	}
}

func flagRows(flags *pflag.FlagSet) (rows [][]string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		argument, usage := pflag.UnquoteUsage(flag)
		name := code(strings.TrimSpace("--" + flag.Name + " " + argument))
		if flag.Shorthand != "" {
			name = code("-"+flag.Shorthand) + ", " + name
		}
		var preset string
		if !slices.Contains([]string{"", "false", "[]", "0s"}, flag.DefValue) {
			preset = code(flag.DefValue)
		}
		rows = append(rows, []string{name, preset, prose(usage)})
	})
	return rows
}
