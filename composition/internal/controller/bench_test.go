package controller

import (
	"context"
	"io"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/controller/sharding"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/sandbox"
	"github.com/segue-project/segue/internal/crds"
)

// BenchmarkReconcileThatChangesNothing takes a Ready facade through its stages again: one of
// the benchmark's workload, and one of its chart.
func BenchmarkReconcileThatChangesNothing(b *testing.B) {
	b.Run("workload", func(b *testing.B) { reconcileAgain(b, "segue.yaml") })
	b.Run("chart", func(b *testing.B) { reconcileAgain(b, "chart.yaml") })
}

func reconcileAgain(b *testing.B, definition string) {
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	log.SetLogger(logr.Discard())
	cluster, err := sandbox.Start(b.Context(), sandbox.Options{Progress: io.Discard})
	must(err)
	defer func() { must(cluster.Stop()) }()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	must(crds.Install(ctx, cluster.Config()))
	mgr, err := newManager(cluster.Config(), Options{})
	must(err)
	leases, err := sharding.NewLeases(mgr.GetConfig())
	must(err)
	parts := &wiring{shard: shard.Default, router: newRouter()}
	parts.connection, err = newConnection(mgr.GetConfig(), leases)
	must(err)
	process, err := parts.newProcess(mgr)
	must(err)
	go func() { _ = process.run(ctx) }() // the waits below fail if it does

	await := func(done func() bool) {
		b.Helper()
		must(wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
	}
	composition, err := os.ReadFile("../../../tests/bench/definitions/" + definition)
	must(err)
	object := &unstructured.Unstructured{}
	for _, text := range []string{string(composition), "{apiVersion: bench.example.com/v1alpha1, kind: App, metadata: {namespace: default, name: web}, spec: {image: nginx}}"} {
		object.Object = nil
		must(yaml.Unmarshal([]byte(text), &object.Object))
		await(func() bool { return parts.clients.Typed.Create(ctx, object) == nil })
	}
	await(func() bool {
		counts := parts.compositions.Get("", "app").Status.Facades
		return counts != nil && counts.Ready == 1
	})

	before := parts.plans.Get("default", "apps-web")
	facades := process.controllers[0]
	for b.Loop() {
		result, err := facades.Reconcile(ctx, kube.RefOf(object))
		if err != nil || !result.IsZero() {
			b.Fatalf("the reconcile ends with %+v, %v", result, err)
		}
	}
	if parts.plans.Get("default", "apps-web") != before {
		b.Error("a reconcile has written the Plan")
	}
}
