package tracker

import (
	"context"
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
	hub      *Tracker
	crds     *Cache[*CRD]
	services *Cache[*entry]

	mu sync.Mutex
	// custom holds the CRD of each kind that has had one, and nil once it is gone:
	// discovery goes on listing such a kind for a moment.
	custom map[schema.GroupKind]*CRD
	groups map[string]*group
	// suspended holds the kind that each reader has suspended.
	suspended map[Subscriber]schema.GroupKind
	// completions holds what ReadAs was given for the present generation of a CRD.
	completions map[schema.GroupKind]func(*kube.Object) *kube.Object
}

// group is one answer from discovery.
type group struct {
	mu     sync.Mutex
	loaded bool
	kinds  []kube.Kind
	// builtIn holds the kinds that are known to have no CRD.
	builtIn map[string]bool
}

func newKinds(h *Tracker) *kinds {
	k := &kinds{
		hub: h, custom: map[schema.GroupKind]*CRD{}, groups: map[string]*group{},
		suspended: map[Subscriber]schema.GroupKind{}, completions: map[schema.GroupKind]func(*kube.Object) *kube.Object{},
	}
	k.crds = NewCache(SourceOf(kube.Collection{Client: h.client, Kind: kube.CRDs, Decode: decodeCRD}), toCRD, k.crdChanged)
	k.services = NewCache(h.metadataSource(apiServices, ""), metadataView.entryOf, func(service *entry, _ Event) {
		_, name, _ := strings.Cut(service.GetName(), ".")
		k.mu.Lock()
		_, asked := k.groups[name]
		delete(k.groups, name)
		k.mu.Unlock()
		if asked {
			h.Notify(kube.Ref{Group: name}, Event{})
		}
		h.catalogChanged()
	})
	return k
}

func (k *kinds) start(ctx context.Context) error {
	go k.crds.Run(ctx)
	go k.services.Run(ctx)
	if err := k.crds.WaitForSync(ctx); err != nil {
		return err
	}
	for _, settled := range []chan struct{}{k.crds.settled, k.services.settled} {
		select {
		case <-settled:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (k *kinds) crdChanged(last *CRD, _ Event) {
	gk, current := last.GroupKind, k.crds.Get("", last.Name)
	k.mu.Lock()
	before := k.custom[gk]
	// Of two CRDs that claim one kind, the server serves the first.
	counts := before == nil || before.Name == last.Name || len(last.Served) > 0
	if counts {
		k.custom[gk] = current
	}
	if counts && before != nil &&
		(current == nil || current.UID != before.UID || current.Generation != before.Generation || !slices.Equal(current.Served, before.Served)) {
		// Under the lock, so that whoever sees the new CRD finds no old informer.
		delete(k.completions, gk)
		k.hub.retireKind(gk)
	}
	k.mu.Unlock()

	k.hub.Notify(kube.Ref{Group: gk.Group, Kind: gk.Kind}, Event{})
	k.hub.Notify(kube.CRDs.Ref("", last.Name), Event{})
	k.hub.catalogChanged()
}

func (k *kinds) find(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	served, err := k.versions(ctx, gvk.GroupKind())
	if err != nil {
		return kube.Kind{}, err
	}
	k.mu.Lock()
	unknown := &kube.UnknownKindError{Kind: gvk, Defined: k.custom[gvk.GroupKind()] != nil}
	k.mu.Unlock()
	for _, kind := range served {
		if gvk.Version == "" || gvk.Version == kind.Version {
			return kind, nil
		}
		unknown.Served = append(unknown.Served, kind.Version)
	}
	return kube.Kind{}, unknown
}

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
		var err error
		if g.kinds, err = k.hub.client.Discover(ctx, gk.Group); err != nil {
			return nil, err
		}
		g.loaded = true
	}
	var served []kube.Kind
	for _, kind := range g.kinds {
		if kind.Kind == gk.Kind {
			served = append(served, kind)
		}
	}
	if len(served) > 0 && strings.Contains(gk.Group, ".") && !g.builtIn[gk.Kind] {
		// Discovery may be ahead of the watch, and only the CRD tells how to judge health.
		crd, err := k.hub.client.Get(ctx, kube.CRDs, "", served[0].Resource+"."+gk.Group)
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

func (k *kinds) removed(ctx context.Context, gk schema.GroupKind) (bool, error) {
	k.mu.Lock()
	crd := k.custom[gk]
	k.mu.Unlock()
	if crd != nil {
		return false, nil
	}
	served, err := k.hub.client.Discover(ctx, gk.Group)
	if err != nil {
		return false, err
	}
	return !slices.ContainsFunc(served, func(kind kube.Kind) bool { return kind.Kind == gk.Kind }), nil
}
