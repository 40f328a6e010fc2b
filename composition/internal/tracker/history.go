package tracker

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// This file compares what a Cache holds with the cluster's history, for a Continuity.

// deletion is an object that has left a cache, and the resource version at which it did.
type deletion struct {
	key     types.NamespacedName
	version string
}

// confirm returns an ErrRewound unless the cluster's history has the latest changes that the
// cache has seen. A snapshot that has those has all earlier ones. Any other error is a request's.
func (c *Cache[T]) confirm(ctx context.Context) error {
	if _, err := c.State(); apierrors.IsForbidden(err) {
		return nil
	}
	if err := c.confirmLastDeletion(ctx); err != nil {
		return err
	}
	return c.confirmLatestObject(ctx)
}

// confirmLastDeletion checks that the object which went last is not back as it was before.
func (c *Cache[T]) confirmLastDeletion(ctx context.Context) error {
	c.mu.RLock()
	last := c.lastDeletion
	c.mu.RUnlock()
	if last.version == "" {
		return nil
	}
	stored, _, err := c.storedVersion(ctx, last.key, metav1.ListOptions{})
	if newer(last.version, stored) {
		return c.rewound("%s is back at the resource version %s", last.key, stored)
	}
	return err
}

// confirmLatestObject checks that the server has, or once had, the latest version in the cache.
func (c *Cache[T]) confirmLatestObject(ctx context.Context) error {
	key, cached := c.latest()
	if cached == "" {
		return nil
	}
	stored, revision, err := c.storedVersion(ctx, key, metav1.ListOptions{})
	switch {
	case err != nil:
		return err
	case stored == cached:
		return nil
	case newer(cached, stored), newer(cached, revision):
		return c.rewound("%s has gone back from the resource version %s", key, cached)
	}

	// The object has changed or gone since, or else it has never had that version.
	stored, _, err = c.storedVersion(ctx, key, metav1.ListOptions{ResourceVersion: cached, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	switch {
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err), err == nil && stored != cached:
		return c.rewound("the server has no record of %s at the resource version %s", key, cached)
	default:
		return err
	}
}

// latest returns the object that changed last, and its version. That is empty if there is none.
func (c *Cache[T]) latest() (latest types.NamespacedName, version string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for key, object := range c.objects.all() {
		if version == "" || newer(object.GetResourceVersion(), version) {
			latest = key
			version = object.GetResourceVersion()
		}
	}
	return latest, version
}

// storedVersion lists one object. It returns the object's resource version, which is empty if
// it is absent, and the list's.
func (c *Cache[T]) storedVersion(ctx context.Context, key types.NamespacedName, options metav1.ListOptions) (version, revision string, err error) {
	selector := fields.Set{"metadata.name": key.Name}
	if key.Namespace != "" {
		selector["metadata.namespace"] = key.Namespace
	}
	options.FieldSelector = selector.String()
	list, err := c.source.List(ctx, options)
	if err != nil {
		return "", "", fmt.Errorf("listing %s: %w", c.source.Name, err)
	}
	listMeta, err := meta.ListAccessor(list)
	if err != nil {
		return "", "", err
	}
	err = meta.EachListItem(list, func(item runtime.Object) error {
		if object, ok := item.(Item); ok && keyOf(object) == key {
			version = object.GetResourceVersion()
		}
		return nil
	})
	return version, listMeta.GetResourceVersion(), err
}

// checkList returns an ErrRewound if a list contradicts what the watch has shown. That finds
// what confirm cannot: a lost deletion that only a list had shown. The caller holds c.mu.
func (c *Cache[T]) checkList(listed index[T], version string) error {
	if newer(c.watchVersion, version) {
		return c.rewound("the resource version has gone back from %s to %s", c.watchVersion, version)
	}
	for key, object := range listed.all() {
		if _, cached := c.objects.get(key); !cached && newer(c.watchVersion, object.GetResourceVersion()) {
			return c.rewound("%s is back at the resource version %s", key, object.GetResourceVersion())
		}
	}
	return nil
}

func (c *Cache[T]) rewound(format string, args ...any) error {
	return fmt.Errorf("%w: %s: %s", ErrRewound, c.source.Name, fmt.Sprintf(format, args...))
}
