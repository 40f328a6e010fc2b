package released

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Commands maps the path of each command, such as "segue rollout undo", to its flags by name.
type Commands map[string]map[string]Flag

// Flag is what a command line depends on, besides the flag's name.
type Flag struct {
	Shorthand  string
	TakesValue bool
}

var (
	commandLine = regexp.MustCompile(`^  (\S+) `)
	// flagLine captures the shorthand, the name and the value's placeholder.
	flagLine = regexp.MustCompile(`^  (?:-(\w), |    )--([\w-]+)( \S+)?`)
)

// ReadCommands walks the --help of a segue binary.
func ReadCommands(ctx context.Context, binary string) (Commands, error) {
	commands := Commands{}
	pending := []string{"segue"}
	for len(pending) > 0 {
		path := pending[0]
		pending = pending[1:]
		help, err := run(ctx, "", binary, strings.Fields(path + " --help")[1:]...)
		if err != nil {
			return nil, err
		}
		subcommands, flags := parseHelp(string(help))
		commands[path] = flags
		for _, name := range subcommands {
			pending = append(pending, path+" "+name)
		}
	}
	return commands, nil
}

// parseHelp reads help in Cobra's default format.
func parseHelp(help string) (subcommands []string, flags map[string]Flag) {
	flags = map[string]Flag{}
	section := ""
	for line := range strings.SplitSeq(help, "\n") {
		if !strings.HasPrefix(line, " ") {
			section = line
			continue
		}
		switch section {
		case "Available Commands:":
			match := commandLine.FindStringSubmatch(line)
			if match != nil {
				subcommands = append(subcommands, match[1])
			}
		case "Flags:", "Global Flags:":
			match := flagLine.FindStringSubmatch(line)
			if match != nil {
				flags[match[2]] = Flag{Shorthand: match[1], TakesValue: match[3] != ""}
			}
		}
	}
	return subcommands, flags
}

// BrokenCommands describes each released command or flag that is gone or has changed.
func BrokenCommands(released, current Commands) []string {
	var broken []string
	for path, releasedFlags := range released {
		currentFlags, ok := current[path]
		if !ok {
			broken = append(broken, path+": the command is gone")
			continue
		}
		for name, before := range releasedFlags {
			after, ok := currentFlags[name]
			switch {
			case !ok:
				broken = append(broken, fmt.Sprintf("%s: --%s is gone", path, name))
			case before.Shorthand != "" && after.Shorthand != before.Shorthand:
				broken = append(broken, fmt.Sprintf("%s: --%s has lost its shorthand -%s", path, name, before.Shorthand))
			case after.TakesValue != before.TakesValue:
				broken = append(broken, fmt.Sprintf("%s: --%s has changed whether it takes a value", path, name))
			}
		}
	}
	slices.Sort(broken)
	return broken
}
