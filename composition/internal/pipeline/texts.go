package pipeline

import (
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/render"
)

// planTexts puts the stages' rendered texts into the Plan, and keeps them redacted. A later
// stage may show that a value in an earlier one's text is a Secret's.
type planTexts struct {
	inventory *plan.Inventory
	secrets   *redact.Secrets
	texts     []*planText
}

type planText struct {
	stage  string
	output *render.Output
	// secretsKnown is how many Secret values were known when the text was last written, or
	// -1 if it has not been.
	secretsKnown int
}

func (p *planTexts) add(stage string, output *render.Output) {
	p.texts = append(p.texts, &planText{stage: stage, output: output, secretsKnown: -1})
}

// write gives the inventory each text that is new, or that may show a value which has
// become known since.
func (p *planTexts) write() {
	for _, text := range p.texts {
		if text.secretsKnown != p.secrets.Len() {
			p.inventory.SetText(text.stage, text.output.Text(p.secrets))
			text.secretsKnown = p.secrets.Len()
		}
	}
}
