package main

import (
	"context"
	"fmt"
	"path"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// leavingNothing runs the specs, and reports the objects that they have added to the
// cluster or taken from it.
func leavingNothing(ctx context.Context, config *rest.Config, specs func() error) error {
	config.WarningHandler = rest.NoWarnings{}
	before, err := everyObject(ctx, config)
	if err != nil {
		return err
	}
	if err := specs(); err != nil {
		return err
	}

	step("Checking that the specs have left the cluster as it was")
	var last error
	// Discovery and the garbage collector take a moment to follow.
	if wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(context.Context) (bool, error) {
		var after sets.Set[string]
		if after, last = everyObject(ctx, config); last == nil && !after.Equal(before) {
			last = fmt.Errorf("the specs have left %q, and removed %q", sets.List(after.Difference(before)), sets.List(before.Difference(after)))
		}
		return last == nil, nil
	}) != nil {
		return last
	}
	return nil
}

// everyObject leaves out Events and Leases, which come and go by themselves.
func everyObject(ctx context.Context, config *rest.Config) (sets.Set[string], error) {
	lists, err := discovery.NewDiscoveryClientForConfigOrDie(config).ServerPreferredResources()
	if err != nil {
		return nil, err
	}
	resources, err := discovery.GroupVersionResources(discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists))
	if err != nil {
		return nil, err
	}
	all, client := sets.New[string](), metadata.NewForConfigOrDie(config)
	for resource := range resources {
		if resource.Resource == "events" || resource.Resource == "leases" {
			continue
		}
		list, err := client.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			all.Insert(path.Join(resource.GroupResource().String(), item.Namespace, item.Name))
		}
	}
	return all, nil
}
