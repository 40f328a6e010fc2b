package fault

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// journal tells a seed's story: steps, faults and changes, by the clock.
type journal struct {
	mu    sync.Mutex
	lines []entry
}

type entry struct {
	at   time.Time
	text string
}

func (j *journal) printf(format string, args ...any) { j.add(time.Now(), fmt.Sprintf(format, args...)) }

func (j *journal) add(at time.Time, text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, entry{at, text})
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	slices.SortStableFunc(j.lines, func(a, b entry) int { return a.at.Compare(b.at) })
	var text strings.Builder
	for _, line := range j.lines {
		fmt.Fprintln(&text, line.at.Format("15:04:05.000"), line.text)
	}
	return text.String()
}

func (w *world) saveLogs(changes []change) error {
	var objects []byte
	for _, c := range changes {
		objects = append(append(objects, encode(map[string]any{"gone": c.gone, "object": c.Object})...), '\n')
		w.journal.add(c.at, fmt.Sprintf("  %d %s %.8s %s", c.revision(), c.key, c.uid(), w.describe(c)))
	}
	return errors.Join(
		os.WriteFile(filepath.Join(w.dir, "history.jsonl"), objects, 0o600),
		os.WriteFile(filepath.Join(w.dir, "journal.txt"), []byte(w.journal.String()), 0o600))
}

func (w *world) describe(c change) string {
	var parts []string
	for text, holds := range map[string]bool{
		"gone": c.gone, "deleting": c.deleting(), "by-test": w.ownWrites[c.revision()], "held": len(c.GetFinalizers()) > 0,
		"unlabelled": c.key.resource.holdsChildren() && c.GetLabels() == nil,
	} {
		if holds {
			parts = append(parts, text)
		}
	}
	slices.Sort(parts)
	if c.owner() != "" {
		parts = append(parts, fmt.Sprintf("of %.8s in %s: %q", c.owner(), c.payload().Stage, c.payload().Text))
	}
	if ready := c.ready(); ready.Status != "" {
		parts = append(parts, fmt.Sprintf("Ready=%s at generation %d: %s", ready.Status, c.GetGeneration(), ready.Message))
	}
	if c.key.resource == plans {
		parts = nil
		for _, stage := range c.stages() {
			var names []string
			for _, entry := range stage.Objects {
				names = append(names, entry.Name)
			}
			if stage.DependsOn != nil {
				stage.Name += "(dependsOn:" + strings.Join(*stage.DependsOn, ",") + ")"
			}
			parts = append(parts, fmt.Sprint(stage.Name, names))
		}
		parts = append(parts, fmt.Sprintf("deleting=%t gone=%t", c.deleting(), c.gone))
		status := c.planStatus()
		parts = append(parts, fmt.Sprintf("%+v; status: desired %q, installed %q, Ready=%t", c.move(), status.DesiredRevision, status.InstalledRevision, c.readyOn(status.DesiredRevision)))
		parts = append(parts, fmt.Sprint("blockers: ", blockersIn(status)))
	}
	if c.key.resource == revisions {
		parts = append(parts, string(encode(c.Object["rollout"])))
	}
	if c.shard() != "" {
		parts = append(parts, "in the shard "+c.shard())
	}
	if c.pin() != "" {
		parts = append(parts, "pinned to "+c.pin())
	}
	return strings.Join(parts, " ")
}

// tally counts what a run did and checked, to show that it was not idle.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[what]++
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		parts = append(parts, fmt.Sprint(t.counts[what], " ", what))
	}
	return strings.Join(parts, ", ")
}
