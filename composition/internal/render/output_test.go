package render

import (
	"bytes"
	"context"
	"testing"

	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/composition/internal/requeue"
)

func TestALargeParseThatWaitsGivesUpItsSlot(t *testing.T) {
	parsingLarge <- struct{}{}
	defer func() { <-parsingLarge }()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errNoSlot)

	large := &Output{text: bytes.Repeat([]byte("#\n"), largeRender)}
	if problem := large.parse(ctx, &redact.Secrets{}); problem == nil || problem.Requeue != requeue.Soon(requeue.NoRenderSlot) {
		t.Errorf("got %+v, want a requeue for a render slot", problem)
	}
}
