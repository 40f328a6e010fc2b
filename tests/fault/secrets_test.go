package fault

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The parts of a script whose getters read Secrets, and the search for their values.

// secretMoves are chosen from along with moves.
var secretMoves = []move{
	{6, func(a *author) { a.editSource(a.facade(), true) }},
}

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// newCanaryValue returns a value for a Secret that occurs nowhere by chance.
func (a *author) newCanaryValue() string {
	value := fmt.Sprintf("pw%016x", a.Uint64())
	a.canaryValues = append(a.canaryValues, value)
	return value
}

// spreadSecret makes the getter the first stage of a new Composition, and has about half of the
// objects copy the Secret's value.
func (a *author) spreadSecret(c composition) composition {
	at := slices.IndexFunc(c, func(s stage) bool { return s.getter })
	getter := c[at]
	getter.dependsOn = nil
	c = slices.Insert(slices.Delete(c, at, at+1), 0, getter)
	for i := 1; i < len(c); i++ {
		if !c.dependsOn(c[i].name, getter.name) {
			c[i].dependsOn = append(c[i].dependsOn, getter.name)
		}
		for j := range c[i].slots {
			if (i+j)%2 == 1 {
				c[i].slots[j].reads = sourceInput
			}
		}
	}
	return c
}

// leaks searches what the controller writes for the values of a script's Secrets.
type leaks struct {
	forms []string
	tally *tally

	mu    sync.Mutex
	found []error
}

// newLeaks looks for each value raw and in base64. Inside a longer text that is encoded, a value
// has one of three forms, by its offset. The characters at the ends depend on its neighbours.
func newLeaks(values []string, tally *tally) *leaks {
	l := &leaks{tally: tally}
	for _, value := range values {
		l.forms = append(l.forms, value)
		for offset := range 3 {
			part := value[offset:]
			l.forms = append(l.forms, inBase64(part[:len(part)-len(part)%3]))
		}
	}
	return l
}

func (l *leaks) search(where, text string) {
	const shown, context = 3, 300
	if len(l.forms) == 0 {
		return
	}
	l.tally.add("writes and logs searched for Secret values")
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, form := range l.forms {
		at := strings.Index(text, form)
		if at >= 0 && len(l.found) < shown {
			l.found = append(l.found, violation{redacted, fmt.Sprintf("%s has a Secret's value: %q", where, text[max(0, at-context):at+len(form)])})
			return
		}
	}
}

func (l *leaks) err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return errors.Join(l.found...)
}

func TestAValueIsFoundInEachForm(t *testing.T) {
	const value = "pw0123456789abcdef"
	for text, leaked := range map[string]bool{
		"a " + value + ".":           true,
		inBase64(value):              true,
		inBase64("a" + value + "."):  true,
		inBase64("ab" + value + "."): true,
		"[redacted]":                 false,
	} {
		l := newLeaks([]string{value}, &tally{counts: map[string]int{}})
		l.search("the text", text)
		if found := l.err() != nil; found != leaked {
			t.Errorf("the value is found in %q: %t, want %t", text, found, leaked)
		}
	}
}
