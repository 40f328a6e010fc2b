package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/segue-project/segue/composition/internal/kube"
)

// minCheckInterval is long enough that the writes of one reconcile cause only one check.
const minCheckInterval = 50 * time.Millisecond

// watcher signals when an object that has been read may have changed.
type watcher struct {
	changed chan struct{}
	// watching has a key for each open watch, and for each optional one that was refused.
	watching sync.Map
}

type watchKey struct {
	kind      kube.Kind
	namespace string
	selectors selectors
	optional  bool
}

// selectors choose among the objects of a kind. An empty one chooses all.
type selectors struct{ labels, fields string }

func named(name string) selectors {
	return selectors{fields: fields.OneTermEqualSelector("metadata.name", name).String()}
}

// WatchingIfPermitted returns a Cluster for reading details. Inside Until, it still reads what
// the user may not watch, but a change to that causes no check.
func (c *Cluster) WatchingIfPermitted() *Cluster {
	lenient := *c
	lenient.watchesOptional = true
	return &lenient
}

// Until calls check until it is done or fails. The first call is immediate. Each later one
// follows a change to an object that check has read through the Cluster passed to it.
func (c *Cluster) Until(ctx context.Context, check func(context.Context, *Cluster) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watched := *c
	watched.watcher = &watcher{changed: make(chan struct{}, 1)}
	for {
		began := time.Now()
		done, err := check(ctx, &watched)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if done || err != nil {
			return err
		}
		// Pause for twice as long as the check took, to limit the load of listing many facades.
		pause := max(minCheckInterval, 2*time.Since(began))
		select {
		case <-watched.watcher.changed:
		case <-ctx.Done():
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// ensureWatch opens a watch on the objects, if the Cluster is inside Until. Call it before
// reading them, so that no change is missed. A watch that ends counts as a change, and the
// next check opens it again.
func (c *Cluster) ensureWatch(ctx context.Context, kind kube.Kind, namespace string, selected selectors) error {
	w := c.watcher
	if w == nil {
		return nil
	}
	key := watchKey{kind, namespace, selected, c.watchesOptional}
	_, open := w.watching.Load(key)
	if open {
		return nil
	}
	options := metav1.ListOptions{ResourceVersion: "0", LabelSelector: selected.labels, FieldSelector: selected.fields}
	watch, err := c.metadata.Resource(kind.GroupVersionResource()).Namespace(namespace).Watch(ctx, options)
	if apierrors.IsForbidden(err) && c.watchesOptional {
		w.watching.Store(key, true) // so as not to ask again
		return nil
	} else if err != nil {
		return fmt.Errorf("watching %s: %w", kind.Resource, err)
	}
	w.watching.Store(key, true)
	go func() {
		defer watch.Stop()
		for range watch.ResultChan() {
			w.signal()
		}
		w.watching.Delete(key)
		w.signal()
	}()
	return nil
}

func (w *watcher) signal() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}
