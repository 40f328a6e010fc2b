package pipeline

import (
	"context"
	"sync"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/expanders"
)

// stageText is a render whose text goes into the Plan.
type stageText struct {
	stage  string
	render *render
	// written says that the Plan has the text, without the known Secret values.
	written bool
	known   int
}

// writeTexts gives the Plan the stages' texts. A later stage may show that a value
// in an earlier one's text is a Secret's.
func (p *pass) writeTexts() {
	for _, text := range p.texts {
		if !text.written || text.known != p.secrets.Len() {
			p.Inventory.SetText(text.stage, text.render.text(&p.secrets))
			text.written, text.known = true, p.secrets.Len()
		}
	}
}

// learnOwnSecrets notes the values of the facade's live Secrets. The pass may not
// reach their stages, or may be about to change them.
func (p *pass) learnOwnSecrets(ctx context.Context) {
	for _, entry := range p.Inventory.Entries(func(entry plan.Entry) bool { return entry.GroupKind() == kube.Secrets.GroupKind() }) {
		// A kind that cannot be watched is reported by the stage that applies it.
		if live, _ := p.cluster.Child(ctx, kube.Secrets, entry.Namespace, entry.Name); live != nil {
			p.secrets.Learn(live.Object)
		}
	}
}

// learnApplied notes the values that an applied object passes on.
func (p *pass) learnApplied(render *render, object *manifest.Object, live *kube.Object) {
	for _, secrets := range []*redact.Secrets{&p.secrets, &p.upstream} {
		secrets.Learn(live.Object)
		if len(render.generated) > 0 {
			secrets.LearnGenerated(object.Content, live.Object, render.generated)
		}
	}
}

// fingerprinter returns digests of a render's objects that no guess at a Secret's
// value can be tested against. A digest that changed would run a Job again, so it
// hides only what every pass knows by this stage.
func (p *pass) fingerprinter(render *render) func(*manifest.Object) string {
	secrets := sync.OnceValue(func() *redact.Secrets {
		secrets := p.upstream.Clone()
		for _, object := range render.objects {
			secrets.Learn(object.Content)
		}
		for _, value := range render.generated {
			secrets.Add(value)
		}
		return secrets
	})
	return func(object *manifest.Object) string { return kube.Digest(secrets().Value(object.Content)) }
}

// fingerprint gives each Job with a TTL its digest.
func (p *pass) fingerprint(render *render) {
	digest := p.fingerprinter(render)
	for _, object := range render.objects {
		if _, expires := object.TTL(); expires {
			object.Fingerprint = digest(object)
		}
	}
}

// redacted returns a template's error with a message that shows no part of a Secret's value.
func (p *pass) redacted(err error, input expanders.Input) error {
	return redactedError{err, p.secrets.Message(err.Error(), input.Facade, input.Context, input.Values, input.Stages)}
}

type redactedError struct {
	cause   error
	message string
}

func (e redactedError) Error() string { return e.message }

func (e redactedError) Unwrap() error { return e.cause }
