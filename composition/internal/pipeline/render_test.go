package pipeline

import (
	"bytes"
	"context"
	"testing"

	"github.com/segue-project/segue/composition/internal/redact"
)

func TestALargeParseThatWaitsGivesUpItsLane(t *testing.T) {
	parsingLarge <- struct{}{}
	defer func() { <-parsingLarge }()
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errNoLane)

	large := &render{raw: bytes.Repeat([]byte("#\n"), largeRender)}
	if halt := large.parse(ctx, &redact.Secrets{}); halt == nil || !halt.Stale {
		t.Errorf("got the halt %+v, want a stale one", halt)
	}
}
