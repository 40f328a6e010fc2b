package fault

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// leaseLost is in the last words of a process that could not renew its lease.
const leaseLost = "is lost: another process may be working"

// controllerProcess is one process of the controller, behind a proxy of its own.
type controllerProcess struct {
	proxy   *proxy.Proxy
	command *exec.Cmd
	logPath string
	// started is closed when command has a process, and exited when that has ended.
	started, exited chan struct{}
	killed          atomic.Bool
	// downFor is how many more steps run after the kill before the next process starts.
	downFor atomic.Int32
	// leaseWrites holds the bodies of its writes to leases, which name it.
	leaseWrites sync.Map
	// freeze, once it is set, decides on all its requests.
	freeze atomic.Pointer[freeze]
}

// start says that a process of a shard has started, and reads nothing from before a revision.
type start struct {
	shard    string
	revision int64
}

// startController returns when a new process of a shard works.
func (w *world) startController(shard string) error {
	// All that the last process wrote is before this revision, and the next reads no further back.
	list, err := w.client(configMaps).List(w.ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	marker := newObject(key{resource: configMaps})
	marker.SetResourceVersion(list.GetResourceVersion())
	w.starts = append(w.starts, start{shard, marker.revision()})
	w.journal.printf("controller %d starts at revision %d, for the shard %q", len(w.starts), marker.revision(), shard)

	l := &controllerProcess{
		logPath: filepath.Join(w.dir, fmt.Sprintf("controller-%d.log", len(w.starts))), started: make(chan struct{}), exited: make(chan struct{}),
	}
	log, err := os.Create(l.logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	l.proxy, err = proxy.Start(w.controllerConfig, proxy.Rules{
		Request:  func(request proxy.Request) proxy.Fault { return w.intercept(l, request) },
		Event:    w.faults.event,
		Narrow:   w.narrow,
		Redirect: w.redirectLeases,
	})
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(w.dir, "kubeconfig")
	l.command = exec.CommandContext(w.ctx, w.binary, "controller", "--kubeconfig", kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0",
		"--shard="+shard, fmt.Sprint("--leader-elect=", w.script.elects))
	l.command.Stdout, l.command.Stderr = log, log
	if err = l.proxy.WriteKubeconfig(kubeconfig); err == nil {
		err = l.command.Start()
	}
	if err != nil {
		l.proxy.Close()
		return err
	}
	close(l.started)
	go func() {
		defer close(l.exited)
		_ = l.command.Wait() // any end but a kill is a failure
	}()
	w.processes[shard] = l
	w.tally.add("processes")
	return poll(w.ctx, pollInterval, func() (bool, error) { return l.over() || l.logHas("Segue is running"), nil })
}

// intercept decides what becomes of a request of a process.
func (w *world) intercept(l *controllerProcess, request proxy.Request) proxy.Fault {
	if w.away.Load() {
		return proxy.Fault{Drop: true}
	}
	if request.Writes() && targetOf(request) != "child" {
		w.leaks.search(request.String(), request.Body)
	}
	if freeze := l.freeze.Load(); freeze != nil {
		return freeze.request(request)
	}
	if request.Resource == leases.Resource {
		// These are spared, since a process that cannot renew its lease ends.
		l.leaseWrites.Store(request.Body, true)
		return proxy.Fault{}
	}
	fault := w.refuse(request)
	if fault.Status == 0 {
		fault = w.faults.request(request, func(downFor int) {
			<-l.started
			l.downFor.Store(int32(downFor))
			l.kill()
		})
	}
	if fault.Message != "" && targetOf(request) == "child" {
		fault.Message += w.quote(request)
	}
	return fault
}

// narrow shows a seed's controller only that seed's objects.
func (w *world) narrow(request proxy.Request) proxy.Selectors {
	switch {
	case request.Resource == compositions.Resource:
		return proxy.Selectors{Label: w.selector()}
	case request.Resource == revisions.Resource:
		return proxy.Selectors{NamePrefix: w.namespace + "-"}
	case resourceOf(request.Resource) != resource{}:
		return proxy.Selectors{Field: "metadata.namespace=" + w.namespace}
	}
	return proxy.Selectors{}
}

// revive starts each shard's controller again if it was killed: now, or else when it has
// been down for long enough.
func (w *world) revive(now bool) error {
	for _, shard := range w.script.shards() {
		l := w.processes[shard]
		if l != nil && (!l.over() || !now && l.downFor.Add(-1) >= 0) {
			continue
		}
		if err := w.stopShard(shard); err != nil {
			return err
		}
		if err := w.startController(shard); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) anyDown() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.processes)), (*controllerProcess).over)
}

// stopController stops the processes of all shards.
func (w *world) stopController() (err error) {
	for _, shard := range w.script.shards() {
		err = errors.Join(err, w.stopShard(shard))
	}
	return err
}

// stopShard also reports what went wrong in the process.
func (w *world) stopShard(shard string) (err error) {
	l := w.processes[shard]
	if l == nil {
		return nil
	}
	delete(w.processes, shard)
	switch {
	case !l.over() || l.killed.Load() || w.ctx.Err() != nil:
	case l.logHas(leaseLost):
		w.tally.add("leases that a busy machine has cost") // which is as good as a kill
	default:
		err = fmt.Errorf("the controller has ended by itself: see %s", l.logPath)
	}
	return errors.Join(err, w.stopProcess(l), w.freeLeases(l))
}

// stopProcess returns when no write of a process can take effect any more. It checks the log.
func (w *world) stopProcess(l *controllerProcess) error {
	l.kill()
	<-l.exited
	l.proxy.Close()
	log, err := os.ReadFile(l.logPath)
	w.leaks.search(filepath.Base(l.logPath), string(log))
	for _, sign := range []string{"Observed a panic", "DATA RACE"} {
		if bytes.Contains(log, []byte(sign)) {
			err = errors.Join(err, fmt.Errorf("%s says %q", l.logPath, sign))
		}
	}
	return err
}

func (l *controllerProcess) kill() {
	l.killed.Store(true)
	_ = l.command.Process.Kill() // it may have ended already
}

func (l *controllerProcess) over() bool {
	select {
	case <-l.exited:
		return true
	default:
		return l.killed.Load()
	}
}

func (l *controllerProcess) logHas(text string) bool {
	log, err := os.ReadFile(l.logPath)
	return err == nil && bytes.Contains(log, []byte(text))
}
