package tracker

import (
	"context"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Subscriber is whoever reads through a Session. Its values are comparable, and
// equal ones are the same reader.
type Subscriber interface {
	// Enqueue asks for another pass. It does not block.
	Enqueue()
	// EnqueueLowPriority is Enqueue for one of many at once, who should not keep others waiting.
	EnqueueLowPriority()
}

// crowd is how many readers one change may wake before they are EnqueueLowPriority's many.
const crowd = 32

// Scope is the part of the cluster that a Hub caches.
type Scope struct {
	// Children is the label selector of the children.
	Children string
	// Whole returns that of a kind which is read whole. It may be empty.
	Whole func(kube.Kind) string
}

// Tracker shares informers among readers. An informer starts on first use and stops
// after the last.
type Tracker struct {
	client   *kube.Client
	metadata metadata.Interface
	scope    Scope
	// responsible names who must hear of a change to an object that is watched
	// whole, whether they have read it yet or not.
	responsible func(*kube.Object) []Subscriber
	kinds       *kinds
	catalog     catalog
	// ctx ends when the Hub stops. Start sets it, before any Session is opened.
	ctx context.Context

	mu        sync.Mutex
	informers map[informerKey]*informer
	readers   map[Subscriber]*holdings
	// interests holds the readers of each object. A Ref without a name stands for
	// the existence of a kind, and one without a kind for that of a group.
	interests map[kube.Ref]map[Subscriber]struct{}
	// fetched holds getters' sources in full, by the user who read them, for as
	// long as anyone reads them.
	fetched map[kube.Ref]map[string]*kube.Object
	// selectors holds, for a kind and a namespace, the selectors that have readers.
	selectors map[kube.Ref]map[kube.Ref]labels.Selector
}

// holdings is what a reader depends on, each with the number of the pass that
// last used it.
type holdings struct {
	pass      int
	interests map[kube.Ref]int
	informers map[*informer]int
	// changes is not nil during a pass. It holds the changes that came meanwhile
	// as false, and the reader's own writes as true: an event can overtake the
	// reply to its write, and only Close can tell them apart.
	changes map[change]bool
	// prepared is for Prepare alone, and needs no lock.
	prepared bool
}

type change struct {
	ref     kube.Ref
	version string
}

// New returns a Hub in which a change to an object that is watched whole also
// wakes those responsible for it.
func New(config *rest.Config, httpClient *http.Client, scope Scope, responsible func(*kube.Object) []Subscriber) (*Tracker, error) {
	h := &Tracker{
		scope: scope, responsible: responsible,
		informers: map[informerKey]*informer{},
		readers:   map[Subscriber]*holdings{},
		interests: map[kube.Ref]map[Subscriber]struct{}{},
		fetched:   map[kube.Ref]map[string]*kube.Object{},
		selectors: map[kube.Ref]map[kube.Ref]labels.Selector{},
	}
	var err error
	if h.client, err = kube.NewClient(config, httpClient); err != nil {
		return nil, err
	}
	if h.metadata, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, err
	}
	h.kinds = newKinds(h)
	return h, nil
}

// Start returns once the Hub knows the cluster's CRDs. It runs until ctx ends.
func (h *Tracker) Start(ctx context.Context) error {
	h.ctx = ctx
	return h.kinds.start(ctx)
}

// SourceOf returns the source of a collection.
func SourceOf(collection kube.Collection) Source {
	return Source{Name: collection.Kind.GroupVersionResource().GroupResource().String(), List: collection.List, Watch: collection.Watch}
}

func (h *Tracker) metadataSource(kind kube.Kind, namespace string) Source {
	client := h.metadata.Resource(kind.GroupVersionResource()).Namespace(namespace)
	return Source{
		Name:  kind.GroupVersionResource().GroupResource().String(),
		Watch: client.Watch,
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
	}
}

// Notify wakes the readers of an object that has changed, and some others.
func (h *Tracker) Notify(ref kube.Ref, event Event, others ...Subscriber) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.wakeAll(h.interests[ref], ref, event)
	for _, reader := range others {
		h.wake(reader, change{ref, event.Version}, event.Listed)
	}
}

// wakeAll needs the lock.
func (h *Tracker) wakeAll(readers map[Subscriber]struct{}, ref kube.Ref, event Event) {
	for reader := range readers {
		h.wake(reader, change{ref, event.Version}, event.Listed || len(readers) > crowd)
	}
}

// wake needs the lock.
func (h *Tracker) wake(reader Subscriber, c change, later bool) {
	switch held := h.readers[reader]; {
	case held != nil && held.changes[c]:
	case later:
		reader.EnqueueLowPriority()
	case held == nil || held.changes == nil:
		reader.Enqueue()
	default:
		held.changes[c] = false
	}
}

// drop forgets what a reader has not used since a pass. The caller holds the lock.
func (h *Tracker) drop(reader Subscriber, since int) {
	held := h.readers[reader]
	for ref, pass := range held.interests {
		if pass >= since {
			continue
		}
		delete(held.interests, ref)
		if delete(h.interests[ref], reader); len(h.interests[ref]) == 0 {
			delete(h.interests, ref)
			h.forgetFetched(ref)
		}
	}
	for informer, pass := range held.informers {
		if pass >= since {
			continue
		}
		delete(held.informers, informer)
		if delete(informer.readers, reader); len(informer.readers) == 0 {
			h.retire(informer)
		}
	}
}
