package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// startProfile asks the controller, if it serves profiles, for one of a day's CPU
// time. pprof ends a profile early when the client stops sending, and still replies,
// so saveProfiles gets one of just the phase.
func (s *session) startProfile(ctx context.Context) error {
	if s.controller == nil || s.controller.pprof == "" {
		return nil
	}
	if err := s.startServerProfile(ctx); err != nil {
		return err
	}
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.controller.pprof)
		if err == nil {
			s.controller.profile = conn.(*net.TCPConn)
			_, err = fmt.Fprintf(conn, profileRequest, s.controller.pprof)
			return err
		}
		// A new process is not listening yet.
		if pause(ctx, 5*time.Millisecond) != nil {
			return fmt.Errorf("starting a profile: %w", err)
		}
	}
}

// startServerProfile does the same for the API server.
func (s *session) startServerProfile(ctx context.Context) error {
	config := s.sandbox.Config()
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return err
	}
	host := strings.TrimPrefix(config.Host, "https://")
	conn, err := (&tls.Dialer{Config: tlsConfig}).DialContext(ctx, "tcp", host)
	if err != nil {
		return fmt.Errorf("starting the API server's profile: %w", err)
	}
	s.serverProfile = conn.(*tls.Conn)
	_, err = fmt.Fprintf(conn, profileRequest, host)
	return err
}

const profileRequest = "GET /debug/pprof/profile?seconds=86400 HTTP/1.1\r\nHost: %s\r\n\r\n"

// halfCloser is a connection whose reply can be read after the request has been ended.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func saveCPUProfile(ctx context.Context, path string, conn halfCloser) error {
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return save(path, func() (*http.Response, error) {
		if err := conn.CloseWrite(); err != nil {
			return nil, err
		}
		return http.ReadResponse(bufio.NewReader(conn), nil)
	})
}

// saveProfiles writes the phase's CPU profiles and the heap as it is now. Allocations
// count from the start of the process: pprof's -base subtracts the phase before.
func (s *session) saveProfiles(ctx context.Context, phase string) error {
	if s.controller == nil || s.controller.profile == nil {
		return nil
	}
	if err := os.MkdirAll(s.profiles, 0o755); err != nil {
		return err
	}
	prefix := filepath.Join(s.profiles, fmt.Sprintf("%s-run%d-%s", s.trial, s.number, phase))
	if err := errors.Join(saveCPUProfile(ctx, prefix+".cpu.pprof", s.controller.profile), saveCPUProfile(ctx, prefix+".apiserver.pprof", s.serverProfile)); err != nil {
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
