package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/status/pods"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/plan"
)

// node is one line of the tree, with the lines below it.
type node struct {
	label string
	state State
	// reason takes the place of the state in the cause of a Pod.
	reason   string
	note     string
	children []node
	// stage is the name of the stage that the node stands for, if its facade is not a chain.
	// parents names the stages that it depends on.
	stage   string
	parents []string
}

func (f *Facade) node(label string) node {
	root := node{label: label, state: f.State}
	revision := f.revision()
	if revision != "" {
		root.note = "revision " + revision
	}
	if f.Protected {
		root.note = strings.TrimPrefix(root.note+", protected", ", ")
	}
	stages := graph(f.Stages)
	for i, stage := range stages {
		branch := node{label: "stage " + stage.Name, state: stage.State, note: f.stageNote(stage)}
		if stage.OnDelete {
			branch.label = "onDelete " + branch.label
		} else if !stages.isChain() && stage.State != Pruning {
			branch.stage = stage.Name
			branch.parents = stages.parents(i)
		}
		for _, object := range stage.Objects {
			branch.children = append(branch.children, f.objectNode(object))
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

// stageNote says what holds a stage back, or what is special about how it blocks.
func (f *Facade) stageNote(stage Stage) string {
	var notes []string
	if f.State == Deleting && stage.State == Waiting && !stage.OnDelete {
		notes = append(notes, "not deleted yet")
	}
	if len(stage.HeldBackBy) > 0 {
		notes = append(notes, "held back by "+strings.Join(stage.HeldBackBy, ", "))
	}
	blocker := f.blockerOf(stage.Name)
	if blocker != nil && blocker.Since != nil {
		notes = append(notes, "waiting since "+blocker.Since.UTC().Format(time.RFC3339))
	}
	beforeDeletion := graph(slices.DeleteFunc(slices.Clone(f.Stages), func(other Stage) bool { return other.OnDelete }))
	if blocker != nil && f.State != Deleting && len(blocker.HoldsBack) == 0 && len(beforeDeletion.descendants(stage.Name)) > 0 {
		notes = append(notes, "holds nothing back: its gate is OnChange, and it has been healthy")
	}
	return strings.Join(notes, "; ")
}

func (f *Facade) objectNode(object Object) node {
	own := node{label: f.nameOf(object.ObjectReference), state: object.State, note: object.Message}
	for _, cause := range object.Causes[:min(len(object.Causes), maxCauses)] {
		own.children = append(own.children, causeNode(cause))
	}
	if len(object.Causes) > maxCauses {
		own.children = append(own.children, node{label: fmt.Sprintf("and %d more, which -o json lists", len(object.Causes)-maxCauses)})
	}
	if object.Facade == nil {
		return own
	}
	nested := object.Facade.node(own.label)
	// The parent's view wins if it knows something that the nested facade's own status lacks.
	if own.state == Pruning || object.hasDrift() || own.state == Unhealthy && object.Facade.State == Ready {
		nested.state, nested.note = own.state, own.note
	}
	return nested
}

// maxCauses is how many causes are drawn below one workload.
const maxCauses = 5

func causeNode(cause pods.Cause) node {
	n := node{reason: cause.Reason, note: cause.Message}
	switch len(cause.Pods) {
	case 0:
		n.label = "new Pods"
	case 1:
		n.label = "Pod " + cause.Pods[0]
	default:
		n.label = fmt.Sprintf("Pod %s and %d more", cause.Pods[0], len(cause.Pods)-1)
	}
	if cause.Restarts == 1 {
		n.note += ", 1 restart"
	} else if cause.Restarts > 1 {
		n.note += fmt.Sprintf(", %d restarts", cause.Restarts)
	}
	return n
}

// word returns what follows the node's label, and the category that colours it.
func (n node) word() (string, category) {
	if n.reason != "" {
		return terminal.Line(n.reason), bad
	}
	return string(n.state), n.state.category()
}

// shownBlockers leaves out the blockers that only repeat those of nested facades.
func (f *Facade) shownBlockers() []Blocker {
	return slices.DeleteFunc(slices.Clone(f.Blockers), func(b Blocker) bool { return b.relayed })
}

// heading introduces a blocker, and names its facade if that is a nested one.
func (f *Facade) heading(b Blocker) string {
	if b.Facade == f.ObjectReference {
		return "Blocked"
	}
	return "Blocked in " + plan.RefOf(b.Facade).String()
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

// Text draws the tree, the outputs and the blockers.
func (f *Facade) Text(style terminal.Style) string {
	var text strings.Builder
	f.node(plan.RefOf(f.ObjectReference).String()).draw(&text, style, "", "")
	if f.Hidden != "" {
		fmt.Fprintf(&text, "The stages are not shown: %s.\n", f.Hidden)
	}
	if len(f.Unread) > 0 {
		fmt.Fprintf(&text, "The causes of Pods may be missing: %s.\n", terminal.Line(strings.Join(f.Unread, "; ")))
	}
	if len(f.Outputs) > 0 {
		fmt.Fprintln(&text, style.Bold("Outputs:"))
	}
	for _, name := range slices.Sorted(maps.Keys(f.Outputs)) {
		fmt.Fprintln(&text, terminal.Harmless(fmt.Sprintf("  %s: %s", name, f.Outputs[name].Raw)))
	}
	for _, b := range f.shownBlockers() {
		heading := f.heading(b)
		if b.Reason != "" {
			heading += " (" + b.Reason + ")"
		}
		fmt.Fprintln(&text, style.Bold(terminal.Line(heading)+":"), strings.ReplaceAll(terminal.Harmless(b.Message), "\n", "\n  "))
	}
	return text.String()
}

func (n node) draw(text *strings.Builder, style terminal.Style, prefix, indent string) {
	label := n.label
	if len(n.parents) > 0 {
		label += " (after " + strings.Join(n.parents, ", ") + ")"
	} else if n.stage != "" {
		label += " (no dependencies)"
	}
	word, colour := n.word()
	line := terminal.Line(label) + "  " + colour.paint(style, word) + "  " + style.Faint(terminal.Line(n.note))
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
	case Failed, Missing, Drifted:
		return bad
	case Waiting, Unhealthy, Paused, Deleting, Pruning:
		return busy
	default:
		return idle
	}
}

func (c category) paint(style terminal.Style, text string) string {
	return map[category]func(string) string{good: style.Green, busy: style.Yellow, bad: style.Red, idle: style.Faint}[c](text)
}
