package strays

import "testing"

func TestCarryOver(t *testing.T) {
	for name, test := range map[string]struct {
		last *suspect
		want verdict
	}{
		"a new suspect gives the caches time":       {nil, justSeen},
		"the second search asks the server":         {&suspect{verdict: justSeen, planVersion: "7"}, unchecked},
		"a check that has failed is repeated":       {&suspect{verdict: unchecked, planVersion: "7"}, unchecked},
		"a cleared one causes no more requests":     {&suspect{verdict: cleared, planVersion: "7"}, cleared},
		"unless its Plan has changed":               {&suspect{verdict: cleared, planVersion: "6"}, unchecked},
		"a stray is not reported for a second time": {&suspect{verdict: stray, planVersion: "6"}, stray},
	} {
		if got := carryOver(test.last, "7"); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
