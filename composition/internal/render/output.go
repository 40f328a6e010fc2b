package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/parsedtext"
)

// Output is what one stage expanded to.
type Output struct {
	// Objects is in the order of applying.
	Objects []*manifest.Object
	// Unmapped holds the objects of kinds that the cluster does not serve.
	Unmapped []Unmapped
	// Release is set for a chart whose hooks are run. Those are then in Hooks, and not in Objects.
	Release *Release
	Hooks   []*manifest.Hook
	Values  map[string]any
	Reads   []Read
	// Generated holds the passwords that were made for this render.
	Generated []string

	// evaluated says that the expander ran to its end, so a problem lies in the text.
	evaluated bool
	// failed says that the expander returned no text, which is not the same as an empty one.
	failed bool
	text   []byte
	// tooLarge says that the text is past a limit, and must not be parsed again.
	tooLarge  bool
	documents []manifest.Document
	size      size
	// redacted is the last result of Text, and redactedWith identifies the values that it hides.
	redacted     v1alpha1.StageText
	redactedWith string
	// parsedTexts holds what the template itself parsed as YAML, until Validate has run.
	parsedTexts parsedtext.Texts
	// fetched holds the objects that the expander has read.
	fetched []*kube.Object
	// fetchedSecrets holds the Secrets that Values may come straight from.
	fetchedSecrets []map[string]any
}

// WithHooks returns the objects, followed by those of the hooks.
func (o *Output) WithHooks() []*manifest.Object {
	all := slices.Clip(o.Objects)
	for _, hook := range o.Hooks {
		all = append(all, hook.Object)
	}
	return all
}

// Unmapped is an object of a kind that the cluster does not serve.
type Unmapped struct {
	*manifest.Object

	Err *kube.UnknownKindError
}

// Large renders are parsed one at a time. A parse cannot be interrupted, and may take
// some hundred times the memory of its text.
const largeRender = 256 << 10

var parsingLarge = make(chan struct{}, 1)

// parse turns the text into objects, and records the Secrets among them.
func (o *Output) parse(ctx context.Context, secrets *redact.Secrets) *diag.Diagnostic {
	if len(o.text) > largeRender {
		select {
		case parsingLarge <- struct{}{}:
			defer func() { <-parsingLarge }()
		case <-ctx.Done(): // another render needs the slot
			return noRenderSlot(context.Cause(ctx))
		}
	}
	documents, err := manifest.Parse(o.text)
	if manifest.PastLimit(err) {
		o.tooLarge = true
		return manifestProblem(diag.LimitExceeded, v1alpha1.ReasonEvaluateFailed, err)
	}
	if err != nil {
		return manifestProblem(diag.InvalidManifest, v1alpha1.ReasonBadManifests, err)
	}
	o.documents = documents

	// All Secrets come first, since the error about one object may quote another's value.
	o.teachOwnSecrets(secrets)
	for _, document := range documents {
		for _, decoded := range document.Objects {
			object, err := newObject(decoded)
			if err != nil {
				reason := v1alpha1.ReasonApplyFailed
				if errors.Is(err, manifest.ErrNoKind) {
					reason = v1alpha1.ReasonBadManifests
				}
				return manifestProblem(diag.InvalidManifest, reason, &manifest.ParseError{Line: document.ContentLine(), Message: err.Error()})
			}
			o.Objects = append(o.Objects, object)
		}
	}
	return nil
}

func (o *Output) teachOwnSecrets(secrets *redact.Secrets) {
	for _, document := range o.documents {
		for _, decoded := range document.Objects {
			secrets.Learn(decoded)
		}
	}
}

func newObject(decoded map[string]any) (*manifest.Object, error) {
	object, err := manifest.NewObject(decoded)
	if err == nil && object.Policy.ReadyIf != "" {
		err = health.CheckReadyIf(object.Policy.ReadyIf)
	}
	return object, err
}

func manifestProblem(code diag.Code, reason string, err error) *diag.Diagnostic {
	problem := diag.Terminal(code, reason, err)
	if located, ok := errors.AsType[*manifest.ParseError](err); ok {
		problem.Position.Line = located.Line
	}
	return problem
}

// HasText says whether the expander printed anything.
func (o *Output) HasText() bool { return len(o.text) > 0 }

// Text returns the render as a Plan shows it, with the known Secret values hidden.
func (o *Output) Text(secrets *redact.Secrets) v1alpha1.StageText {
	if known := secrets.Identity(); known != o.redactedWith {
		o.redacted, o.redactedWith = o.redact(secrets), known
	}
	return o.redacted
}

func (o *Output) redact(secrets *redact.Secrets) v1alpha1.StageText {
	large := len(o.text) > limits.DocumentBytes
	unparsed := o.documents == nil && o.HasText()
	switch {
	case o.tooLarge, large && unparsed:
		return v1alpha1.StageText{Omitted: "The text is left out, because it is too large."}
	case large:
		return plan.TooLarge
	case unparsed && (bytes.Contains(o.text, []byte("Secret")) || !secrets.Empty()):
		return v1alpha1.StageText{Omitted: "The text is left out, because it cannot be parsed and may hold a Secret's value."}
	case unparsed:
		return v1alpha1.StageText{Manifest: string(bytes.ToValidUTF8(o.text, nil))}
	}
	text := v1alpha1.StageText{Manifest: secrets.Render(o.documents)}
	if len(o.Values) > 0 {
		hide := secrets.Value
		if len(o.fetchedSecrets) > 0 {
			hide = secrets.Fetched
		}
		encoded, _ := json.Marshal(hide(o.Values)) // decoded JSON always encodes
		text.Values = string(encoded)
	}
	return text
}

// Fingerprinter returns a function that gives digests of the output's objects. A Plan may
// store them, since no guess at a Secret's value can be tested against one.
//
// A fingerprint that changed would run a Job again. So it hides only the values that every
// reconcile knows at this stage: those of the scope, and the stage's own.
func (o *Output) Fingerprinter(scope Scope) func(*manifest.Object) string {
	secrets := sync.OnceValue(func() *redact.Secrets {
		secrets := scope.secrets()
		Contribution{Output: o}.TeachSecrets(secrets)
		for _, object := range o.Objects {
			secrets.Learn(object.Content)
		}
		for _, hook := range o.Hooks {
			secrets.Learn(hook.Content)
		}
		for _, value := range o.Generated {
			secrets.Add(value)
		}
		return secrets
	})
	return func(object *manifest.Object) string { return kube.Digest(secrets().Value(object.Content)) }
}
