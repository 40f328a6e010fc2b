package fault

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sabotage is a bug that is built into a scratch binary, to show that an invariant
// can fail. The product has no switch for it, and its source is not touched.
type sabotage struct {
	// file is under composition/internal, and has old exactly once.
	file, old, new string
	caughtBy       invariant
}

const ownsHead = "Owns(live *kube.Object, entry plan.Entry) bool {"

var sabotages = map[string]sabotage{
	// The Plan is stored only when the pass ends, after the applies.
	"inventory": {"pipeline/stage.go", "s.target.StoreInventory(ctx)", "error(nil)", inventoried},
	// The label alone proves ownership.
	"ownership": {"apply/owner.go", ownsHead, ownsHead + " if live.Label(plan.MemberLabel) == o.setID { return true };", owned},
	// A teardown starts with the first stage.
	"order": {"pipeline/teardown.go", "slices.Backward(input.Inventory.Stages())", "slices.All(input.Inventory.Stages())", reversed},
	// An object that has moved to a later stage is pruned.
	"prune": {"pipeline/prune.go", "return claimed[entry.Ref]", "return claimed == nil", stillWanted},
	// Every child that exists is healthy.
	"health": {"pipeline/check.go", "switch object.Health.State {", "switch health.Ready {", staged},
	// A teardown ignores the edges.
	"edges": {"pipeline/teardown.go", "!inventory.DependsOn(other.Name, stage) && !waitsForAll", "!waitsForAll", reversed},
	// The inventory takes a stage's new edges before the stage has completed with them.
	"old-edges": {"plan/graph.go", "inv.setEdges(stage, new(append(slices.Clone(old), both...)))", "_ = both; inv.CompleteStage(stage)", reversed},
	// A stage that waits holds back every later one.
	"branches": {"pipeline/run.go", "slices.Contains(stage.Ancestors, earlier.Name)", "!slices.Contains([]string{stage.Name}, earlier.Name)", converged},
	// A repair applies a new render, whatever was last applied.
	"repair": {"apply/restore.go", "case !isLastApplied(desired, live, entry):", "case false:", staged},
	// One facade's admission lets all move.
	"admission": {"revision/choose.go", "c.admitted[s.FacadeName]", "len(c.admitted) > 0", admitted},
	// A facade stops counting as on its way once its Plan has a status for the revision.
	"pace": {"revision/rollout/advance.go", "s.maxInProgress(total)-inProgress", "s.maxInProgress(total)-len(s.state.Admitted)", paced},
	// A wave is done when all its facades are admitted.
	"waves": {"revision/rollout/advance.go", "onTheirWay(s.counts[:at+1]) > 0 || len(waiting) > 0", "len(waiting) > 0", inWaves},
	// The history limit ignores what facades use.
	"history": {"revision/revision.go", " && !used[r.Name]", "", kept},
	// A status gets the messages of a reconcile as they are.
	"secrets": {"controller/facade/exit.go", "o.result.RedactMessages(s.secrets)", "", redacted},
	// The error that ends a reconcile goes only to the log.
	"cause": {"controller/facade/exit.go", "case err != nil && (persists || !requeue.IsRace(err)):", "case false:", explained},
	// A named shard labels its children as the default one would.
	"shard": {"apply/owner.go", "owner.shard = s.Inventory.Shard", "", oneShard},
	// A lease never runs out for its holder.
	"lease": {"controller/sharding/term.go", "return !now.Before(t.end) || !now.Round(0).Before(t.end)", "return now.IsZero()", fenced},
	// Nothing looks for strays.
	"strays": {"controller/process.go", "p.strays.Run(ctx)", "", reported},
	// A teardown does not wait for the onDelete stages.
	"backup": {"controller/facade/deletion.go", "if result.Blocker() != nil {", "if false {", backedUp},
	// A prune does not ask the family.
	"family": {"pipeline/family.go", "if len(due) == 0 || s.input.Family == nil {", "if true {", movedWhole},
}

// overlay writes what go build needs to build the bug in, and returns its flag.
func overlay(name, dir string) (string, error) {
	s, ok := sabotages[name]
	if !ok {
		return "", fmt.Errorf("-break=%s is unknown: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(sabotages)), ", "))
	}
	original, err := filepath.Abs(filepath.Join("../../composition/internal", s.file))
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if count := strings.Count(string(text), s.old); count != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once: fit the sabotage %q to the code as it now is", s.file, s.old, count, name)
	}
	broken, index := filepath.Join(dir, "broken.go"), filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(broken, []byte(strings.Replace(string(text), s.old, s.new, 1)), 0o600); err != nil {
		return "", err
	}
	return "-overlay=" + index, os.WriteFile(index, encode(map[string]any{"Replace": map[string]string{original: broken}}), 0o600)
}

func TestSabotagesFitTheCode(t *testing.T) {
	for name := range sabotages {
		if _, err := overlay(name, t.TempDir()); err != nil {
			t.Error(err)
		}
	}
}
