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

// versionTTL is how long the server's version is cached, since it cannot be watched.
const versionTTL = 10 * time.Minute

// everyKind is the key that a subscriber tracks when it has read the whole catalog.
var everyKind = kube.Ref{Group: "*"}

// catalog caches the cluster's version and APIs, for Helm's .Capabilities.
type catalog struct {
	// changes counts the changes to CRDs and APIServices.
	changes atomic.Int64

	mu sync.Mutex
	// apis was built when changes had the value asOf.
	apis   []string
	asOf   int64
	groups map[string]discovered

	version     string
	versionTime time.Time
}

// discovered is the last successful discovery of a group, and the versions that it
// covered.
type discovered struct {
	versions []string
	kinds    []kube.Kind
}

func (t *Tracker) catalogChanged() {
	t.catalog.changes.Add(1)
	t.Notify(everyKind, Event{})
}

// Version returns the API server's version.
func (r *Reader) Version(ctx context.Context) (string, error) {
	c := &r.tracker.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.versionTime) > versionTTL {
		version, err := r.tracker.client.Version(ctx)
		if err != nil {
			return "", err
		}
		if c.version != version {
			c.apis = nil
			c.groups = nil
		}
		c.version = version
		c.versionTime = time.Now()
	}
	return c.version, nil
}

// APIs lists, sorted, every group and version that is served, and every kind in them.
func (r *Reader) APIs(ctx context.Context) ([]string, error) {
	r.Track(everyKind)
	c := &r.tracker.catalog
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes.Load()
	if c.apis == nil || c.asOf != changes {
		apis, err := c.build(ctx, r.tracker)
		if err != nil {
			return nil, err
		}
		c.apis = apis
		c.asOf = changes
	}
	return c.apis, nil
}

// build lists the served APIs. It takes custom kinds from the watch on CRDs, since
// discovery lags behind that.
func (c *catalog) build(ctx context.Context, t *Tracker) ([]string, error) {
	groups, err := t.client.Groups(ctx)
	if err != nil {
		return nil, err
	}
	t.kinds.mu.Lock()
	custom := maps.Clone(t.kinds.custom)
	t.kinds.mu.Unlock()

	apis, customGroups := map[string]bool{}, map[string]bool{}
	list := func(kinds []kube.Kind) {
		for _, kind := range kinds {
			apis[kind.GroupVersion().String()] = true
			apis[kind.GroupVersion().String()+"/"+kind.Kind] = true
		}
	}
	for kind, crd := range custom {
		customGroups[kind.Group] = true
		if crd != nil {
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
			kinds, err := t.client.Discover(ctx, group.Name)
			switch {
			case apierrors.IsServiceUnavailable(err) && t.kinds.aggregated(group):
				// Clusters often have an aggregated API that is down. Its versions are
				// still listed.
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

// aggregated says whether an extension API server serves a group. The API server labels
// the APIServices of the groups that it serves itself.
func (k *kinds) aggregated(group metav1.APIGroup) bool {
	return slices.ContainsFunc(group.Versions, func(version metav1.GroupVersionForDiscovery) bool {
		service := k.services.Get("", version.Version+"."+group.Name)
		return service != nil && service.labels.Get("kube-aggregator.kubernetes.io/automanaged") == ""
	})
}
