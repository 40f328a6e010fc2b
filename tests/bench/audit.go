package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// The users in the audit log.
const (
	engineUser  = "bench-engine"
	managerUser = "system:kube-controller-manager"
)

// request is a sort of request.
type request struct {
	verb, resource string
	// failure is the status code, unless that is a success.
	failure int
}

func (r request) String() string {
	if r.failure != 0 {
		return fmt.Sprintf("%s %s (%d)", r.verb, r.resource, r.failure)
	}
	return r.verb + " " + r.resource
}

// tally counts one user's requests.
type tally map[request]int

func (t tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

func (t tally) reads() (n int) {
	for r, count := range t {
		if r.verb == "get" || r.verb == "list" {
			n += count
		}
	}
	return n
}

func (t tally) writes() int { return t.total() - t.reads() }

// traffic is a stretch of the audit log, less watches and leases.
type traffic struct {
	engine, manager tally
	// When the engine's last request, and the controller manager's last write, ended.
	lastOfEngine, lastOfManager time.Time
}

// audit reads the API server's audit log as it grows, and keeps only counts.
type audit struct {
	file  *os.File
	lines *bufio.Reader
	// partial is the start of a line whose end has not been written yet.
	partial []byte
	traffic traffic
	// watching holds the users that have begun to watch the facades.
	watching map[string]bool
}

// auditEvent is what we need of an audit.k8s.io/v1 Event.
type auditEvent struct {
	Stage, Verb    string
	StageTimestamp time.Time
	User           struct{ Username string }
	ObjectRef      struct{ APIGroup, Resource, Subresource string }
	ResponseStatus struct{ Code int }
}

func openAudit(path string) (*audit, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &audit{file: file, lines: bufio.NewReaderSize(file, 1<<16), watching: map[string]bool{}}
	a.take()
	return a, nil
}

// take returns what has been read since the last take.
func (a *audit) take() traffic {
	taken := a.traffic
	a.traffic = traffic{engine: tally{}, manager: tally{}}
	return taken
}

// read reads to the present end of the log.
func (a *audit) read() error {
	for {
		text, err := a.lines.ReadSlice('\n')
		a.partial = append(a.partial, text...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return nil
		}
		var event auditEvent
		if err == nil {
			err = json.Unmarshal(a.partial, &event)
		}
		if err != nil {
			return fmt.Errorf("reading the audit log: %w", err)
		}
		a.partial = a.partial[:0]
		a.count(event)
	}
}

func (a *audit) count(event auditEvent) {
	ref := event.ObjectRef
	if event.Verb == "watch" {
		if event.Stage == "ResponseStarted" && event.ResponseStatus.Code < 400 && ref.APIGroup == facadeResource.Group {
			a.watching[event.User.Username] = true
		}
		return
	}
	if ref.Resource == "leases" {
		return
	}
	r := request{verb: event.Verb, resource: strings.TrimSuffix(ref.Resource+"/"+ref.Subresource, "/")}
	if r.resource == "" {
		r.resource = "discovery"
	}
	if event.ResponseStatus.Code >= 400 {
		r.failure = event.ResponseStatus.Code
	}
	switch event.User.Username {
	case engineUser:
		a.traffic.engine[r]++
		a.traffic.lastOfEngine = event.StageTimestamp
	case managerUser:
		a.traffic.manager[r]++
		if r.verb != "get" && r.verb != "list" {
			a.traffic.lastOfManager = event.StageTimestamp
		}
	}
}

func (a *audit) awaitFacadeWatch(ctx context.Context, user string) error {
	for {
		if err := a.read(); err != nil || a.watching[user] {
			return err
		}
		if err := pause(ctx, sampleInterval); err != nil {
			return fmt.Errorf("waiting for %s to watch the facades: %w", user, err)
		}
	}
}
