package status

import (
	"fmt"
	"strings"

	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/plan"
)

const mermaidClasses = `  classDef good fill:#d3f9d8,stroke:#2b8a3e,color:#000
  classDef busy fill:#fff3bf,stroke:#e67700,color:#000
  classDef bad fill:#ffe3e3,stroke:#c92a2a,color:#000
  classDef idle fill:#f1f3f5,stroke:#868e96,color:#000
`

// mermaidText keeps a name or a message from being read as a diagram, HTML or Markdown.
var mermaidText = strings.NewReplacer("#", "#35;", `"`, "#34;", "&", "#38;", "<", "#60;", ">", "#62;", "`", "#96;", "%", "#37;")

// Mermaid draws the tree as a flowchart.
func (f *Facade) Mermaid() string {
	var text strings.Builder
	text.WriteString("flowchart LR\n")
	count := 0
	var add func(n node, arrow string)
	add = func(n node, arrow string) {
		id := fmt.Sprint("n", count)
		count++
		var lines []string
		for _, line := range []string{n.label, string(n.state), n.note} {
			if line != "" {
				lines = append(lines, mermaidText.Replace(terminal.Line(line)))
			}
		}
		fmt.Fprintf(&text, "  %s%s[\"%s\"]:::%s\n", arrow, id, strings.Join(lines, "<br>"), n.state.category())
		for _, child := range n.children {
			add(child, id+" --> ")
		}
	}
	add(f.node(plan.RefOf(f.ObjectReference).String()), "")
	if f.Blocker != nil {
		add(node{label: "Blocked", note: f.Blocker.Message}, "n0 -.- ")
	}
	return text.String() + mermaidClasses
}
