package apply

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestWhatCountsAsATimeout(t *testing.T) {
	webhook := apierrors.NewInternalError(errors.New("failed calling webhook"))
	for name, test := range map[string]struct {
		err  error
		took time.Duration
		want bool
	}{
		"a slow success":                   {nil, time.Minute, false},
		"a slow refusal":                   {apierrors.NewBadRequest("denied"), time.Minute, false},
		"a webhook that is down":           {webhook, time.Millisecond, false},
		"a webhook that hangs":             {webhook, time.Second, true},
		"no answer at all":                 {errors.New("cut off"), time.Minute, true},
		"a timeout that the server admits": {apierrors.NewTimeoutError("too slow", 0), time.Millisecond, true},
	} {
		if got := isTimeout(test.err, test.took); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
