package main

import (
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
)

// workers is how many facades kro and the bare client work on at a time.
const workers = 16

var kroFlags = []string{
	"--metrics-bind-address=0", "--health-probe-bind-address=0",
	"--pprof-bind-address=127.0.0.1:0", // only its debug builds listen
	"--dynamic-controller-concurrent-reconciles=" + strconv.Itoa(workers),
	"--client-qps=-1",
	// By default it retries ten facades a second, after the first hundred.
	"--dynamic-controller-rate-limiter-rate-limit=100000", "--dynamic-controller-rate-limiter-burst-limit=100000",
	// The binary's default is a debug log, which its chart turns off.
	"--zap-devel=false", "--zap-log-level=info", "--zap-encoder=console",
}

// controller is one process of Segue or kro.
type controller struct {
	process
	command *exec.Cmd
	logPath string
	// pprof is the address of its profiles, or empty.
	pprof string
	// profile is the request for the CPU profile of the present phase.
	profile  *net.TCPConn
	stopping atomic.Bool
	exited   chan struct{}
}

// controllers returns those that run, by the name under which their CPU time is given.
func (s *session) controllers() map[string]*controller {
	running := map[string]*controller{controllerName: s.controller, shardName: s.shard}
	maps.DeleteFunc(running, func(_ string, c *controller) bool { return c == nil })
	return running
}

// launch starts the engine's controller, and does not wait for it to work.
func (s *session) launch() (err error) {
	s.controller, err = s.start(controllerName)
	return err
}

func (s *session) start(name string, flags ...string) (*controller, error) {
	// The sandbox removes the log with its own files.
	c := &controller{logPath: filepath.Join(filepath.Dir(s.kubeconfig), name+".log"), exited: make(chan struct{})}
	if s.engine.isKro() {
		c.command = exec.Command(s.kro[s.engine], kroFlags...)
	} else {
		c.command = exec.Command(s.segue, append([]string{"controller", "--metrics-bind-address=0", "--health-probe-bind-address=0"}, flags...)...)
		if s.profiles != "" {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return nil, fmt.Errorf("finding a free port: %w", err)
			}
			c.pprof = listener.Addr().String()
			if err := listener.Close(); err != nil {
				return nil, err
			}
			c.command.Args = append(c.command.Args, "--pprof-bind-address="+c.pprof)
		}
	}
	log, err := os.Create(c.logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	c.command.Args = append(c.command.Args, "--kubeconfig="+s.kubeconfig)
	c.command.Stdout, c.command.Stderr, c.command.SysProcAttr = log, log, dieWithParent()
	if err := c.command.Start(); err != nil {
		return nil, fmt.Errorf("starting %s: %w", s.engine, err)
	}
	c.process = process(c.command.Process.Pid)
	go func() {
		defer close(c.exited)
		_ = c.command.Wait()
		if !c.stopping.Load() {
			s.fail(fmt.Errorf("the controller ended (%s)", c.command.ProcessState))
		}
	}()
	return c, nil
}

// stop ends the controller as a kubelet would.
func (c *controller) stop(ctx context.Context) error {
	c.stopping.Store(true)
	if err := c.command.Process.Signal(syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping the controller: %w", err)
	}
	select {
	case <-c.exited:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("stopping the controller: %w", context.Cause(ctx))
	}
}

func (c *controller) kill() {
	c.stopping.Store(true)
	_ = c.command.Process.Kill() // it may have ended already
	<-c.exited
}

func (c *controller) logTail() string {
	log, err := os.ReadFile(c.logPath)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-4096):])
}
