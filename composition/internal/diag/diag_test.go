package diag

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/composition/internal/requeue"
)

func TestSummarize(t *testing.T) {
	wait := func(message string) Diagnostic { return *Wait(ChildNotReady, "Wait", message) }
	after := func(wait time.Duration) Diagnostic {
		return Diagnostic{Requeue: requeue.After(wait, requeue.FieldConflict)}
	}
	race := requeue.Soon(requeue.StaleRead)
	for name, test := range map[string]struct {
		all  []Diagnostic
		want *Diagnostic
	}{
		"none":                            {},
		"many waits":                      {[]Diagnostic{wait("a"), wait("b"), wait("c"), wait("d"), wait("e")}, new(wait("a; b; c; and 2 more, which the Plan lists"))},
		"errors come first":               {[]Diagnostic{wait("a"), {Reason: "B", Message: "b"}, wait("c"), {Reason: "D", Message: "d"}}, &Diagnostic{Reason: "B", Message: "b; d"}},
		"a hidden wait keeps its requeue": {[]Diagnostic{{Severity: Waiting, Requeue: race}, {Message: "b"}}, &Diagnostic{Message: "b", Requeue: race}},
		"the soonest requeue":             {[]Diagnostic{after(time.Hour), {}, after(time.Second)}, &Diagnostic{Message: "; ; ", Requeue: after(time.Second).Requeue}},
		"a backoff beside a timer": {
			[]Diagnostic{after(time.Hour), {Requeue: requeue.WithBackoff(requeue.Unwatched)}},
			&Diagnostic{Message: "; ", Requeue: requeue.Requeue{Cause: requeue.Unwatched, Backoff: true, After: time.Hour}},
		},
		"an accident beside a wait":   {[]Diagnostic{wait("a"), {Transient: true}, wait("c")}, &Diagnostic{Transient: true}},
		"an accident beside an error": {[]Diagnostic{{Transient: true}, {}}, &Diagnostic{Message: "; "}},
	} {
		if diff := cmp.Diff(test.want, Summarize(test.all)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestShortenKeepsBothEndsAndWholeCharacters(t *testing.T) {
	message := "a" + strings.Repeat("€", 20) + "z"
	for limit := 8; limit <= len(message); limit++ {
		got := Shorten(message, limit)
		if len(got) > limit || !utf8.ValidString(got) || got[0] != 'a' || got[len(got)-1] != 'z' || (got == message) != (limit == len(message)) {
			t.Errorf("at %d: got %q", limit, got)
		}
	}
}
