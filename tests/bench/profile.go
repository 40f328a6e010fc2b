package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// startProfile asks the controller, if it serves profiles, for one of a day's CPU
// time. pprof ends a profile early when the client stops sending, and still replies,
// so saveProfiles gets one of just the phase.
func (s *session) startProfile(ctx context.Context) error {
	if s.controller == nil || s.controller.pprof == "" {
		return nil
	}
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.controller.pprof)
		if err == nil {
			s.controller.profile = conn.(*net.TCPConn)
			_, err = fmt.Fprintf(conn, "GET /debug/pprof/profile?seconds=86400 HTTP/1.1\r\nHost: %s\r\n\r\n", s.controller.pprof)
			return err
		}
		// A new process is not listening yet.
		if pause(ctx, 5*time.Millisecond) != nil {
			return fmt.Errorf("starting a profile: %w", err)
		}
	}
}

// saveProfiles writes the phase's CPU profile and the heap as it is now. Allocations
// count from the start of the process: pprof's -base subtracts the phase before.
func (s *session) saveProfiles(ctx context.Context, phase string) error {
	if s.controller == nil || s.controller.profile == nil {
		return nil
	}
	conn := s.controller.profile
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := os.MkdirAll(s.profiles, 0o755); err != nil {
		return err
	}
	prefix := filepath.Join(s.profiles, fmt.Sprintf("%s-run%d-%s", s.trial, s.number, phase))
	if err := save(prefix+".cpu.pprof", func() (*http.Response, error) {
		if err := conn.CloseWrite(); err != nil {
			return nil, err
		}
		return http.ReadResponse(bufio.NewReader(conn), nil)
	}); err != nil {
		return fmt.Errorf("saving the CPU profile: %w", err)
	}
	if err := save(prefix+".heap.pprof", func() (*http.Response, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.controller.pprof+"/debug/pprof/heap?gc=1", http.NoBody)
		if err != nil {
			return nil, err
		}
		return http.DefaultClient.Do(request)
	}); err != nil {
		return fmt.Errorf("saving the heap profile: %w", err)
	}
	return nil
}

func save(path string, fetch func() (*http.Response, error)) error {
	response, err := fetch()
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the controller answers %s: %s", response.Status, body)
	}
	return os.WriteFile(path, body, 0o644)
}
