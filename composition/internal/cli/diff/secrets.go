package diff

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
)

// A run meets the Secrets that the new stages render or fetch. The old side of a
// diff may hold copies of others, and only the Plan tells where: it has the old
// render, with those places redacted.

func (d *Differ) fileSecrets() *redact.Secrets {
	secrets := &redact.Secrets{}
	for _, e := range d.edits {
		secrets.Learn(e.after.Object)
	}
	return secrets
}

// Fetch implements pipeline.Target. It records the values of a Secret.
func (r *run) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, err := r.Target.Fetch(ctx, kind, namespace, name)
	r.learn(object)
	return object, err
}

// Select implements pipeline.Target. It records the values of Secrets.
func (r *run) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	objects, err := r.Target.Select(ctx, kind, namespace, selector)
	for _, object := range objects {
		r.learn(object)
	}
	return objects, err
}

func (r *run) learn(object *kube.Object) {
	if object != nil {
		r.input.secrets.Learn(object.Object)
	}
}

// learnFromPlan records the Secret values in the objects that are about to change.
func (r *run) learnFromPlan() {
	if r.input.stored == nil || len(r.changes) == 0 {
		return
	}
	rendered := renderedIn(r.input.stored)
	anySecret := len(r.Set.Inventory.Entries(func(entry plan.Entry) bool { return entry.GroupKind() == kube.Secrets.GroupKind() })) > 0
	for _, text := range r.input.stored.Spec.Stages {
		anySecret = anySecret || strings.Contains(text.Values+text.Manifest, redact.Redacted)
	}
	for _, c := range r.changes {
		if c.before != nil && c.Action != report.Adopt {
			c.opaque = !rendered.teach(r.input.secrets, c.before) && anySecret
		}
	}
}

// learnFromParents records the Secret values that a facade's parents have put in its spec.
func (d *Differ) learnFromParents(ctx context.Context, j *job, secrets *redact.Secrets) error {
	for range j.depth {
		ref, _ := apply.NamedFacade(j.live)
		parent := d.jobs[ref]
		if parent == nil || parent.live == nil {
			break
		}
		resource, _, _ := strings.Cut(parent.composition.crd, ".")
		stored, err := d.planOf(ctx, ref, resource)
		if err != nil {
			return err
		}
		if stored != nil {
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

// teach records what an object has where its manifest is redacted, and says whether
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
			at := report.Counterpart(redacted, i, items)
			if at >= 0 {
				learnRedacted(secrets, redacted[i], items[at])
			}
		}
	case string:
		text, _ := live.(string)
		first := strings.Index(redacted, redact.Redacted)
		if first >= 0 && secrets.Text(text) != redacted {
			last := strings.LastIndex(redacted, redact.Redacted) + len(redact.Redacted)
			secrets.Add(strings.TrimSuffix(strings.TrimPrefix(text, redacted[:first]), redacted[last:]))
		}
	}
}
