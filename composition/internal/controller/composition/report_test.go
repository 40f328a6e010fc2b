package composition

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/segue-project/segue/api/v1alpha1"
)

func TestOnlyMereCountsWaitForTheirTurn(t *testing.T) {
	status := func(total, updated, failed int32) v1alpha1.CompositionStatus {
		return v1alpha1.CompositionStatus{Facades: &v1alpha1.FacadeCounts{Total: total, Ready: updated, Updated: updated, Failed: failed}}
	}
	edited := status(100, 20, 0)
	edited.Generation++
	for name, tc := range map[string]struct {
		next v1alpha1.CompositionStatus
		want time.Duration
	}{
		"progress":            {status(100, 20, 0), 2 * time.Second},
		"in a large fleet":    {status(10000, 20, 0), 5 * time.Second},
		"the first failure":   {status(100, 20, 1), 0},
		"the end of the work": {status(100, 100, 0), 0},
		"an edit":             {edited, 0},
		"no counts":           {v1alpha1.CompositionStatus{}, 0},
	} {
		NewWithT(t).Expect(countsGap(status(100, 10, 0), tc.next)).To(Equal(tc.want), name)
	}
}
