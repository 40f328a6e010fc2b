package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	clients             = 8
	facadesPerNamespace = 200

	image                       = "registry.example.com/server"
	firstRelease, secondRelease = "first", "second"

	// These are also in the definitions.
	settingsSuffix     = "-settings"
	settingsAnnotation = "bench.example.com/settings"
	endpointSuffix     = "-endpoint"
	endpointLabel      = "bench.example.com/endpoint"
	tokenPrefix        = "token-of-"
)

// facade is the name of a facade. No two have the same name, even in different namespaces.
type facade struct{ namespace, name string }

func newFleet(size int) []facade {
	fleet := make([]facade, size)
	for i := range fleet {
		fleet[i] = facade{namespace: fmt.Sprintf("bench-%02d", i/facadesPerNamespace), name: fmt.Sprintf("app-%05d", i)}
	}
	return fleet
}

// each works on the facades, so many at a time.
func each(ctx context.Context, facades []facade, limit int, do func(context.Context, facade) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for _, f := range facades {
		group.Go(func() error { return do(ctx, f) })
	}
	return group.Wait()
}

func (s *session) createFacade(ctx context.Context, f facade) (*unstructured.Unstructured, error) {
	spec := map[string]any{"image": image}
	if s.objects > 0 {
		spec = map[string]any{"objects": int64(s.objects)}
	}
	metadata := map[string]any{"name": f.name}
	if lastDigit := f.name[len(f.name)-1]; s.sharded && lastDigit%2 == 1 {
		metadata["labels"] = map[string]any{v1alpha1.LabelShard: shardName}
	}
	return s.dynamic.Resource(facadeResource).Namespace(f.namespace).Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": facadeResource.GroupVersion().String(),
		"kind":       "App",
		"metadata":   metadata,
		"spec":       spec,
	}}, metav1.CreateOptions{})
}

// timed returns the time from the start of an action until the facades are in a state.
func (s *session) timed(ctx context.Context, facades []facade, holds func(state) bool, action func() error) (time.Duration, error) {
	g := s.observer.expect(facades, len(facades), holds)
	start := time.Now()
	if err := action(); err != nil {
		return 0, err
	}
	end, err := s.observer.await(ctx, g)
	return end.Sub(start), err
}

func (s *session) create(ctx context.Context, facades ...facade) (time.Duration, error) {
	return s.timed(ctx, facades, func(s state) bool { return s.ready && s.release != "" }, func() error {
		return each(ctx, facades, clients, func(ctx context.Context, f facade) error {
			_, err := s.createFacade(ctx, f)
			return err
		})
	})
}

// updated returns a test for a facade that has left the fleet's present release.
func (s *session) updated() func(state) bool {
	old := s.observer.state(s.fleet[0]).revision
	return func(s state) bool { return s.ready && s.release == secondRelease && (old == "" || s.revision != old) }
}

func (s *session) update(ctx context.Context) (time.Duration, error) {
	return s.timed(ctx, s.fleet, s.updated(), func() error { return s.define(ctx, secondRelease) })
}

func (s *session) delete(ctx context.Context) (time.Duration, error) {
	return s.timed(ctx, s.fleet, func(s state) bool { return !s.exists && s.release == "" }, func() error {
		return each(ctx, s.fleet, clients, func(ctx context.Context, f facade) error {
			return s.dynamic.Resource(facadeResource).Namespace(f.namespace).Delete(ctx, f.name, metav1.DeleteOptions{})
		})
	})
}
