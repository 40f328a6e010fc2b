package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// state is what the watches show of one facade.
type state struct {
	exists, ready bool
	// revision is the installed one. kro reports none.
	revision string
	// release is the value in the last ConfigMap, and edits counts that object's changes.
	release string
	edits   int
}

// goal is a state that several facades are to be in at one time.
type goal struct {
	holds func(state) bool
	// met has an entry for each facade.
	met map[string]bool
	// missing is how many more must be met.
	missing int
	reached chan time.Time
}

// observer follows the facades and their last ConfigMaps. It shares the cores with
// what it measures, so it decodes only a few fields, and an event costs the same in
// a fleet of any size.
type observer struct {
	mu     sync.Mutex
	states map[string]state
	goals  map[*goal]bool
}

// watched is what we need of a facade, a ConfigMap, a list of either, or a Status.
type watched struct {
	Metadata struct {
		Name, ResourceVersion string
		Generation            int64
	}
	Data    struct{ Release string }
	Status  json.RawMessage
	Message string
}

type facadeStatus struct {
	Composition struct{ InstalledRevision string }
	Conditions  []struct {
		Type, Status       string
		ObservedGeneration int64
	}
}

// observe starts the watches, before there is any facade. They end with ctx.
func observe(ctx context.Context, client rest.Interface, fail func(error)) (*observer, error) {
	o := &observer{states: map[string]state{}, goals: map[*goal]bool{}}
	for _, source := range []struct {
		path, selector string
		saw            func(object watched, exists bool) error
	}{
		{"/apis/" + facadeResource.GroupVersion().String() + "/" + facadeResource.Resource, "", o.sawFacade},
		{"/api/v1/configmaps", endpointLabel, o.sawEndpoint},
	} {
		get := func() *rest.Request {
			return client.Get().AbsPath(source.path).Param("labelSelector", source.selector).SetHeader("Accept", "application/json")
		}
		var list watched
		text, err := get().DoRaw(ctx)
		if err == nil {
			err = json.Unmarshal(text, &list)
		}
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", source.path, err)
		}
		go func() {
			var err error
			for version := list.Metadata.ResourceVersion; err == nil; {
				version, err = follow(ctx, get(), version, source.saw)
			}
			fail(fmt.Errorf("watching %s: %w", source.path, err))
		}()
	}
	return o, nil
}

// follow watches until the server hangs up, and returns the version to go on from.
func follow(ctx context.Context, get *rest.Request, version string, saw func(watched, bool) error) (string, error) {
	stream, err := get.Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", version).Stream(ctx)
	if err != nil {
		return "", err
	}
	defer func() { _ = stream.Close() }()
	for events := json.NewDecoder(stream); ; {
		var event struct {
			Type   string
			Object watched
		}
		switch err := events.Decode(&event); {
		case errors.Is(err, io.EOF):
			return version, nil
		case err != nil:
			return "", err
		case event.Type == "ERROR":
			return "", errors.New(event.Object.Message)
		case event.Type != "BOOKMARK":
			if err := saw(event.Object, event.Type != "DELETED"); err != nil {
				return "", err
			}
		}
		version = event.Object.Metadata.ResourceVersion
	}
}

func (o *observer) sawFacade(object watched, exists bool) error {
	var status facadeStatus
	if len(object.Status) > 0 {
		if err := json.Unmarshal(object.Status, &status); err != nil {
			return err
		}
	}
	o.change(object.Metadata.Name, func(s *state) {
		s.exists, s.ready, s.revision = exists, false, status.Composition.InstalledRevision
		for _, c := range status.Conditions {
			if c.Type == "Ready" {
				s.ready = exists && c.Status == "True" && c.ObservedGeneration == object.Metadata.Generation
			}
		}
	})
	return nil
}

func (o *observer) sawEndpoint(object watched, exists bool) error {
	o.change(strings.TrimSuffix(object.Metadata.Name, endpointSuffix), func(s *state) {
		s.edits++
		s.release = object.Data.Release
		if !exists {
			s.release = ""
		}
	})
	return nil
}

func (o *observer) change(name string, edit func(*state)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := o.states[name]
	edit(&s)
	o.states[name] = s
	for g := range o.goals {
		if _, concerned := g.met[name]; concerned {
			o.judge(g, name)
		}
	}
}

func (o *observer) judge(g *goal, name string) {
	was, is := g.met[name], g.holds(o.states[name])
	g.met[name] = is
	switch {
	case was && !is:
		g.missing++
	case is && !was:
		if g.missing--; g.missing == 0 {
			g.reached <- time.Now()
			delete(o.goals, g)
		}
	}
}

func (o *observer) state(f facade) state {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.states[f.name]
}

// expect sets a goal: that count of the facades are in a state. Call it before the action,
// so that the goal gets the time of the event that meets it.
func (o *observer) expect(facades []facade, count int, holds func(state) bool) *goal {
	o.mu.Lock()
	defer o.mu.Unlock()
	g := &goal{holds: holds, met: map[string]bool{}, missing: count, reached: make(chan time.Time, 1)}
	o.goals[g] = true
	for _, f := range facades {
		o.judge(g, f.name)
	}
	return g
}

// await returns when the goal was reached.
func (o *observer) await(ctx context.Context, g *goal) (time.Time, error) {
	select {
	case at := <-g.reached:
		return at, nil
	case <-ctx.Done():
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(g.met)) {
		if !g.met[name] {
			return time.Time{}, fmt.Errorf("waiting for %d facades, such as %s, which is %+v: %w", g.missing, name, o.states[name], context.Cause(ctx))
		}
	}
	return time.Time{}, context.Cause(ctx)
}
