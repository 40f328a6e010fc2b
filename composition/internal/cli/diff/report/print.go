package report

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

// named is how many facades a list names. Deletes and replacements are never cut.
const named = 10

// Text returns the report for a terminal. What matters most comes last, where the
// eye lands.
func (r *Report) Text(style terminal.Style) string {
	var out strings.Builder
	line := func(indent string, paint func(string) string, text string) {
		for part := range strings.Lines(terminal.Harmless(text)) {
			fmt.Fprintln(&out, indent+paint(strings.TrimSuffix(part, "\n")))
		}
	}
	plain := func(text string) string { return text }
	for _, g := range r.Groups {
		line("", style.Bold, g.Summary)
		line("  ", plain, g.roll())
		first := g.members[0]
		for _, c := range first.shown() {
			paint := style.Yellow
			if c.Action.Destructive() {
				paint = style.Alarm
			}
			line("  ", paint, c.title())
			line("      ", style.Diff, c.Diff)
		}
		for _, remark := range first.remarks() {
			line("  ", style.Cyan, remark)
		}
		if first.Failure != nil {
			line("  ", style.Red, first.Failure.title())
		}
		out.WriteString("\n")
	}
	section := func(heading string, paint func(string) string, lines []string) {
		if len(lines) > 0 {
			line("", paint, heading)
			line("  ", plain, strings.Join(lines, "\n"))
			out.WriteString("\n")
		}
	}
	section("Would not move:", style.Bold, r.held())
	section("Deletes and replacements:", style.Alarm, r.losses())
	section("Would be refused:", style.Alarm, r.refused())
	line("", style.Bold, r.Summary)
	return out.String()
}

// Markdown returns the report for a pull request. All that others wrote is in code
// blocks, where it cannot mention people or hide what follows.
func (r *Report) Markdown() string {
	var out strings.Builder
	block := func(language string, lines []string) {
		text := strings.TrimSuffix(terminal.Harmless(strings.Join(lines, "\n")), "\n")
		fence := "```"
		for strings.Contains(text, fence) {
			fence += "`"
		}
		fmt.Fprintf(&out, "\n%s%s\n%s\n%s\n", fence, language, text, fence)
	}
	section := func(heading string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n#### %s\n", heading)
			block("text", lines)
		}
	}
	fmt.Fprintf(&out, "### %s\n", r.Summary)
	section(":x: Would be refused", r.refused())
	section(":warning: Deletes and replacements", r.losses())
	for _, g := range r.Groups {
		first, open := g.members[0], ""
		if first.gravity() < 2 {
			open = " open"
		}
		fmt.Fprintf(&out, "\n<details%s>\n<summary>%s</summary>\n", open, g.Summary)
		lines := []string{g.roll()}
		for _, c := range first.shown() {
			lines = append(lines, "", strings.TrimSuffix("# "+c.title()+"\n"+c.Diff, "\n"))
		}
		lines = append(lines, first.remarks()...)
		if first.Failure != nil {
			lines = append(lines, first.Failure.title())
		}
		block("diff", lines)
		out.WriteString("\n</details>\n")
	}
	section("Would not move", r.held())
	return out.String()
}

// roll names a group's facades.
func (g Group) roll() string {
	text := names(g.members)
	if len(g.members) > 1 {
		text += "; the first is shown"
	}
	return text
}

func names(facades []*Facade) string {
	var all []string
	for _, f := range facades[:min(len(facades), named)] {
		all = append(all, f.String())
		if f.Parent != nil {
			all[len(all)-1] += " (in " + f.Parent.String() + ")"
		}
	}
	if len(facades) > named {
		all = append(all, fmt.Sprintf("and %d more", len(facades)-named))
	}
	return strings.Join(all, ", ")
}

func (f *Facade) shown() []Change {
	if f.Edit == nil {
		return f.Changes
	}
	return append([]Change{*f.Edit}, f.Changes...)
}

func (f *Facade) remarks() (lines []string) {
	for _, hook := range f.Hooks {
		lines = append(lines, fmt.Sprintf("run %s as a %s hook (stage %q)", hook.Ref, hook.Event, hook.Stage))
	}
	for _, warning := range f.Warnings {
		lines = append(lines, "warning: "+warning)
	}
	for _, remark := range f.Unknown {
		lines = append(lines, "? cannot be known yet: "+remark.String())
	}
	for _, remark := range f.Waits {
		lines = append(lines, "? waits: "+remark.String())
	}
	return lines
}

func (r Remark) String() string {
	if r.Stage == "" {
		return r.Message
	}
	return fmt.Sprintf("stage %q: %s", r.Stage, r.Message)
}

func (f *Failure) String() string { return f.Reason + ": " + f.Remark.String() }

func (f *Failure) title() string { return "! " + f.String() }

func (c Change) title() string {
	text := string(c.Action)
	if c.Uncertain {
		text = "may " + text
	}
	if c.Action.Destructive() {
		text = strings.ToUpper(text)
	}
	text += " " + c.String()
	if c.From != nil {
		text += " from " + c.From.String()
	}
	if c.Stage != "" {
		text += fmt.Sprintf(" (stage %q)", c.Stage)
	}
	if c.Note != "" {
		text += ": " + c.Note
	}
	return text
}

func (r *Report) losses() (lines []string) {
	for _, f := range r.Facades {
		for _, c := range f.Destructive() {
			c.Stage, c.Note = "", ""
			lines = append(lines, c.title()+", of "+f.String())
		}
	}
	return lines
}

func (r *Report) held() (lines []string) {
	for _, hold := range []Hold{Paused, Pinned, Constrained, Deleting} {
		var facades []*Facade
		for _, f := range r.Facades {
			if f.Held == hold {
				facades = append(facades, f)
			}
		}
		if len(facades) > 0 {
			lines = append(lines, holds[hold]+": "+names(facades))
		}
	}
	return lines
}

func (r *Report) refused() (lines []string) {
	for _, refusal := range r.Refusals {
		lines = append(lines, fmt.Sprintf("%s: %s: %s", refusal.Ref, refusal.Reason, refusal.Message))
	}
	return lines
}
