package approve

import (
	"fmt"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Text shows the diff of the stage's text, and then lists the changes. Destructive ones
// come last, next to the prompt.
func (r *Request) Text(style terminal.Style) string {
	pending := r.plan.Status.PendingApproval
	var harmless, destructive [][]string
	for _, change := range pending.Changes {
		object := terminal.Line(kube.Ref{Kind: change.Kind, Namespace: change.Namespace, Name: change.Name}.String())
		action := string(change.Action)
		if change.Action == v1alpha1.ChangeDelete || change.Action == v1alpha1.ChangeReplace {
			destructive = append(destructive, []string{style.Alarm("! " + strings.ToUpper(action)), style.Alarm(object)})
		} else {
			harmless = append(harmless, []string{"  " + strings.ToLower(action), object})
		}
	}
	return fmt.Sprintf("%s\n\n%s\n%s\n%s",
		style.Bold(fmt.Sprintf("%s waits for approval in stage %q.", r.facade, pending.Stage)), r.diff(style),
		style.Bold("Changes with the digest "+r.Digest()+":"), terminal.Table(append(harmless, destructive...)))
}

func (r *Request) diff(style terminal.Style) string {
	pending := r.plan.Status.PendingApproval
	applied := r.plan.Spec.Stages[pending.Stage]
	switch pending.Manifest {
	case "":
		return "There is no new text to compare: the stage renders nothing, is applied already, or is too large.\n"
	case applied.Manifest:
		return "The stage's text is unchanged, but for any Secret values, which never show.\n"
	}
	var note string
	if applied.Omitted != "" {
		note = "The Plan does not hold the stage's earlier text, so all of it shows as new.\n"
	}
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{ // it writes to memory
		A: lines(applied.Manifest), B: lines(pending.Manifest), FromFile: "applied", ToFile: "pending", Context: 3,
	})
	return note + style.Diff(terminal.Harmless(diff))
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return difflib.SplitLines(strings.TrimSuffix(strings.ReplaceAll(text, "\r\n", "\n"), "\n"))
}
