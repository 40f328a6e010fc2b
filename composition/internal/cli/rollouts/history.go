package rollouts

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/segue-project/segue/composition/internal/cli/terminal"
)

// History lists the revisions, the current one last, with the number of facades
// that run each.
func (f *Fleet) History(ctx context.Context, now time.Time) (string, error) {
	members, err := f.members(ctx)
	if err != nil {
		return "", err
	}
	running := map[string]int{}
	for _, m := range members {
		running[m.standing.Move.Desired]++
	}
	rows := [][]string{{"SEQUENCE", "REVISION", "VERSION", "PHASE", "FACADES", "AGE"}}
	for _, r := range slices.Backward(f.Catalog.All()) {
		row := []string{
			strconv.FormatInt(r.Rollout.Sequence, 10), r.Name, cmp.Or(r.Spec.Version, "-"), string(r.Rollout.Phase),
			strconv.Itoa(running[r.Name]), duration.HumanDuration(now.Sub(r.CreationTimestamp.Time)),
		}
		if r == f.Catalog.Current() {
			row = append(row, "(current)")
		}
		rows = append(rows, row)
	}
	return terminal.Table(rows), nil
}
