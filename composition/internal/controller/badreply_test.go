package controller

import "testing"

func TestHoldsObjects(t *testing.T) {
	for text, fine := range map[string]bool{
		"":                            true,
		"# nothing\n---\n":            true,
		"{apiVersion: v1, kind: Pod}": true,
		"a: [":                        false,
		"<html>Bad gateway</html>":    false,
		`{"error": "out of memory"}`:  false,
	} {
		if got := holdsObjects([]byte(text)); got != fine {
			t.Errorf("%q: got %t", text, got)
		}
	}
}
