package tracker

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

var apiServices = kube.Kind{
	GroupVersionKind: schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	Resource:         "apiservices",
}

// kinds knows what the cluster serves. Custom kinds come from a watch on CRDs.
// The others come from discovery, which is asked again only after one of the
// group's APIServices has changed. So waiting for a kind costs no request.
type kinds struct {
	tracker  *Tracker
	crds     *Cache[*CRD]
	services *Cache[*entry]

	mu sync.Mutex
	// custom holds the CRD of each custom kind. A deleted CRD leaves nil, because
	// discovery goes on listing its kind for a moment.
	custom map[schema.GroupKind]*CRD
	groups map[string]*group
	// suspended holds the kind that each subscriber has suspended.
	suspended map[Subscriber]schema.GroupKind
	// normalizers holds the function that ReadAs was given for the current generation of a
	// CRD.
	normalizers map[schema.GroupKind]func(*kube.Object) *kube.Object
}

// group caches the discovery of one API group.
type group struct {
	mu     sync.Mutex
	loaded bool
	kinds  []kube.Kind
	// builtIn holds the kinds that are known to have no CRD.
	builtIn map[string]bool
}

func newKinds(t *Tracker) *kinds {
	k := &kinds{
		tracker: t, custom: map[schema.GroupKind]*CRD{}, groups: map[string]*group{},
		suspended: map[Subscriber]schema.GroupKind{}, normalizers: map[schema.GroupKind]func(*kube.Object) *kube.Object{},
	}
	k.crds = NewCache(t.Source(kube.Collection{Client: t.client, Kind: kube.CRDs, Decode: decodeCRD}), toCRD, k.crdChanged)
	k.services = NewCache(t.metadataSource(apiServices, ""), metadataEntryOf, func(service *entry, _ Event) {
		_, name, _ := strings.Cut(service.GetName(), ".")
		k.mu.Lock()
		_, cached := k.groups[name]
		delete(k.groups, name)
		k.mu.Unlock()
		if cached {
			t.Notify(kube.Ref{Group: name}, Event{})
		}
		t.catalogChanged()
	})
	return k
}

func (k *kinds) start(ctx context.Context) error {
	go k.crds.Run(ctx)
	go k.services.Run(ctx)
	if err := k.crds.WaitForSync(ctx); err != nil {
		return err
	}
	for _, done := range []chan struct{}{k.crds.syncedOrFailed, k.services.syncedOrFailed} {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (k *kinds) crdChanged(last *CRD, _ Event) {
	gk := last.GroupKind
	current := k.crds.Get("", last.Name)
	k.mu.Lock()
	before := k.custom[gk]
	// Of two CRDs that claim one kind, the server serves the first.
	definesKind := before == nil || before.Name == last.Name || len(last.Served) > 0
	if definesKind {
		k.custom[gk] = current
	}
	if definesKind && before != nil &&
		(current == nil || current.UID != before.UID || current.Generation != before.Generation || !slices.Equal(current.Served, before.Served)) {
		// This happens under k.mu, so that a read that sees the new CRD finds no old
		// informer.
		delete(k.normalizers, gk)
		k.tracker.removeInformers(gk)
	}
	k.mu.Unlock()

	k.tracker.Notify(kube.Ref{Group: gk.Group, Kind: gk.Kind}, Event{})
	k.tracker.Notify(kube.CRDs.Ref("", last.Name), Event{})
	k.tracker.catalogChanged()
}

func (k *kinds) find(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	served, err := k.versions(ctx, gvk.GroupKind())
	if err != nil {
		return kube.Kind{}, err
	}
	kind, err := kube.FindServed(served, gvk)
	if unknown, ok := errors.AsType[*kube.UnknownKindError](err); ok {
		k.mu.Lock()
		unknown.Defined = k.custom[gvk.GroupKind()] != nil
		k.mu.Unlock()
	}
	return kind, err
}

// versions returns a kind at each version that is served, the preferred one first.
func (k *kinds) versions(ctx context.Context, gk schema.GroupKind) ([]kube.Kind, error) {
	k.mu.Lock()
	crd, custom := k.custom[gk]
	g := k.groups[gk.Group]
	if !custom && g == nil {
		g = &group{builtIn: map[string]bool{}}
		k.groups[gk.Group] = g
	}
	k.mu.Unlock()
	if crd != nil {
		return crd.Served, nil
	}
	if custom {
		return nil, nil
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.loaded {
		discovered, err := k.tracker.client.Discover(ctx, gk.Group)
		if err != nil {
			return nil, err
		}
		g.kinds = discovered
		g.loaded = true
	}
	var served []kube.Kind
	for _, kind := range g.kinds {
		if kind.Kind == gk.Kind {
			served = append(served, kind)
		}
	}
	if len(served) > 0 && strings.Contains(gk.Group, ".") && !g.builtIn[gk.Kind] {
		// Discovery may list a new custom kind before the watch delivers its CRD. Health
		// checks depend on the CRD's schema, so such a kind has to wait for the watch.
		crd, err := k.tracker.client.Get(ctx, kube.CRDs, "", served[0].Resource+"."+gk.Group)
		if err != nil {
			return nil, err
		}
		if crd != nil {
			return nil, kube.ErrStale
		}
		g.builtIn[gk.Kind] = true
	}
	return served, nil
}

// removed says whether a kind has no CRD and is missing from a fresh discovery.
func (k *kinds) removed(ctx context.Context, gk schema.GroupKind) (bool, error) {
	k.mu.Lock()
	crd := k.custom[gk]
	k.mu.Unlock()
	if crd != nil {
		return false, nil
	}
	served, err := k.tracker.client.Discover(ctx, gk.Group)
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(served, func(kind kube.Kind) bool { return kind.Kind == gk.Kind }), nil
}
