package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

// minCauseWidth is how many columns the cause needs to say anything.
const minCauseWidth = 30

// Table lists facades, one to a line. With a width other than 0 it cuts the lines to that,
// and leaves out the revisions if they would crowd out the causes.
func Table(facades []*Facade, namespaces bool, now time.Time, style terminal.Style, width int) string {
	rows := [][]string{{"NAMESPACE", "NAME", "STATE", "STAGE", "REVISION", "AGE", "BLOCKED BY"}}
	for _, f := range facades {
		var cause string
		if f.Blocker != nil {
			cause = terminal.Line(strings.TrimPrefix(f.Blocker.Message, fmt.Sprintf("stage %q: ", f.Stage)))
		}
		var stages []string
		for _, blocker := range f.own {
			if blocker.Stage != "" {
				stages = append(stages, blocker.Stage)
			}
		}
		rows = append(rows, []string{
			cmp.Or(f.Namespace, "-"), strings.ToLower(f.Kind) + "/" + f.Name, f.State.category().paint(style, string(f.State)),
			cmp.Or(terminal.Line(strings.Join(stages, ",")), "-"), cmp.Or(terminal.Line(f.revision()), "-"),
			duration.HumanDuration(now.Sub(f.Created.Time)), cause,
		})
	}
	if !namespaces {
		dropColumn(rows, "NAMESPACE")
	}
	table := terminal.Table(rows)
	if width == 0 || terminal.Cut(table, width) == table {
		return table
	}
	if width-strings.Index(table, "BLOCKED BY") < minCauseWidth {
		dropColumn(rows, "REVISION")
	}
	return terminal.Cut(terminal.Table(rows), width)
}

func dropColumn(rows [][]string, heading string) {
	at := slices.Index(rows[0], heading)
	for i := range rows {
		rows[i] = slices.Delete(rows[i], at, at+1)
	}
}
