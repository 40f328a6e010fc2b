package pipeline

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

func TestMerge(t *testing.T) {
	wait := func(message string) *Halt { return waiting("Wait", message) }
	for name, test := range map[string]struct {
		halts []*Halt
		want  *Halt
	}{
		"none":              {},
		"many waits":        {[]*Halt{wait("a"), wait("b"), wait("c"), wait("d"), wait("e")}, wait("a; b; c; and 2 more, which the Plan lists")},
		"faults come first": {[]*Halt{wait("a"), {Reason: "B", Message: "b"}, wait("c"), {Reason: "D", Message: "d"}}, &Halt{Reason: "B", Message: "b; d"}},
		"a hidden wait keeps its retry": {
			[]*Halt{{Waiting: true, Retry: true, Stale: true}, {Message: "b"}}, &Halt{Message: "b", Retry: true, Stale: true},
		},
		"the soonest retry": {
			[]*Halt{{Retry: true, RetryIn: time.Hour}, {}, {Retry: true, RetryIn: time.Second}}, &Halt{Message: "; ; ", Retry: true, RetryIn: time.Second},
		},
		"backing off is soonest":     {[]*Halt{{Retry: true}, {Retry: true, RetryIn: time.Hour}}, &Halt{Message: "; ", Retry: true}},
		"an accident beside a wait":  {[]*Halt{wait("a"), {Transient: true}, wait("c")}, &Halt{Transient: true}},
		"an accident beside a fault": {[]*Halt{{Transient: true}, {}}, &Halt{Message: "; "}},
	} {
		if diff := cmp.Diff(test.want, merge(test.halts)); diff != "" {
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
