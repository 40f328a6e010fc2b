package reload

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestEachChangeIsToldOnce(t *testing.T) {
	g := NewWithT(t)
	o := &observer{told: map[string]state{}, waitingSince: map[string]time.Time{}}
	type children = map[string]string
	now := time.Now()
	for _, step := range []struct {
		after time.Duration
		state *state
		want  []string
	}{
		{0, &state{input: "1", summary: "Waiting", waiting: true, children: children{"A": "1"}}, nil},
		{0, &state{input: "1", summary: "Ready", children: children{"A": "1", "B": "1"}}, []string{"x: created A, B; Ready"}},
		{0, &state{input: "1", summary: "Ready", children: children{"A": "1", "B": "1"}}, nil},
		{0, &state{input: "2", summary: "Ready", children: children{"A": "1", "B": "1"}}, []string{"x: no child changed; Ready"}},
		{0, &state{input: "3", summary: "Waiting", waiting: true, children: children{"A": "2", "B": ""}}, nil},
		{patience, &state{input: "3", summary: "Waiting", waiting: true, children: children{"A": "2", "B": ""}}, []string{"x: updated A; Waiting"}},
		{0, &state{input: "3", summary: "Ready", children: children{"A": "2"}}, []string{"x: pruned B; Ready"}},
		{0, nil, []string{"x: gone"}},
		{0, nil, nil},
	} {
		now = now.Add(step.after)
		states := map[string]state{}
		if step.state != nil {
			states["x"] = *step.state
		}
		lines, _ := o.tell(states, now)
		g.Expect(lines).To(Equal(step.want))
	}
}
