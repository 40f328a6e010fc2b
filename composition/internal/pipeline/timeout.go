package pipeline

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// withTimeout turns a wait that has lasted for longer than the stage's timeout into an error.
// since is when an earlier run found the stage not healthy, or is zero.
//
// The clock starts again when the stage applies a change. It runs on through errors, so that a
// child which crashes now and then does not reset it. It does not run while a person's
// approval is awaited.
func (r StageResult) withTimeout(timeout time.Duration, since, now time.Time) StageResult {
	awaitsApproval := slices.ContainsFunc(r.Problems, func(problem diag.Diagnostic) bool { return problem.Code == diag.NeedsApproval })
	if timeout == 0 || len(r.Problems) == 0 || awaitsApproval {
		return r
	}
	r.WaitingSince = since
	if since.IsZero() || slices.ContainsFunc(r.Objects, appliesChange) {
		r.WaitingSince = now
	}
	if r.State != Progressing {
		return r
	}
	left := r.WaitingSince.Add(timeout).Sub(now)
	if left > 0 {
		r.Requeue = r.Requeue.Merge(requeue.After(left, requeue.StageTimeout))
		return r
	}

	problem := *diag.Summarize(r.Problems)
	problem.Code = diag.StageTimedOut
	problem.Severity = diag.Error
	problem.Reason = v1alpha1.ReasonStageTimedOut
	problem.Message = fmt.Sprintf("it is not healthy after its timeout of %s: %s", shortDuration(timeout), problem.Message)
	r.State = Failed
	r.Problems = []diag.Diagnostic{problem}
	return r
}

func appliesChange(object ObjectResult) bool {
	return object.Applied && slices.Contains([]apply.Action{apply.Created, apply.Updated, apply.Replaced, apply.Adopted, apply.Moved}, object.Action)
}

// shortDuration writes 10m, and not 10m0s.
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}
