package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
)

// render is what one stage expanded to.
type render struct {
	raw []byte
	// drafts are kept until the render is vetted.
	drafts    parsedtext.Texts
	documents []manifest.Document
	// tooLarge says that raw is past a limit, and is not to be parsed again.
	tooLarge bool
	// objects are in the order of applying.
	objects  []*manifest.Object
	unplaced []unplaced
	values   map[string]any
	// fetchedSecrets holds the Secrets that values may come straight from.
	fetchedSecrets []map[string]any
	// generated holds the passwords that were made for this render.
	generated []string
}

// unplaced is an object of a kind that the cluster does not serve.
type unplaced struct {
	*manifest.Object

	err error
}

// Large renders are parsed one at a time. A parse cannot be interrupted, and may take
// some hundred times the memory of its text.
const largeRender = 256 << 10

var parsingLarge = make(chan struct{}, 1)

func (r *render) parse(ctx context.Context, secrets *redact.Secrets) *Halt {
	if len(r.raw) > largeRender {
		select {
		case parsingLarge <- struct{}{}:
			defer func() { <-parsingLarge }()
		case <-ctx.Done(): // its place in the fast lane is needed
			return Failure(v1alpha1.ReasonEvaluateFailed, kube.Stale(context.Cause(ctx)))
		}
	}
	var err error
	if r.documents, err = manifest.Parse(r.raw); manifest.PastLimit(err) {
		r.tooLarge = true
		return fault(v1alpha1.ReasonEvaluateFailed, err)
	} else if err != nil {
		return fault(v1alpha1.ReasonBadManifests, err)
	}
	for _, document := range r.documents {
		for _, decoded := range document.Objects {
			secrets.Learn(decoded)
		}
	}
	for _, document := range r.documents {
		for _, decoded := range document.Objects {
			object, err := manifest.NewObject(decoded)
			if err == nil && object.Policy.ReadyIf != "" {
				err = health.CheckReadyIf(object.Policy.ReadyIf)
			}
			if err != nil {
				reason := v1alpha1.ReasonApplyFailed
				if errors.Is(err, manifest.ErrNoKind) {
					reason = v1alpha1.ReasonBadManifests
				}
				return fault(reason, &manifest.ParseError{Line: document.ContentLine(), Message: err.Error()})
			}
			r.objects = append(r.objects, object)
		}
	}
	return nil
}

// text returns the render for the Plan.
func (r *render) text(secrets *redact.Secrets) v1alpha1.StageText {
	switch large := len(r.raw) > limits.DocumentBytes; {
	case r.tooLarge, large && r.documents == nil:
		return v1alpha1.StageText{Omitted: "The text is left out, because it is too large."}
	case large:
		return plan.TooLarge
	}
	if r.documents == nil && len(r.raw) > 0 {
		if bytes.Contains(r.raw, []byte("Secret")) || !secrets.Empty() {
			return v1alpha1.StageText{Omitted: "The text is left out, because it cannot be parsed and may hold a Secret's value."}
		}
		return v1alpha1.StageText{Manifest: string(bytes.ToValidUTF8(r.raw, nil))}
	}
	text := v1alpha1.StageText{Manifest: secrets.Render(r.documents)}
	if len(r.values) > 0 {
		hide := secrets.Value
		if len(r.fetchedSecrets) > 0 {
			hide = secrets.Fetched
		}
		encoded, _ := json.Marshal(hide(r.values)) // decoded JSON always encodes
		text.Values = string(encoded)
	}
	return text
}
