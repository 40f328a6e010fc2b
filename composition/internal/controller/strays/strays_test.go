package strays

import (
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

func TestADeletedFacadeIsServedWhileItHasTheFinalizer(t *testing.T) {
	for finalizer, want := range map[string]bool{v1alpha1.Finalizer: true, "example.com/hold": false} {
		facade := kube.NewObject(map[string]any{"metadata": map[string]any{"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": []any{finalizer}}})
		if got := isServed(facade); got != want {
			t.Errorf("with %s: got %t", finalizer, got)
		}
	}
}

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
