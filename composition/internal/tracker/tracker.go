// Package tracker caches the cluster's objects, records what each reconcile reads, and
// enqueues a subscriber again when something that it read changes.
//
// One Tracker owns the informers. A Subscriber, such as a facade in a work queue, opens
// a Reader for each reconcile and reads through it.
//
// The invariants are:
//   - An object is tracked before it is read, so no change is missed.
//   - A cache holds a subscriber's own writes at once, and never replaces an object with
//     an older version unless the cluster was restored from a snapshot.
//   - After the API server has been away, no request is sent until it has confirmed what the
//     caches hold. See Continuity.
//   - A subscriber is not enqueued for the events of its own writes, unless it had read
//     the earlier version as an input.
//   - A cache may be behind the cluster, so a miss does not prove that an object is absent.
//   - No read blocks for long on a kind that cannot be watched.
//   - What was fetched as one user is never returned to another.
package tracker

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Subscriber is something that is reconciled, and that reads through a Reader. Its values
// must be comparable, and equal values are the same subscriber.
type Subscriber interface {
	// Enqueue asks for another reconcile. It must not block.
	Enqueue()
	// EnqueueLowPriority is Enqueue for one of many subscribers at once, which should not
	// delay more urgent work.
	EnqueueLowPriority()
}

// Scope is the part of the cluster that a Tracker caches.
type Scope struct {
	// Children is the label selector of the children.
	Children string
	// Cached returns the label selector for a kind that GetCached reads. It may be empty.
	Cached func(kube.Kind) string
}

// Tracker shares informers among subscribers. An informer starts on first use, and stops
// when no subscriber uses it, or for children a while later.
type Tracker struct {
	client   *kube.Client
	metadata metadata.Interface
	scope    Scope
	// responsible returns the subscribers to enqueue for a change to a fully cached
	// object, whether or not they have read it.
	responsible func(*kube.Object) []Subscriber
	kinds       *kinds
	catalog     catalog
	continuity  *Continuity
	// changes counts the calls of Notify.
	changes atomic.Uint64
	// ctx ends when the Tracker stops. Start sets it, before any Reader is opened.
	ctx context.Context

	mu          sync.Mutex
	informers   map[informerKey]*informer
	subscribers map[Subscriber]*subscription
	// tracked holds the subscribers of each object that has some. A Ref without a name stands for the
	// existence of a kind, and one without a kind for the existence of a group.
	tracked map[kube.Ref]*tracking
	// fetched holds the objects that FetchAs has read, by user, while they are tracked.
	fetched map[kube.Ref]map[string]*kube.Object
	// selectors holds the tracked selectors of each kind and namespace, by selectorKey.
	selectors map[kube.Ref]map[kube.Ref]labels.Selector
}

// New returns a Tracker. When a fully cached object changes, it enqueues the subscribers
// that responsible returns, as well as those that have read the object.
func New(config *rest.Config, httpClient *http.Client, continuity *Continuity, scope Scope, responsible func(*kube.Object) []Subscriber) (*Tracker, error) {
	t := &Tracker{
		continuity: continuity, scope: scope, responsible: responsible,
		informers:   map[informerKey]*informer{},
		subscribers: map[Subscriber]*subscription{},
		tracked:     map[kube.Ref]*tracking{},
		fetched:     map[kube.Ref]map[string]*kube.Object{},
		selectors:   map[kube.Ref]map[kube.Ref]labels.Selector{},
	}
	var err error
	t.client, err = kube.NewClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	t.metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	t.kinds = newKinds(t)
	return t, nil
}

// Start returns once the cache of CRDs has synced. The Tracker runs until ctx ends.
func (t *Tracker) Start(ctx context.Context) error {
	t.ctx = ctx
	return t.kinds.start(ctx)
}

// Source returns the source of a collection, for a cache that is checked with the Tracker's own.
func (t *Tracker) Source(collection kube.Collection) Source {
	source := sourceOf(collection)
	source.Continuity = t.continuity
	return source
}

func sourceOf(collection kube.Collection) Source {
	return Source{Name: collection.Kind.GroupVersionResource().GroupResource().String(), List: collection.List, Watch: collection.Watch}
}

func (t *Tracker) metadataSource(kind kube.Kind, namespace string) Source {
	client := t.metadata.Resource(kind.GroupVersionResource()).Namespace(namespace)
	return Source{
		Name:       kind.GroupVersionResource().GroupResource().String(),
		Watch:      client.Watch,
		Continuity: t.continuity,
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
	}
}

// Notify enqueues the subscribers that track a changed object, and the others given.
func (t *Tracker) Notify(ref kube.Ref, event Event, others ...Subscriber) {
	t.changes.Add(1)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tracked[ref].enqueueAll(ref, event)
	for _, subscriber := range others {
		sub := t.subscribers[subscriber]
		if sub == nil {
			sub = &subscription{Subscriber: subscriber}
		}
		sub.enqueueFor(change{ref, event.Version}, event.Listed)
	}
}
