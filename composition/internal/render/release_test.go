package render

import (
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
)

func TestRevisionFor(t *testing.T) {
	stored := func(change string, revision int32, phase v1alpha1.HelmPhase) *v1alpha1.HelmRelease {
		return &v1alpha1.HelmRelease{Change: change, Revision: revision, Phase: phase}
	}
	for name, test := range map[string]struct {
		stored   *v1alpha1.HelmRelease
		deleting bool
		want     int32
	}{
		"an install":                            {nil, false, 1},
		"the same change":                       {stored("new", 4, v1alpha1.HelmComplete), false, 4},
		"another change":                        {stored("old", 4, v1alpha1.HelmComplete), false, 5},
		"after a pre-upgrade hook has failed":   {stored("old", 4, v1alpha1.HelmPreHooks), false, 5},
		"after a pre-install hook has failed":   {stored("old", 1, v1alpha1.HelmPreHooks), false, 1},
		"once the chart's objects were applied": {stored("old", 1, v1alpha1.HelmApplying), false, 2},
		"a deletion is no change":               {stored("old", 4, v1alpha1.HelmComplete), true, 4},
	} {
		if got := revisionFor("new", test.stored, test.deleting); got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
