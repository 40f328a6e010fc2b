package fault

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

// change is one write that took effect.
type change struct {
	*object

	// gone says that the write removed the object.
	gone bool
	at   time.Time
}

// history records every change, through watches that bypass the proxy.
type history struct {
	mu      sync.Mutex
	changes []change
	current state
	err     error
}

// follow watches a collection that has nothing of interest yet, until ctx ends. It
// records the objects that the selectors pick.
func (h *history) follow(ctx context.Context, r resource, client dynamic.ResourceInterface, selectors metav1.ListOptions) error {
	list, err := client.List(ctx, selectors)
	if err != nil {
		return err
	}
	go func() {
		options := selectors
		options.ResourceVersion, options.AllowWatchBookmarks = list.GetResourceVersion(), true
		var err error
		// The server may end a watch at any time. Only an error leaves a gap.
		for err == nil {
			err = h.record(ctx, r, client, &options)
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.err = cmp.Or(h.err, fmt.Errorf("the test's own watch on %s has failed: %w", r.Resource, err))
	}()
	return nil
}

func (h *history) record(ctx context.Context, r resource, client dynamic.ResourceInterface, options *metav1.ListOptions) error {
	watcher, err := client.Watch(ctx, *options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		content, ok := event.Object.(*unstructured.Unstructured)
		if !ok || event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		if options.ResourceVersion = content.GetResourceVersion(); event.Type == watch.Bookmark {
			continue
		}
		c := change{object: &object{content, key{r, content.GetName()}}, gone: event.Type == watch.Deleted, at: time.Now()}
		h.mu.Lock()
		h.changes = append(h.changes, c)
		h.current.apply(c)
		h.mu.Unlock()
	}
	return ctx.Err()
}

func (s state) apply(c change) {
	if c.gone {
		delete(s, c.key)
	} else {
		s[c.key] = c.object
	}
}

// now returns what the watches have shown so far.
func (h *history) now() state {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.current)
}

// progress returns how many changes there have been, and when the last came.
func (h *history) progress() (count int, last time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if count = len(h.changes); count > 0 {
		last = h.changes[count-1].at
	}
	return count, last
}

// await returns when the watches have shown a change that matches.
func (h *history) await(ctx context.Context, match func(change) bool) error {
	searched := 0
	return poll(ctx, 5*time.Millisecond, func() (bool, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		fresh := h.changes[searched:]
		searched = len(h.changes)
		return slices.ContainsFunc(fresh, match), h.err
	})
}

// ordered returns the changes in the order in which they were stored.
func (h *history) ordered() []change {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(slices.Values(h.changes), func(a, b change) int { return cmp.Compare(a.revision(), b.revision()) })
}

// hasGone says whether the object with a UID has been removed.
func (h *history) hasGone(uid string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.changes, func(c change) bool { return c.gone && c.uid() == uid })
}
