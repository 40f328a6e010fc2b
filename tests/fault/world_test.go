package fault

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	// waitTimeout bounds every wait. It is twice the controller's longest backoff.
	waitTimeout = 2 * time.Minute
	// stepTimeout is how long a step waits for an expected change. It outlasts a first retry
	// and a delayed event.
	stepTimeout = 600 * time.Millisecond
	// silence is how long nothing may change before the cluster counts as settled.
	silence = 300 * time.Millisecond
	// pollInterval is how often a wait looks at the history.
	pollInterval = 20 * time.Millisecond
	// lastName is that of the objects which mark the end of the history.
	lastName = "end"
)

// world is one seed's namespace, Compositions and controller. Only the goroutine
// that plays the script uses it.
type world struct {
	*rig

	ctx       context.Context
	namespace string
	dir       string
	script    script
	journal   *journal
	history   *history
	faults    *faults

	controllerConfig *rest.Config
	auditFrom        int64
	// processes holds the process of each shard.
	processes map[string]*controllerProcess
	starts    []start
	// away cuts every process off from the API server. It, refusal and leaks are also used by
	// the proxies.
	away    atomic.Bool
	refusal atomic.Pointer[refusal]
	leaks   *leaks

	// ownWrites holds the revisions that the test made, and ownDeletes the UIDs that it deleted.
	ownWrites  map[int64]bool
	ownDeletes map[string]bool
	closed     map[key]bool
	// unwatched maps objects that were left without labels to the facade that they concern.
	unwatched map[key]key
	// settled is the cluster at the last check of convergence.
	settled state
	// observed is the last observation in this step.
	observed *observation
}

// observation is the cluster after some number of changes.
type observation struct {
	now   state
	count int
	// last is when the last change came.
	last time.Time
	gaps func() []string
}

func (r *rig) newWorld(ctx context.Context, seed uint64, dir string) *world {
	w := &world{
		rig: r, ctx: ctx, namespace: fmt.Sprintf("seed-%d-%d", seed, r.plays.Add(1)), dir: dir, script: writeScript(seed),
		journal: &journal{}, history: &history{current: state{}}, processes: map[string]*controllerProcess{},
		ownWrites: map[int64]bool{}, ownDeletes: map[string]bool{}, closed: map[key]bool{}, unwatched: map[key]key{},
	}
	w.faults = &faults{seed: seed, journal: w.journal, tally: r.tally, quoting: w.script.secret, seen: map[string]int{}}
	w.leaks = newLeaks(w.script.canaryValues, r.tally)
	return w
}

// play runs a seed, writes its logs to dir, and returns all that is wrong.
func (r *rig) play(ctx context.Context, seed uint64, dir string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	w := r.newWorld(ctx, seed, dir)
	if err := w.open(); err != nil {
		return fmt.Errorf("setting the seed up: %w", err)
	}
	// A script that stops early still has a history, which may show why.
	failure := errors.Join(w.perform(), w.stopController())
	if err := w.completeHistory(); err != nil {
		return errors.Join(failure, err)
	}
	changes := w.history.ordered()
	return errors.Join(w.checkHistory(changes), w.checkAudit(changes), w.leaks.err(), failure, w.saveLogs(changes), w.tidy())
}

func (w *world) client(r resource) dynamic.ResourceInterface {
	if r == compositions || r == revisions {
		return w.dynamic.Resource(r.GroupVersionResource)
	}
	return w.dynamic.Resource(r.GroupVersionResource).Namespace(w.namespace)
}

func (w *world) selector() string { return seedLabel + "=" + w.namespace }

// controllerUser is who this seed's controller is in the audit log.
func (w *world) controllerUser() string { return "segue-" + w.namespace }

func (w *world) open() error {
	audit, err := os.Stat(w.cluster.AuditLog())
	if err != nil {
		return err
	}
	w.auditFrom = audit.Size()
	kubeconfig, err := w.cluster.KubeconfigFor(w.controllerUser(), "system:masters")
	if err != nil {
		return err
	}
	if w.controllerConfig, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return err
	}
	namespaces := resource{schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "Namespace"}
	namespace := newObject(key{namespaces, w.namespace})
	if _, err := w.dynamic.Resource(namespaces.GroupVersionResource).Create(w.ctx, namespace.Unstructured, metav1.CreateOptions{}); err != nil {
		return err
	}
	return errors.Join(w.createLeases(), w.follow(w.ctx))
}

// follow records the seed's changes in the history, until ctx ends.
func (w *world) follow(ctx context.Context) error {
	for _, r := range resources {
		watches := []metav1.ListOptions{{}}
		switch r {
		case compositions:
			watches = []metav1.ListOptions{{LabelSelector: w.selector()}}
		case revisions:
			watches = nil
			for _, kind := range w.script.kinds {
				watches = append(watches, metav1.ListOptions{FieldSelector: "spec.composition=" + w.compositionKey(kind).name})
			}
		}
		for _, selectors := range watches {
			if err := w.history.follow(ctx, r, w.client(r), selectors); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *world) perform() error {
	if policy := w.script.rollout; policy != nil {
		w.journal.printf("the rollout is %v, and the history limit %d", *policy, w.script.historyLimit)
	}
	return w.performSteps(w.script.steps)
}

func (w *world) performSteps(steps []step) error {
	for i, step := range steps {
		if err := w.revive(false); err != nil {
			return err
		}
		w.journal.printf("step %d: %s", i+1, step.text)
		w.observed = nil
		err := step.run(w)
		if err == nil {
			err = w.awaitChanges(step.changes)
		}
		if err != nil {
			return fmt.Errorf("step %d (%s): %w", i+1, step.text, err)
		}
	}
	return nil
}

// awaitChanges gives the controller time for some changes. Counting changes, and not
// seconds, keeps a script alike on a slow machine and a fast one.
func (w *world) awaitChanges(changes int) error {
	from, _ := w.history.progress()
	return poll(w.ctx, pollInterval, func() (bool, error) {
		seen, err := w.observe()
		return seen.count-from >= changes || time.Since(seen.last) > stepTimeout || w.anyDown() || len(seen.gaps()) == 0, err
	})
}

// observe lets the simulated controllers act, and returns the cluster as it then is. It does no
// work unless something has changed.
func (w *world) observe() (*observation, error) {
	count, _ := w.history.progress()
	if w.observed != nil && w.observed.count == count {
		return w.observed, nil
	}
	err := w.simulateControllers()
	// A change that comes meanwhile is not counted, so that the next call acts on it.
	seen := &observation{now: w.history.now(), count: count}
	_, seen.last = w.history.progress()
	seen.gaps = sync.OnceValue(func() []string { return w.gaps(seen.now) })
	w.observed = seen
	return seen, err
}

// settle turns the faults off until the cluster is as the model says, and silent.
func (w *world) settle() error {
	w.faults.setDisabled(true)
	defer w.faults.setDisabled(false)
	return w.converge()
}

// converge waits until the cluster is as the model says, and silent.
func (w *world) converge() error {
	w.observed = nil
	if err := w.nudge(); err != nil {
		return err
	}
	var now state
	var gaps []string
	err := w.pollPatiently(pollInterval, func() (bool, error) {
		if err := w.revive(true); err != nil {
			return false, err
		}
		seen, err := w.observe()
		now, gaps = seen.now, seen.gaps()
		switch quiet := time.Since(seen.last); {
		case len(gaps) == 0 && quiet < silence:
			gaps = []string{"the writes do not stop"}
		case len(gaps) > 0 && quiet > stepTimeout && w.script.sharded:
			err = errors.Join(err, w.nudgeConflicts(now))
		}
		return len(gaps) == 0, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return violation{converged, fmt.Sprintf("after %s without faults: %s", waitTimeout, strings.Join(gaps, "; "))}
	}
	w.tally.add("checks of convergence")
	w.countBlockers(now)
	w.settled, w.observed = now, nil
	return err
}

// lastObjects returns an object for each of the history's watches.
func (w *world) lastObjects() []*object {
	var objects []*object
	expanders := w.script.versions[0].expanders()
	for _, r := range resources {
		switch r {
		case compositions:
			last := newObject(key{r, w.namespace + "-" + lastName})
			last.SetLabels(map[string]string{seedLabel: w.namespace})
			last.set("spec", map[string]any{"inputAPIGroup": "none.example.com", "expanders": expanders})
			objects = append(objects, last)
		case revisions:
			for _, kind := range w.script.kinds {
				composition := w.compositionKey(kind).name
				last := newObject(key{r, composition + "-" + lastName})
				last.set("spec", map[string]any{"composition": composition, "crd": "none.example.com", "inputAPIGroup": "none.example.com", "expanders": expanders})
				last.set("rollout", map[string]any{"sequence": 1, "phase": "Complete"})
				objects = append(objects, last)
			}
		default:
			last := newObject(key{r, lastName})
			last.set(r.content(), map[string]any{})
			objects = append(objects, last)
		}
	}
	return objects
}

// completeHistory writes the last objects. A watch that has shown one has shown all before.
func (w *world) completeHistory() error {
	for _, last := range w.lastObjects() {
		if err := w.create(last); err != nil {
			return fmt.Errorf("marking the end of the history: %w", err)
		}
	}
	return nil
}

// tidy removes the last objects that the controllers of later seeds would have to list.
func (w *world) tidy() (err error) {
	for _, last := range w.lastObjects() {
		if last.key.resource == compositions || last.key.resource == revisions {
			err = errors.Join(err, w.delete(last.key))
		}
	}
	return err
}

// pollPatiently is poll for a wait whose timeout is a verdict on the controller. When the time is
// up, it goes on for as long as a number of requests take, one after the other. That is a moment
// on an idle machine, and on a busy one lets the controller list every kind to rebuild a Plan.
func (w *world) pollPatiently(interval time.Duration, done func() (bool, error)) error {
	const requests = 400
	timeout := poll(w.ctx, interval, done)
	if !errors.Is(timeout, context.DeadlineExceeded) {
		return timeout
	}
	for range requests {
		if _, err := w.client(configMaps).List(w.ctx, metav1.ListOptions{Limit: 1}); err != nil {
			return err
		}
		if finished, err := done(); finished || err != nil {
			return err
		}
	}
	return timeout
}

func poll(ctx context.Context, interval time.Duration, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, interval, waitTimeout, true, func(context.Context) (bool, error) { return done() })
}
