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

// Mermaid draws the tree as a flowchart. Unless the stages are a chain, a thick arrow leads
// from each stage to those that depend on it.
func (f *Facade) Mermaid() string {
	var chart flowchart
	chart.text.WriteString("flowchart LR\n")
	chart.add(f.node(plan.RefOf(f.ObjectReference).String()), "")
	for _, b := range f.shownBlockers() {
		chart.add(node{label: f.heading(b), note: b.Message}, "n0 -.- ")
	}
	return chart.text.String() + mermaidClasses
}

type flowchart struct {
	text  strings.Builder
	nodes int
}

// add draws a node and all below it, and returns the node's ID. arrow is the start of the
// edge that leads to it.
func (c *flowchart) add(n node, arrow string) string {
	id := fmt.Sprint("n", c.nodes)
	c.nodes++
	word, class := n.word()
	var lines []string
	for _, line := range []string{n.label, word, n.note} {
		if line != "" {
			lines = append(lines, mermaidText.Replace(terminal.Line(line)))
		}
	}
	fmt.Fprintf(&c.text, "  %s%s[\"%s\"]:::%s\n", arrow, id, strings.Join(lines, "<br>"), class)

	stageIDs := map[string]string{}
	for _, child := range n.children {
		var parents []string
		for _, name := range child.parents {
			// A stage is absent if the Plan has no record of it during a deletion.
			if stageIDs[name] != "" {
				parents = append(parents, stageIDs[name])
			}
		}
		edge := id + " --> "
		if len(parents) > 0 {
			edge = strings.Join(parents, " & ") + " ==> "
		}
		stageIDs[child.stage] = c.add(child, edge)
	}
	return id
}
