package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// layout is how the stages of the scenario graph depend on each other.
type layout string

const (
	independent layout = "independent"
	chain       layout = "chain"
)

const (
	// childDelay is how long a child takes to become healthy, and again to go.
	childDelay = 2 * time.Second

	// These are also in definitions/graph.yaml.
	graphStages       = 8
	healthyAnnotation = "bench.example.com/healthy"
	slowFinalizer     = "bench.example.com/slow"
)

func graphTrial(l layout) trial {
	return trial{engine: segue, facades: 1, objects: graphStages, layout: l}
}

func graphTrials(o options) []trial {
	if !slices.Contains(o.engines, segue) {
		return nil
	}
	return []trial{graphTrial(independent), graphTrial(chain)}
}

func graphTable(_ options, rs results) *table {
	t := &table{title: fmt.Sprintf("Graph: %d stages that each take %s", graphStages, childDelay), engines: []engine{segue}}
	limit := 1.25 * childDelay.Seconds()
	addPhase := func(name string, of func(result) phase) {
		elapsed := func(l layout) func(engine) float64 {
			return func(engine) float64 { return rs.median(graphTrial(l), in(of, seconds)) }
		}
		t.add(name+": independent", "%.2f s", elapsed(independent), target{fmt.Sprintf("%.1f s or less", limit), limit})
		t.add(name+": chain", "%.2f s", elapsed(chain), target{})
	}
	addPhase("Create", created)
	addPhase("Delete", deleted)
	return t
}

// slowStages creates and deletes one facade, each of whose children takes childDelay for either.
func (s *session) slowStages(ctx context.Context, r *result) error {
	// From version 0 the watch starts at once, even if the server's cache is behind etcd.
	children, err := s.kube.CoreV1().ConfigMaps(s.fleet[0].namespace).Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return fmt.Errorf("watching the children: %w", err)
	}
	go func() { s.fail(s.operate(ctx, children)) }()

	r.create, err = s.phase(ctx, "create", firstRelease, s.createFleet)
	if err != nil {
		return err
	}
	r.delete, err = s.phase(ctx, "delete", "", s.delete)
	return err
}

// operate acts as the children's operator until the watch ends, and returns why it did.
func (s *session) operate(ctx context.Context, children watch.Interface) error {
	defer children.Stop()
	terminating := map[types.UID]bool{}
	for event := range children.ResultChan() {
		child, ok := event.Object.(*corev1.ConfigMap)
		switch {
		case !ok:
			return fmt.Errorf("watching the children: %w", apierrors.FromObject(event.Object))
		case !slices.Contains(child.Finalizers, slowFinalizer):
		case event.Type == watch.Added:
			go s.patchAfterDelay(ctx, child, fmt.Sprintf(`{"metadata":{"annotations":{%q:"true"}}}`, healthyAnnotation))
		case child.DeletionTimestamp != nil && !terminating[child.UID]:
			terminating[child.UID] = true
			go s.patchAfterDelay(ctx, child, `{"metadata":{"finalizers":null}}`)
		}
	}
	return errors.New("the watch of the children has ended")
}

func (s *session) patchAfterDelay(ctx context.Context, child *corev1.ConfigMap, patch string) {
	err := pause(ctx, childDelay)
	if err == nil {
		options := metav1.PatchOptions{FieldManager: fieldManager}
		_, err = s.kube.CoreV1().ConfigMaps(child.Namespace).Patch(ctx, child.Name, types.MergePatchType, []byte(patch), options)
	}
	if err != nil {
		s.fail(fmt.Errorf("patching the ConfigMap %s: %w", child.Name, err))
	}
}
