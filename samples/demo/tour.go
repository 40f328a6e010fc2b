package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
)

// outcomeAnnotation tells the sandbox's simulated kubelet what becomes of a Pod.
const outcomeAnnotation = "sandbox.compositions.google.com/outcome"

// guide acts on one facade, and tells what Segue makes of it.
type guide struct {
	segue, kubeconfig string

	client client.Client
	facade *unstructured.Unstructured
	// told holds the lines that are printed already.
	told map[string]bool
}

func tour(ctx context.Context, segue, kubeconfig, facadeFile string) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	scheme := runtime.NewScheme()
	if err := (&runtime.SchemeBuilder{v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme}).AddToScheme(scheme); err != nil {
		return err
	}
	g := &guide{segue: segue, kubeconfig: kubeconfig, facade: &unstructured.Unstructured{}, told: map[string]bool{}}
	g.client, err = client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	text, err := os.ReadFile(facadeFile)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, g.facade); err != nil {
		return err
	}

	heading("Creating the facade in " + facadeFile + ": the database and the cache start together")
	fmt.Printf("%s\n", text)
	for _, step := range []func(context.Context) error{g.create, g.crashCache, g.scale, g.recoverCache, g.edit, g.delete} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (g *guide) create(ctx context.Context) error {
	err := until(ctx, "the WebService kind to be served", func(ctx context.Context) (bool, error) {
		err := g.client.Create(ctx, g.facade)
		if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	if err := g.awaitReady(ctx); err != nil {
		return err
	}
	return g.showStatus(ctx)
}

func (g *guide) crashCache(ctx context.Context) error {
	heading("The cache crashes, so the facade is not Ready")
	if err := g.setCacheOutcome(ctx, `"fail"`); err != nil {
		return err
	}
	err := until(ctx, "the facade to report the cache", func(ctx context.Context) (bool, error) {
		err := g.client.Get(ctx, client.ObjectKeyFromObject(g.facade), g.facade)
		stage, _, _ := unstructured.NestedString(g.facade.Object, "status", "composition", "stage")
		return stage == "cache", err
	})
	if err != nil {
		return err
	}
	return g.showStatus(ctx)
}

func (g *guide) scale(ctx context.Context) error {
	const replicas = 10
	heading("Scaling the app from 6 to 10: the cache has the gate OnChange, so the edit does not wait for it")
	if err := g.patch(ctx, g.facade, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas)); err != nil {
		return err
	}
	var app, cache appsv1.Deployment
	err := until(ctx, "the app to scale", func(ctx context.Context) (bool, error) {
		err := g.client.Get(ctx, client.ObjectKeyFromObject(g.facade), &app)
		return app.Status.ReadyReplicas == replicas, err
	})
	if err != nil {
		return err
	}
	if err := g.client.Get(ctx, client.ObjectKey{Namespace: g.facade.GetNamespace(), Name: g.cacheName()}, &cache); err != nil {
		return err
	}
	for _, deployment := range []appsv1.Deployment{app, cache} {
		fmt.Printf("   Deployment %s: %d of %d Pods are ready\n", deployment.Name, deployment.Status.ReadyReplicas, *deployment.Spec.Replicas)
	}
	return nil
}

func (g *guide) recoverCache(ctx context.Context) error {
	heading("The cache recovers")
	if err := g.setCacheOutcome(ctx, "null"); err != nil {
		return err
	}
	return g.awaitReady(ctx)
}

func (g *guide) edit(ctx context.Context) error {
	heading("Editing it: a new image needs a new migration, and a service without a host needs no Ingress")
	if err := g.patch(ctx, g.facade, `{"spec":{"image":"nginx:1.28-alpine","host":null}}`); err != nil {
		return err
	}
	if err := g.awaitReady(ctx); err != nil {
		return err
	}
	for _, reason := range []string{"Replaced", "Pruned"} {
		err := until(ctx, "the event "+reason, func(ctx context.Context) (bool, error) {
			seen, err := g.tellEvents(ctx, reason)
			return seen > 0, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *guide) delete(ctx context.Context) error {
	heading("Deleting it: each stage goes after those that depend on it")
	stages := 0
	if plan, err := g.plan(ctx); err == nil {
		stages = len(plan.Inventory.Stages)
	}
	if err := g.client.Delete(ctx, g.facade); err != nil {
		return err
	}
	err := until(ctx, "the facade to go", func(ctx context.Context) (bool, error) {
		gone := apierrors.IsNotFound(g.client.Get(ctx, client.ObjectKeyFromObject(g.facade), g.facade))
		seen, err := g.tellEvents(ctx, "Delete")
		return gone && seen == stages, err
	})
	if err == nil {
		fmt.Println("   The facade, its Plan and all its children are gone.")
	}
	return err
}

func (g *guide) cacheName() string { return g.facade.GetName() + "-cache" }

// setCacheOutcome gives the outcome annotation of the cache's Pods a JSON value.
func (g *guide) setCacheOutcome(ctx context.Context, value string) error {
	var pods corev1.PodList
	if err := g.client.List(ctx, &pods, client.InNamespace(g.facade.GetNamespace()), client.MatchingLabels{"app": g.cacheName()}); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := g.patch(ctx, &pod, fmt.Sprintf(`{"metadata":{"annotations":{%q:%s}}}`, outcomeAnnotation, value)); err != nil {
			return err
		}
	}
	return nil
}

func (g *guide) patch(ctx context.Context, object client.Object, mergePatch string) error {
	return g.client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(mergePatch)))
}

// awaitReady prints one line, in place of a tree for each change on the way.
func (g *guide) awaitReady(ctx context.Context) error {
	if err := g.status(ctx, io.Discard, "--watch", "--timeout", "2m"); err != nil {
		return err
	}
	fmt.Println("   The facade is Ready.")
	return nil
}

func (g *guide) showStatus(ctx context.Context) error {
	fmt.Println("$ segue status webservice/" + g.facade.GetName())
	return g.status(ctx, os.Stdout)
}

func (g *guide) status(ctx context.Context, output io.Writer, flags ...string) error {
	args := append([]string{"status", "webservice/" + g.facade.GetName(), "--kubeconfig", g.kubeconfig}, flags...)
	status := exec.CommandContext(ctx, g.segue, args...)
	status.Stdout, status.Stderr = output, os.Stderr
	if err := status.Run(); err != nil {
		return fmt.Errorf("running segue status: %w", err)
	}
	return nil
}

func (g *guide) plan(ctx context.Context) (*v1alpha1.Plan, error) {
	plan := &v1alpha1.Plan{}
	return plan, g.client.Get(ctx, client.ObjectKey{Namespace: g.facade.GetNamespace(), Name: "webservices-" + g.facade.GetName()}, plan)
}

// tellEvents prints the facade's events of one reason, and counts them.
func (g *guide) tellEvents(ctx context.Context, reason string) (int, error) {
	var events corev1.EventList
	err := g.client.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(g.facade.GetUID()), "reason": reason})
	for _, event := range events.Items { // by name, which ends in the time
		g.tell(event.Name, "   "+event.Message)
	}
	return len(events.Items), err
}

func (g *guide) tell(key, line string) {
	if !g.told[key] {
		g.told[key] = true
		fmt.Println(line)
	}
}

func until(ctx context.Context, what string, done wait.ConditionWithContextFunc) error {
	if err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, 2*time.Minute, true, done); err != nil {
		return fmt.Errorf("waiting for %s: %w", what, err)
	}
	return nil
}
