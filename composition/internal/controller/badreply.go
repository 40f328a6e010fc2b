package controller

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/expanders"
)

// badReplyKey finds, in a pass's context, whether it has met a bad reply.
type badReplyKey struct{}

// retryBadReplies repeats a pass in which a gRPC expander's text was not YAML
// objects. The pipeline takes that for a lasting fault, as it is in a template;
// but a server is mended where no watch can see. The text itself must reach the
// pipeline, which also has to judge what it makes of altered input.
func retryBadReplies(pass func(context.Context, *turn) error) func(context.Context, *turn) error {
	return func(ctx context.Context, t *turn) error {
		var met atomic.Bool
		err := pass(context.WithValue(ctx, badReplyKey{}, &met), t)
		t.retry = t.retry || met.Load()
		return err
	}
}

// checkedExpander tells retryBadReplies of its programs' bad replies.
type checkedExpander struct{ expanders.Expander }

func (e checkedExpander) Compile(ctx context.Context, config expanders.Config) (expanders.Program, error) {
	program, err := e.Expander.Compile(ctx, config)
	if err != nil {
		return nil, err
	}
	return checkedProgram{program}, nil
}

type checkedProgram struct{ expanders.Program }

func (p checkedProgram) Evaluate(ctx context.Context, input expanders.Input) (expanders.Result, error) {
	result, err := p.Program.Evaluate(ctx, input)
	if met, ok := ctx.Value(badReplyKey{}).(*atomic.Bool); ok && !holdsObjects(result.Manifests) {
		met.Store(true)
	}
	return result, err
}

// holdsObjects does not ask whether the objects are valid ones.
func holdsObjects(text []byte) bool {
	documents, err := manifest.Parse(text)
	if _, malformed := errors.AsType[*manifest.ParseError](err); malformed {
		return false
	}
	for _, document := range documents {
		for _, object := range document.Objects {
			if _, err := manifest.NewObject(object); errors.Is(err, manifest.ErrNoKind) {
				return false
			}
		}
	}
	return true
}
