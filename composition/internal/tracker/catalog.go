package tracker

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
)

// versionLife is how long the server's version is believed. Nothing watches it.
const versionLife = 10 * time.Minute

// everyKind is the interest of those who have read the whole catalog.
var everyKind = kube.Ref{Group: "*"}

// catalog is all that the cluster serves, for charts that adapt to it.
type catalog struct {
	// changes counts the changes to CRDs and APIServices.
	changes atomic.Int64

	mu sync.Mutex
	// apis is as of this many changes.
	apis   []string
	asOf   int64
	groups map[string]discovered

	version     string
	versionTime time.Time
}

// discovered is the kinds that a group had when it last answered for these versions.
type discovered struct {
	versions []string
	kinds    []kube.Kind
}

func (h *Tracker) catalogChanged() {
	h.catalog.changes.Add(1)
	h.Notify(everyKind, Event{})
}

// Version returns the API server's version.
func (s *Reader) Version(ctx context.Context) (string, error) {
	c := &s.hub.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.versionTime) > versionLife {
		version, err := s.hub.client.Version(ctx)
		if err != nil {
			return "", err
		}
		if c.version != version {
			c.apis, c.groups = nil, nil
		}
		c.version, c.versionTime = version, time.Now()
	}
	return c.version, nil
}

// APIs lists, sorted, every group and version that is served, and every kind in them.
func (s *Reader) APIs(ctx context.Context) ([]string, error) {
	s.Track(everyKind)
	c := &s.hub.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if changes := c.changes.Load(); c.apis == nil || c.asOf != changes {
		apis, err := c.build(ctx, s.hub)
		if err != nil {
			return nil, err
		}
		c.apis, c.asOf = apis, changes
	}
	return c.apis, nil
}

// build takes custom kinds from the watch on CRDs, since discovery lags behind it.
func (c *catalog) build(ctx context.Context, h *Tracker) ([]string, error) {
	groups, err := h.client.Groups(ctx)
	if err != nil {
		return nil, err
	}
	h.kinds.mu.Lock()
	custom := maps.Clone(h.kinds.custom)
	h.kinds.mu.Unlock()

	apis, customGroups := map[string]bool{}, map[string]bool{}
	list := func(kinds []kube.Kind) {
		for _, kind := range kinds {
			apis[kind.GroupVersion().String()], apis[kind.GroupVersion().String()+"/"+kind.Kind] = true, true
		}
	}
	for kind, crd := range custom {
		if customGroups[kind.Group] = true; crd != nil {
			list(crd.Served)
		}
	}
	if c.groups == nil {
		c.groups = map[string]discovered{}
	}
	for _, group := range groups {
		if customGroups[group.Name] && !isKubernetesGroup(group.Name) {
			continue
		}
		var versions []string
		for _, version := range group.Versions {
			versions = append(versions, version.GroupVersion)
		}
		if !slices.Equal(c.groups[group.Name].versions, versions) {
			kinds, err := h.client.Discover(ctx, group.Name)
			switch {
			case apierrors.IsServiceUnavailable(err) && h.kinds.aggregated(group):
				// Clusters often have one that is down. Its versions still count.
				for _, version := range versions {
					apis[version] = true
				}
			case err != nil:
				return nil, err
			default:
				c.groups[group.Name] = discovered{versions, kinds}
			}
		}
		list(slices.DeleteFunc(slices.Clone(c.groups[group.Name].kinds), func(kind kube.Kind) bool {
			_, isCustom := custom[kind.GroupKind()]
			return isCustom
		}))
	}
	return slices.Sorted(maps.Keys(apis)), nil
}

// isKubernetesGroup says whether a group may have built-in kinds beside custom ones.
func isKubernetesGroup(name string) bool { return strings.HasSuffix(name, ".k8s.io") }

// aggregated says whether another server serves a group. The API server labels
// the APIServices of its own.
func (k *kinds) aggregated(group metav1.APIGroup) bool {
	return slices.ContainsFunc(group.Versions, func(version metav1.GroupVersionForDiscovery) bool {
		service := k.services.Get("", version.Version+"."+group.Name)
		return service != nil && service.Labels["kube-aggregator.kubernetes.io/automanaged"] == ""
	})
}
