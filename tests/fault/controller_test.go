package fault

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/tests/internal/proxy"
)

// controllerProcess is one process of the controller, behind a proxy of its own.
type controllerProcess struct {
	proxy   *proxy.Proxy
	command *exec.Cmd
	logPath string
	exited  chan struct{}
	killed  atomic.Bool
	// downFor is how many more steps run after the kill before the next process starts.
	downFor atomic.Int32
}

// startController returns when a new process works.
func (w *world) startController() error {
	// All that the last process wrote is before this revision, and the next reads no further back.
	list, err := w.client(configMaps).List(w.ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return err
	}
	marker := newObject(key{resource: configMaps})
	marker.SetResourceVersion(list.GetResourceVersion())
	w.starts = append(w.starts, marker.revision())
	w.journal.printf("controller %d starts at revision %d", len(w.starts), marker.revision())

	l := &controllerProcess{logPath: filepath.Join(w.dir, fmt.Sprintf("controller-%d.log", len(w.starts))), exited: make(chan struct{})}
	log, err := os.Create(l.logPath)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	started := make(chan struct{})
	kill := func(downFor int) {
		<-started
		l.downFor.Store(int32(downFor))
		l.kill()
	}
	l.proxy, err = proxy.Start(w.controllerConfig, proxy.Rules{
		Request: func(request proxy.Request) proxy.Fault { return w.faults.request(request, kill) },
		Event:   w.faults.event,
		Narrow:  w.narrow,
	})
	if err != nil {
		return err
	}
	kubeconfig := filepath.Join(w.dir, "kubeconfig")
	l.command = exec.CommandContext(w.ctx, w.binary, "controller", "--kubeconfig", kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0")
	l.command.Stdout, l.command.Stderr = log, log
	if err = l.proxy.WriteKubeconfig(kubeconfig); err == nil {
		err = l.command.Start()
	}
	if err != nil {
		l.proxy.Close()
		return err
	}
	close(started)
	go func() {
		defer close(l.exited)
		_ = l.command.Wait() // any end but a kill is a failure
	}()
	w.process = l
	return poll(w.ctx, 10*time.Millisecond, func() (bool, error) { return l.over() || l.logHas("Segue is running"), nil })
}

// narrow shows a seed's controller only that seed's objects.
func (w *world) narrow(request proxy.Request) proxy.Selectors {
	switch {
	case request.Resource == compositions.Resource:
		return proxy.Selectors{Label: w.selector()}
	case request.Resource == revisions.Resource:
		return proxy.Selectors{NamePrefix: w.namespace + "-"}
	case slices.ContainsFunc(resources, func(r resource) bool { return r.Resource == request.Resource }):
		return proxy.Selectors{Field: "metadata.namespace=" + w.namespace}
	}
	return proxy.Selectors{}
}

// revive starts the controller again if it was killed: now, or else when it has
// been down for long enough.
func (w *world) revive(now bool) error {
	if w.process != nil && (!w.process.over() || !now && w.process.downFor.Add(-1) >= 0) {
		return nil
	}
	if err := w.stopController(); err != nil {
		return err
	}
	return w.startController()
}

// stopController also reports what went wrong in the process.
func (w *world) stopController() (err error) {
	l := w.process
	if l == nil {
		return nil
	}
	w.process = nil
	if l.over() && !l.killed.Load() && w.ctx.Err() == nil {
		err = fmt.Errorf("the controller has ended by itself: see %s", l.logPath)
	}
	l.kill()
	<-l.exited
	l.proxy.Close()
	for _, sign := range []string{"Observed a panic", "DATA RACE"} {
		if l.logHas(sign) {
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
