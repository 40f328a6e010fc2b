package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// Discover asks the server for the kinds of one group, preferred versions first.
// A group that does not exist has none; one that cannot be asked is an error.
func (c *Client) Discover(ctx context.Context, group string) ([]Kind, error) {
	resources, err := c.discover(ctx, group)
	kinds := make([]Kind, len(resources))
	for i, resource := range resources {
		kinds[i] = resource.kind
	}
	return kinds, err
}

// DiscoverAll returns every kind whose objects can be listed and deleted, each at
// one version. Groups that cannot be asked are left out, and named in failed.
func (c *Client) DiscoverAll(ctx context.Context) (kinds []Kind, failed map[string]error, err error) {
	groups, err := c.Groups(ctx)
	if err != nil {
		return nil, nil, err
	}
	failed = map[string]error{}
	for _, group := range groups {
		ofGroup, err := c.DiscoverGroup(ctx, group.Name)
		if err != nil {
			failed[group.Name] = err
		}
		kinds = append(kinds, ofGroup...)
	}
	return kinds, failed, nil
}

// DiscoverGroup is DiscoverAll for one group. A group that does not exist has no kinds.
func (c *Client) DiscoverGroup(ctx context.Context, group string) ([]Kind, error) {
	resources, err := c.discover(ctx, group)
	var kinds []Kind
	seen := map[string]bool{}
	for _, resource := range resources {
		if !seen[resource.kind.Kind] && slices.Contains(resource.verbs, "list") && slices.Contains(resource.verbs, "delete") {
			seen[resource.kind.Kind] = true
			kinds = append(kinds, resource.kind)
		}
	}
	return kinds, err
}

// Groups returns the API groups and their versions, the core group first.
func (c *Client) Groups(ctx context.Context) ([]metav1.APIGroup, error) {
	var list metav1.APIGroupList
	if err := send(ctx, c.rest.Get().AbsPath("/apis"), &list); err != nil {
		return nil, fmt.Errorf("discovering the API groups: %w", err)
	}
	core := metav1.APIGroup{Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: "v1", Version: "v1"}}}
	return append([]metav1.APIGroup{core}, list.Groups...), nil
}

// Version returns the API server's version, such as v1.34.3.
func (c *Client) Version(ctx context.Context) (string, error) {
	var info version.Info
	if err := send(ctx, c.rest.Get().AbsPath("/version"), &info); err != nil {
		return "", fmt.Errorf("asking for the API server's version: %w", err)
	}
	return info.GitVersion, nil
}

type discovered struct {
	kind  Kind
	verbs []string
}

func (c *Client) discover(ctx context.Context, group string) ([]discovered, error) {
	versions := []metav1.GroupVersionForDiscovery{{Version: "v1"}}
	if group != "" {
		var reply metav1.APIGroup
		if err := send(ctx, c.rest.Get().AbsPath("/apis", group), &reply); apierrors.IsNotFound(err) {
			return nil, nil
		} else if err != nil {
			return nil, fmt.Errorf("discovering the API group %s: %w", group, err)
		}
		versions = reply.Versions
	}
	var found []discovered
	for _, version := range versions {
		gv := schema.GroupVersion{Group: group, Version: version.Version}
		var reply metav1.APIResourceList
		if err := send(ctx, c.rest.Get().AbsPath(groupVersionPath(gv)), &reply); err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("discovering the kinds of %s: %w", gv, err)
		}
		for _, resource := range reply.APIResources {
			if !strings.Contains(resource.Name, "/") {
				kind := Kind{GroupVersionKind: gv.WithKind(resource.Kind), Resource: resource.Name, Namespaced: resource.Namespaced}
				found = append(found, discovered{kind: kind, verbs: resource.Verbs})
			}
		}
	}
	return found, nil
}
