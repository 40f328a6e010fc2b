// Package fault plays seeded scripts against the real controller, behind a proxy
// that spoils its requests and kills it, and checks Segue's promises on the history
// of all that was stored. docs/internals/fault-test.md describes it.
//
// Its invariants:
//   - What is wanted comes from the test's own model, never from Segue's code.
//   - No verdict on the history depends on a clock.
//   - Seeds share the sandbox and its CRDs, and no other object.
package fault

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/internal/crds"
)

var (
	seeds     = flag.Uint64("seeds", 4, "how many seeds to play")
	firstSeed = flag.Uint64("first-seed", 1, "the first seed")
	repeat    = flag.Int("repeat", 1, "how often to play each seed")
	atOnce    = flag.Int("at-once", 6, "how many seeds to play at a time")
	keepLogs  = flag.Bool("keep-logs", false, "keep the logs of seeds that pass, too")
	breakWhat = flag.String("break", "", "build a bug into the controller, and pass only if it is caught; docs/internals/fault-test.md lists them")
)

// rig is what all seeds share.
type rig struct {
	binary  string
	cluster *sandbox.Sandbox
	dynamic dynamic.Interface
	tally   *tally
	plays   atomic.Int64
}

func TestSeeds(t *testing.T) {
	if *seeds < 1 || *repeat < 1 || *atOnce < 1 {
		t.Fatal("-seeds, -repeat and -at-once must each be 1 or more")
	}
	r := newRig(t)
	if *breakWhat != "" {
		r.catchSabotage(t)
		return
	}
	forEachSeed(t.Context(), *seeds, func(seed uint64) {
		runSeed(t, seed, "-run TestSeeds -seeds=1 -repeat=12", func(ctx context.Context, dir string) error { return r.play(ctx, seed, dir) })
	})
	t.Log(r.tally)
}

// runSeed plays a seed as a subtest, with a directory for its logs. replay has the flags that play it again.
func runSeed(t *testing.T, seed uint64, replay string, play func(ctx context.Context, dir string) error) {
	t.Run(fmt.Sprint(seed), func(t *testing.T) {
		// Not t.TempDir, which is removed after a failure too.
		dir, err := os.MkdirTemp("", fmt.Sprintf("segue-seed-%d-", seed))
		if err != nil {
			t.Fatal(err)
		}
		if err := play(t.Context(), dir); err != nil {
			t.Fatalf("%v\n\nThe logs are in %s; start with journal.txt. Timing varies, so replay the seed several times:\n"+
				"  go test %s./tests/fault -first-seed=%d %s", err, dir, strings.Join(append(slices.Clone(buildFlags[1:]), ""), " "), seed, replay)
		}
		if *keepLogs {
			t.Log("the logs are in", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
}

// catchSabotage plays seeds until one catches the bug by the invariant meant for it.
func (r *rig) catchSabotage(t *testing.T) {
	ctx, caught := context.WithCancel(t.Context())
	defer caught()
	expected := sabotages[*breakWhat].caughtBy
	play := r.play
	if expected == backedUp || expected == movedWhole {
		play = r.playMoves
	}
	forEachSeed(ctx, *seeds, func(seed uint64) {
		if err := play(ctx, seed, t.TempDir()); errors.Is(err, violation{invariant: expected}) {
			t.Logf("seed %d catches it:\n%v", seed, err)
			caught()
		}
	})
	if ctx.Err() == nil {
		t.Errorf("none of %d seeds catches the bug by the invariant %q", *seeds, expected)
	}
}

func forEachSeed(ctx context.Context, count uint64, play func(seed uint64)) {
	var group errgroup.Group
	group.SetLimit(*atOnce)
	for i := range count * uint64(*repeat) {
		group.Go(func() error {
			if ctx.Err() == nil {
				play(*firstSeed + i%count)
			}
			return nil
		})
	}
	_ = group.Wait() // play reports its own failures
}

func TestASeedFixesItsScript(t *testing.T) {
	text := func(seed uint64) (text string) {
		for _, step := range writeScript(seed).steps {
			text += fmt.Sprintln(step.text, step.changes)
		}
		return text
	}
	for seed := range uint64(500) {
		if first := text(seed); first != text(seed) || first == text(seed+1) {
			t.Fatalf("seed %d does not have one script of its own", seed)
		}
	}
}

func newRig(t *testing.T) *rig {
	t.Helper()
	dir := t.TempDir()
	r := &rig{binary: filepath.Join(dir, "segue"), tally: &tally{counts: map[string]int{}}}
	args := slices.Clone(buildFlags)
	if *breakWhat != "" {
		option, err := overlay(*breakWhat, dir)
		if err != nil {
			t.Fatal(err)
		}
		args = append(args, option)
	}
	build := exec.CommandContext(t.Context(), "go", append(args, "-ldflags=-w", "-o", r.binary, "../../composition/cmd/segue")...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the controller: %v\n%s", err, output)
	}

	// The servers and the controllers inherit this. They spend less time collecting garbage.
	t.Setenv("GOGC", "400")
	defaultGC := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(defaultGC) })

	var err error
	if r.cluster, err = sandbox.Start(t.Context(), sandbox.Options{Progress: os.Stderr, AuditLog: true}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	if r.dynamic, err = dynamic.NewForConfig(r.cluster.Config()); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(crds.Install(t.Context(), r.cluster.Config()), r.installKinds(t.Context())); err != nil {
		t.Fatal(err)
	}
	return r
}

// kindCRD suits facades and Gates alike. It declares conditions, so a Gate without
// a status is not healthy.
const kindCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: Namespaced
  names: {kind: %s, plural: %s}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

func (r *rig) installKinds(ctx context.Context) error {
	definitions := r.dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	for _, kind := range []resource{gates, apps, sites} {
		name := kind.GroupResource().String()
		text := fmt.Appendf(nil, kindCRD, name, kind.Group, kind.kind, kind.Resource)
		if _, err := definitions.Patch(ctx, name, types.ApplyPatchType, text, metav1.PatchOptions{FieldManager: "fault-test"}); err != nil {
			return fmt.Errorf("applying the CRD %s: %w", name, err)
		}
	}
	// A server refuses watches for a moment after it first serves a kind.
	for _, kind := range resources {
		var refusal error
		if poll(ctx, 50*time.Millisecond, func() (bool, error) {
			watcher, err := r.dynamic.Resource(kind.GroupVersionResource).Watch(ctx, metav1.ListOptions{})
			if refusal = err; err == nil {
				watcher.Stop()
			}
			return err == nil, nil
		}) != nil {
			return fmt.Errorf("waiting for %s to be served: %w", kind.Resource, refusal)
		}
	}
	return nil
}
