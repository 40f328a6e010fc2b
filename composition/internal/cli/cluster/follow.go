package cluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/segue-project/segue/composition/internal/kube"
)

// leastPause gathers the writes of one pass of the controller into one look.
const leastPause = 50 * time.Millisecond

// follower tells when something that a look has read may have changed.
type follower struct {
	changed chan struct{}
	// watching has a key for each open watch.
	watching sync.Map
}

type watchKey struct {
	kind            kube.Kind
	namespace, name string
}

// Until calls look until it is done or fails: at once, and then whenever anything
// changes that it has read through the Cluster which it is given.
func (c *Cluster) Until(ctx context.Context, look func(context.Context, *Cluster) (done bool, err error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	following := *c
	following.follower = &follower{changed: make(chan struct{}, 1)}
	for {
		began := time.Now()
		done, err := look(ctx, &following)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if done || err != nil {
			return err
		}
		// A large fleet is read for at most a third of the time.
		pause := max(leastPause, 2*time.Since(began))
		select {
		case <-following.follower.changed:
		case <-ctx.Done():
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// follow comes before each read, so that no change falls between the two. A watch
// that ends counts as a change, and the next look opens it again.
func (c *Cluster) follow(ctx context.Context, kind kube.Kind, namespace, name string) error {
	f, key := c.follower, watchKey{kind, namespace, name}
	if f == nil {
		return nil
	}
	if _, open := f.watching.Load(key); open {
		return nil
	}
	options := metav1.ListOptions{ResourceVersion: "0"}
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	watch, err := c.metadata.Resource(kind.GroupVersionResource()).Namespace(namespace).Watch(ctx, options)
	if err != nil {
		return fmt.Errorf("watching %s: %w", kind.Resource, err)
	}
	f.watching.Store(key, true)
	go func() {
		defer watch.Stop()
		for range watch.ResultChan() {
			f.signal()
		}
		f.watching.Delete(key)
		f.signal()
	}()
	return nil
}

func (f *follower) signal() {
	select {
	case f.changed <- struct{}{}:
	default:
	}
}
