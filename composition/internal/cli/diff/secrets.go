package diff

import (
	"context"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
)

// A pass meets the Secrets that the new stages render or fetch. The old side of a
// diff may hold copies of others, and only the Plan tells where: it has the old
// render, with those places redacted.

func (p *pass) learn(object *kube.Object) {
	if object != nil {
		p.secrets.Learn(object.Object)
	}
}

// learnFromPlan notes the Secret values in the objects that are about to change.
func (p *pass) learnFromPlan() {
	if p.stored == nil || len(p.changes) == 0 {
		return
	}
	rendered := renderedIn(p.stored)
	anySecret := len(p.set.Inventory.Entries(func(entry plan.Entry) bool { return entry.GroupKind() == kube.Secrets.GroupKind() })) > 0
	for _, text := range p.stored.Spec.Stages {
		anySecret = anySecret || strings.Contains(text.Values+text.Manifest, redact.Redacted)
	}
	for _, c := range p.changes {
		if c.before != nil && c.Action != report.Adopt {
			c.opaque = !rendered.teach(p.secrets, c.before) && anySecret
		}
	}
}

// learnFromAbove notes the Secret values that a facade's parents have put in its spec.
func (f *Forecast) learnFromAbove(ctx context.Context, j *job, secrets *redact.Secrets) error {
	for range j.depth {
		ref, _ := ownerOf(j.live)
		parent := f.jobs[ref]
		if parent == nil || parent.live == nil {
			break
		}
		resource, _, _ := strings.Cut(parent.composition.crd, ".")
		stored, err := f.planOf(ctx, ref, resource)
		if err != nil {
			return err
		} else if stored != nil {
			renderedIn(stored).teach(secrets, j.live.Object)
		}
		j = parent
	}
	return nil
}

// rendered holds a Plan's manifests by kind and name. They may name no namespace.
type rendered map[[2]string][]map[string]any

func keyOf(object map[string]any) [2]string {
	metadata, _ := object["metadata"].(map[string]any)
	kind, _ := object["kind"].(string)
	name, _ := metadata["name"].(string)
	return [2]string{kind, name}
}

func renderedIn(stored *v1alpha1.Plan) rendered {
	all := rendered{}
	for _, text := range stored.Spec.Stages {
		documents, _ := manifest.Parse([]byte(text.Manifest)) // the text of a failed render tells nothing
		for _, document := range documents {
			for _, object := range document.Objects {
				all[keyOf(object)] = append(all[keyOf(object)], object)
			}
		}
	}
	return all
}

// teach notes what an object has where its manifest is redacted, and says whether
// there is a manifest.
func (r rendered) teach(secrets *redact.Secrets, object map[string]any) bool {
	if redact.IsSecret(object) {
		return true
	}
	for _, redacted := range r[keyOf(object)] {
		learnRedacted(secrets, redacted, object)
	}
	return len(r[keyOf(object)]) > 0
}

func learnRedacted(secrets *redact.Secrets, redacted, live any) {
	switch redacted := redacted.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for key, value := range redacted {
			learnRedacted(secrets, value, fields[key])
		}
	case []any:
		items, _ := live.([]any)
		for i := range redacted {
			if at := report.Counterpart(redacted, i, items); at >= 0 {
				learnRedacted(secrets, redacted[i], items[at])
			}
		}
	case string:
		text, _ := live.(string)
		if first := strings.Index(redacted, redact.Redacted); first >= 0 && secrets.Text(text) != redacted {
			last := strings.LastIndex(redacted, redact.Redacted) + len(redact.Redacted)
			secrets.Add(strings.TrimSuffix(strings.TrimPrefix(text, redacted[:first]), redacted[last:]))
		}
	}
}
