package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/internal/testutil/webhooktest"
)

const (
	webhookTimeout = 10 * time.Second
	// The probes under load outlast the webhook's timeout, and so also meet the retries.
	loadedProbes   = 15
	loadedProbeGap = time.Second
)

// neighbour is a tenant whose facades never become Ready. Its name is that of its Composition,
// its namespace and its file in definitions.
type neighbour struct {
	name, kind string
	// counts holds each facade's spec.count.
	counts []int64
}

var (
	slowNeighbour = neighbour{"slow", "Slow", slices.Repeat([]int64{1 << 50}, 60)}
	heldNeighbour = neighbour{"held", "Held", append([]int64{100}, slices.Repeat([]int64{1}, 31)...)}

	fairnessTrial = trial{engine: segue, facades: 1, fairness: true}
)

func (n neighbour) resource() schema.GroupVersionResource {
	return facadeResource.GroupVersion().WithResource(n.name + "s")
}

func fairnessTrials(o options) []trial {
	if !slices.Contains(o.engines, segue) {
		return nil
	}
	return []trial{fairnessTrial}
}

func fairnessTable(_ options, rs results) *table {
	title := fmt.Sprintf("Fairness: a new facade beside %d whose renders run out of time, and %d whose webhook hangs", len(slowNeighbour.counts), len(heldNeighbour.counts))
	t := &table{title: title, engines: []engine{segue}}
	of := func(read func(result) time.Duration) func(engine) float64 {
		return func(engine) float64 {
			return rs.median(fairnessTrial, func(r result) float64 { return 1000 * read(r).Seconds() })
		}
	}
	idle := of(func(r result) time.Duration { return median(r.idleProbes) })
	limit := max(3*idle(segue), 1000)
	goal := target{fmt.Sprintf("3 times the idle median, or 1 s: %.0f ms", limit), limit}
	t.add(fmt.Sprintf("Idle: median of %d", edits), "%.0f ms", idle, target{})
	t.add("Idle: slowest", "%.0f ms", of(func(r result) time.Duration { return slices.Max(r.idleProbes) }), target{})
	t.add("Loaded: first", "%.0f ms", of(func(r result) time.Duration { return r.loadedProbes[0] }), goal)
	t.add(fmt.Sprintf("Loaded: median of %d", loadedProbes), "%.0f ms", of(func(r result) time.Duration { return median(r.loadedProbes) }), goal)
	t.add("Loaded: slowest", "%.0f ms", of(func(r result) time.Duration { return slices.Max(r.loadedProbes) }), goal)
	return t
}

// besideNeighbours times new facades in an idle cluster, and then beside the two neighbours.
func (s *session) besideNeighbours(ctx context.Context, r *result) (err error) {
	if err := errors.Join(s.defineNeighbour(ctx, slowNeighbour), s.defineNeighbour(ctx, heldNeighbour)); err != nil {
		return err
	}
	webhook, err := webhooktest.Start(ctx, s.kube, heldNeighbour.name, webhookTimeout)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, webhook.Stop(ctx)) }()
	// The first facade has the caches of its children's kinds filled.
	if _, err := s.createFleet(ctx); err != nil {
		return err
	}
	if err := pause(ctx, crdYouth); err != nil {
		return err
	}
	r.idleProbes, err = s.probe(ctx, "idle", edits, editGap)
	if err != nil {
		return err
	}

	if err := s.populate(ctx, heldNeighbour); err != nil {
		return err
	}
	for webhook.Counts().Objects < len(heldNeighbour.counts) {
		if err := pause(ctx, sampleInterval); err != nil {
			return fmt.Errorf("waiting for the webhook's requests: %w", err)
		}
	}
	if err := s.populate(ctx, slowNeighbour); err != nil {
		return err
	}
	r.loadedProbes, err = s.probe(ctx, "loaded", loadedProbes, loadedProbeGap)
	return err
}

// probe creates facades one at a time, and prints and returns how long each takes to be Ready.
func (s *session) probe(ctx context.Context, name string, count int, gap time.Duration) ([]time.Duration, error) {
	var times []time.Duration
	for range count {
		took, err := s.create(ctx, s.newcomer())
		if err != nil {
			return nil, err
		}
		times = append(times, took.Round(time.Millisecond))
		if err := pause(ctx, gap); err != nil {
			return nil, err
		}
	}
	fmt.Fprintf(s.progress, "  %s: %v\n", name, times)
	return times, nil
}

func (s *session) defineNeighbour(ctx context.Context, n neighbour) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
	if _, err := s.kube.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	text, err := definitions.ReadFile("definitions/" + n.name + ".yaml")
	if err != nil {
		return err
	}
	if err := s.apply(ctx, compositionResource, text); err != nil {
		return err
	}
	return s.awaitResource(ctx, n.resource())
}

// populate creates a neighbour's facades.
func (s *session) populate(ctx context.Context, n neighbour) error {
	for i, count := range n.counts {
		object := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"count": count}}}
		object.SetGroupVersionKind(facadeResource.GroupVersion().WithKind(n.kind))
		object.SetName(fmt.Sprint(n.name, "-", i))
		if _, err := s.dynamic.Resource(n.resource()).Namespace(n.name).Create(ctx, object, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("creating the facade %s: %w", object.GetName(), err)
		}
	}
	return nil
}
