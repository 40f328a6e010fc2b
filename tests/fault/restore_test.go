package fault

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/internal/etcdsnapshot"
)

var restores = flag.Int("restores", 1, "how many seeds to play with a restore of etcd")

// restoreMode says where etcd's revision is when the controller is let back.
type restoreMode string

const (
	rewound   restoreMode = "at the snapshot's revision"
	bumped    restoreMode = "with a bump of the revision"
	overtaken restoreMode = "and written past the old revision"
)

// restore divides a script. The steps from saveAt to restoreAt are played, lost, and played again.
type restore struct {
	saveAt, restoreAt int
	mode              restoreMode
}

// TestRestores has a sandbox of its own, and plays one seed at a time, since a restore takes
// the whole cluster back.
func TestRestores(t *testing.T) {
	if *restores < 1 || *breakWhat != "" {
		t.Skip("-restores is 0, or -break is set")
	}
	r := newRig(t)
	for seed, played := *firstSeed, 0; played < *restores; seed++ {
		if !suitsRestore(seed) {
			continue
		}
		played++
		runSeed(t, seed, "-run TestRestores", func(ctx context.Context, dir string) error {
			return r.playWithRestore(ctx, seed, dir, filepath.Join(t.TempDir(), "snapshot"))
		})
	}
	t.Log(r.tally)
}

// suitsRestore leaves out the scripts with a lease, whose holder would exit while the API server
// is down, and those with a refusal, which a restore could cut in half.
func suitsRestore(seed uint64) bool {
	s := writeScript(seed)
	return !s.sharded && !s.elects && refusedIn(seed, s.secret) == write{}
}

// chooseRestore puts the snapshot before a step that settles. So the snapshot has work that is
// half done, and the first step after the restore checks for convergence.
func chooseRestore(seed uint64, steps []step) restore {
	random := rand.New(rand.NewPCG(seed, 1))
	var settles []int
	for i, step := range steps {
		if step.text == "settle" {
			settles = append(settles, i)
		}
	}
	// After the last two, when all is deleted, there is little to lose.
	saveAt := settles[random.IntN(len(settles)-2)]
	modes := []restoreMode{rewound, bumped, overtaken}
	return restore{saveAt: saveAt, restoreAt: min(saveAt+8+random.IntN(16), len(steps)), mode: modes[random.IntN(len(modes))]}
}

// playWithRestore checks all the invariants on the history that survives: what came before the
// snapshot, followed by what came after the restore.
func (r *rig) playWithRestore(ctx context.Context, seed uint64, dir, snapshot string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// The watches that open starts must not outlive the restore.
	watches, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	w := r.newWorld(watches, seed, dir)
	if err := w.open(); err != nil {
		return fmt.Errorf("setting the seed up: %w", err)
	}
	w.ctx = ctx

	failure := errors.Join(w.performWithRestore(chooseRestore(seed, w.script.steps), snapshot, stopWatches), w.stopController())
	if err := w.completeHistory(); err != nil {
		return errors.Join(failure, err)
	}
	changes := w.history.ordered()
	return errors.Join(w.checkHistory(changes), w.checkAudit(changes), w.leaks.err(), failure, w.saveLogs(changes), w.tidy())
}

func (w *world) performWithRestore(plan restore, snapshot string, stopWatches func()) error {
	steps := w.script.steps
	if err := w.performSteps(steps[:plan.saveAt]); err != nil {
		return err
	}
	saved, err := w.save(snapshot)
	if err != nil {
		return fmt.Errorf("taking the snapshot: %w", err)
	}
	if err := w.performSteps(steps[plan.saveAt:plan.restoreAt]); err != nil {
		return err
	}
	if err := w.revive(true); err != nil {
		return err
	}
	w.away.Store(true)
	stopWatches()
	if err := w.restore(saved, plan.mode); err != nil {
		return fmt.Errorf("restoring the snapshot: %w", err)
	}
	w.away.Store(false)
	return w.performSteps(steps[plan.saveAt:])
}

// checkpoint is a snapshot of etcd, and what the test itself knew at that time.
type checkpoint struct {
	dir        string
	revision   int64
	ownDeletes map[string]bool
	closed     map[key]bool
	unwatched  map[key]key
	settled    state
}

// save kills the controller first, so that the test knows which changes the snapshot has.
func (w *world) save(dir string) (checkpoint, error) {
	if err := errors.Join(w.stopController(), w.simulateControllers()); err != nil {
		return checkpoint{}, err
	}
	revision, err := w.touchNamespace()
	if err != nil {
		return checkpoint{}, err
	}
	w.journal.printf("a snapshot is taken at revision %d", revision)
	saved := checkpoint{
		dir: dir, revision: revision, settled: w.settled,
		ownDeletes: maps.Clone(w.ownDeletes), closed: maps.Clone(w.closed), unwatched: maps.Clone(w.unwatched),
	}
	return saved, etcdsnapshot.Of(w.cluster).Save(w.ctx, dir)
}

// restore takes the cluster and the test's records back to a checkpoint.
func (w *world) restore(saved checkpoint, mode restoreMode) error {
	last, err := w.touchNamespace()
	if err != nil {
		return err
	}
	w.journal.printf("etcd is restored from revision %d to %d, %s", last, saved.revision, mode)
	w.tally.add("restores " + string(mode))
	bump := 0
	if mode == bumped {
		bump = int(last-saved.revision) + 100
	}
	if err := etcdsnapshot.Of(w.cluster).Restore(w.ctx, saved.dir, bump); err != nil {
		return err
	}
	for revision := saved.revision; mode == overtaken && revision <= last; {
		revision, err = w.touchNamespace()
		if err != nil {
			return err
		}
	}

	w.forgetSince(saved)
	audit, err := os.Stat(w.cluster.AuditLog())
	if err != nil {
		return err
	}
	w.auditFrom = audit.Size()
	return errors.Join(w.installKinds(w.ctx), w.follow(w.ctx))
}

// forgetSince drops the test's records of what a restore has undone. The controller then counts
// as started at the snapshot, so it may act on nothing that it read in between.
func (w *world) forgetSince(saved checkpoint) {
	surviving := &history{current: state{}}
	surviving.changes = slices.DeleteFunc(w.history.ordered(), func(c change) bool { return c.revision() > saved.revision })
	for _, c := range surviving.changes {
		surviving.current.apply(c)
	}
	w.history = surviving
	for i := range w.starts {
		w.starts[i].revision = min(w.starts[i].revision, saved.revision)
	}
	maps.DeleteFunc(w.ownWrites, func(revision int64, _ bool) bool { return revision > saved.revision })
	w.ownDeletes = saved.ownDeletes
	w.closed = saved.closed
	w.unwatched = saved.unwatched
	w.settled = saved.settled
}

// touchNamespace makes a change that the controller does not watch, and returns its revision.
func (w *world) touchNamespace() (int64, error) {
	namespaces := w.dynamic.Resource(schema.GroupVersionResource{Version: "v1", Resource: "namespaces"})
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"example.com/touched": "%d"}}}`, rand.Uint64())
	touched, err := namespaces.Patch(w.ctx, w.namespace, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(touched.GetResourceVersion(), 10, 64)
}
