package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/segue-project/segue/composition/sandbox/internal/process"
)

const (
	loopback      = "127.0.0.1"
	probeInterval = 100 * time.Millisecond
	probeTimeout  = 5 * time.Second
	portAttempts  = 5
)

// server is one program of the control plane.
type server struct {
	name    string
	logPath string
	process *process.Process
}

// probe returns nil once a server is ready.
type probe func(context.Context) error

// launch starts a program and waits until it is ready. A program that does not
// get there is ended.
func (s *Sandbox) launch(ctx context.Context, name string, args []string, ready probe) error {
	log, err := os.Create(s.dir.path(name + ".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command(s.programs[name], args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = slices.DeleteFunc(os.Environ(), isWithheld)
	started, err := process.Start(cmd)
	if err != nil {
		return fmt.Errorf("running %s: %w", name, err)
	}
	srv := &server{name: name, logPath: log.Name(), process: started}
	if err := s.await(ctx, srv, ready); err != nil {
		started.Kill()
		return err
	}
	s.servers = append(s.servers, srv)
	return nil
}

// isWithheld reports whether a NAME=VALUE of the environment is kept from the programs.
func isWithheld(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	// An HTTP proxy on loopback would carry the API server's requests on to other hosts.
	if strings.EqualFold(name, "HTTP_PROXY") || strings.EqualFold(name, "HTTPS_PROXY") {
		return true
	}
	// etcd takes any flag from the environment, where it is meant for another etcd.
	return strings.HasPrefix(name, "ETCD_") && name != "ETCD_UNSUPPORTED_ARCH"
}

func (s *Sandbox) await(ctx context.Context, srv *server, ready probe) error {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		notReady := ready(probeCtx)
		cancel()
		if err := errors.Join(s.checkServers(), srv.check()); err != nil || notReady == nil {
			return err
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return fmt.Errorf("waiting for %s: %w (%w); its log ends:\n%s", srv.name, ctx.Err(), notReady, srv.logTail())
		}
	}
}

func (s *Sandbox) checkServers() error {
	var errs []error
	for _, srv := range s.servers {
		errs = append(errs, srv.check())
	}
	return errors.Join(errs...)
}

// check returns an error if the server has died.
func (srv *server) check() error {
	if how, exited := srv.process.Exited(); exited {
		return fmt.Errorf("%s ended unexpectedly (%s); its log ends:\n%s", srv.name, how, srv.logTail())
	}
	return nil
}

func (srv *server) logTail() string {
	log, err := os.ReadFile(srv.logPath)
	if err != nil {
		return process.Tail(err.Error())
	}
	return process.Tail(string(log))
}

// onFreePort calls launch with a free port. Neither etcd nor the API server
// can inherit a socket, so another process may take the port first; then it
// tries another. A probe cannot mistake that process for ours, since it would
// not have our certificate.
func onFreePort(launch func(port int) error) error {
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return fmt.Errorf("finding a free port: %w", err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		if err := listener.Close(); err != nil {
			return fmt.Errorf("finding a free port: %w", err)
		}
		// The rest of the message depends on the operating system.
		err = launch(port)
		if err == nil || attempt == portAttempts || !strings.Contains(err.Error(), fmt.Sprintf(":%d: bind: ", port)) {
			return err
		}
	}
}
