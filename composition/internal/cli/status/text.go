package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/plan"
)

// node is one line of the tree, with the lines below it.
type node struct {
	label    string
	state    State
	note     string
	children []node
}

func (f *Facade) node(label string) node {
	root := node{label: label, state: f.State}
	revision := f.revision()
	if revision != "" {
		root.note = "revision " + revision
	}
	for _, stage := range f.Stages {
		branch := node{label: "stage " + stage.Name, state: stage.State}
		for _, object := range stage.Objects {
			leaf := node{label: f.nameOf(object.ObjectReference), state: object.State, note: object.Message}
			nested := object.Facade
			if nested != nil {
				own := leaf
				// The parent's view wins if it is pruning the nested facade, or finds it unhealthy
				// although it is Ready.
				leaf = nested.node(leaf.label)
				if own.state == Pruning || own.state == Unhealthy && nested.State == Ready {
					leaf.state, leaf.note = own.state, own.note
				}
			}
			branch.children = append(branch.children, leaf)
		}
		pending := f.PendingApproval
		if pending != nil && pending.Stage == stage.Name {
			approval := node{label: "approval " + pending.Digest, state: Waiting}
			for _, change := range pending.Changes {
				approval.children = append(approval.children, node{label: strings.ToLower(string(change.Action)) + " " + f.nameOf(change.ObjectReference)})
			}
			branch.children = append(branch.children, approval)
		}
		root.children = append(root.children, branch)
	}
	return root
}

// nameOf leaves out the facade's own namespace.
func (f *Facade) nameOf(object v1alpha1.ObjectReference) string {
	if object.Namespace == f.Namespace {
		object.Namespace = ""
	}
	return plan.RefOf(object).String()
}

func (f *Facade) revision() string {
	if f.InstalledRevision != "" && f.DesiredRevision != "" && f.InstalledRevision != f.DesiredRevision {
		return f.InstalledRevision + " -> " + f.DesiredRevision
	}
	return cmp.Or(f.DesiredRevision, f.InstalledRevision)
}

// Text draws the tree, the outputs and the blocker.
func (f *Facade) Text(style terminal.Style) string {
	var text strings.Builder
	f.node(plan.RefOf(f.ObjectReference).String()).draw(&text, style, "", "")
	if f.Hidden != "" {
		fmt.Fprintf(&text, "The stages are not shown: %s.\n", f.Hidden)
	}
	if len(f.Outputs) > 0 {
		fmt.Fprintln(&text, style.Bold("Outputs:"))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Outputs)) {
		fmt.Fprintln(&text, terminal.Harmless(fmt.Sprintf("  %s: %s", name, f.Outputs[name].Raw)))
	}
	b := f.Blocker
	if b != nil {
		heading := "Blocked"
		if b.Facade != f.ObjectReference {
			heading += " in " + plan.RefOf(b.Facade).String()
		}
		if b.Reason != "" {
			heading += " (" + b.Reason + ")"
		}
		fmt.Fprintln(&text, style.Bold(terminal.Line(heading)+":"), strings.ReplaceAll(terminal.Harmless(b.Message), "\n", "\n  "))
	}
	return text.String()
}

func (n node) draw(text *strings.Builder, style terminal.Style, prefix, indent string) {
	line := terminal.Line(n.label) + "  " + n.state.paint(style) + "  " + style.Faint(terminal.Line(n.note))
	text.WriteString(prefix + strings.TrimRight(line, " ") + "\n")
	for i, child := range n.children {
		if i < len(n.children)-1 {
			child.draw(text, style, indent+"├─ ", indent+"│  ")
		} else {
			child.draw(text, style, indent+"└─ ", indent+"   ")
		}
	}
}

// category groups the states by the colour that they are shown in.
type category string

const (
	good category = "good"
	busy category = "busy"
	bad  category = "bad"
	idle category = "idle"
)

func (s State) category() category {
	switch s {
	case Ready, Healthy:
		return good
	case Failed:
		return bad
	case Waiting, Unhealthy, Paused, Deleting, Pruning:
		return busy
	default:
		return idle
	}
}

func (s State) paint(style terminal.Style) string {
	return map[category]func(string) string{good: style.Green, busy: style.Yellow, bad: style.Red, idle: style.Faint}[s.category()](string(s))
}

// Table lists facades, one to a line.
func Table(facades []*Facade, namespaces bool, now time.Time, style terminal.Style) string {
	rows := [][]string{{"NAMESPACE", "NAME", "STATE", "STAGE", "REVISION", "AGE", "BLOCKED BY"}}
	for _, f := range facades {
		var cause string
		if f.Blocker != nil {
			cause = terminal.Line(strings.TrimPrefix(f.Blocker.Message, fmt.Sprintf("stage %q: ", f.Stage)))
		}
		rows = append(rows, []string{
			cmp.Or(f.Namespace, "-"), strings.ToLower(f.Kind) + "/" + f.Name, f.State.paint(style), cmp.Or(terminal.Line(f.Stage), "-"),
			cmp.Or(terminal.Line(f.revision()), "-"), duration.HumanDuration(now.Sub(f.Created.Time)), cause,
		})
	}
	if !namespaces {
		for i := range rows {
			rows[i] = rows[i][1:]
		}
	}
	return terminal.Table(rows)
}
