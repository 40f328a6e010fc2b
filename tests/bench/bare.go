package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	appsv1 "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1 "k8s.io/client-go/applyconfigurations/core/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/segue-project/segue/api/v1alpha1"
)

// bareCreate makes the fleet's children without an engine.
func (s *session) bareCreate(ctx context.Context, r *result) error {
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	r.create, err = s.phase(ctx, "create", firstRelease, func(ctx context.Context) (time.Duration, error) {
		start := time.Now()
		if s.engine == applies {
			err := each(ctx, s.fleet, workers, func(ctx context.Context, f facade) error {
				return applyStages(ctx, kube, f, func(string, ...any) error { return nil })
			})
			return time.Since(start), err
		}
		// As with an engine, the clients do not wait for the workers.
		created := make(chan *unstructured.Unstructured, len(s.fleet))
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			defer close(created)
			return each(ctx, s.fleet, clients, func(ctx context.Context, f facade) error {
				object, err := s.createFacade(ctx, f)
				if err == nil {
					created <- object
				}
				return err
			})
		})
		for range workers {
			group.Go(func() error {
				for object := range created {
					if err := writeAll(ctx, kube, object); err != nil {
						return err
					}
				}
				return nil
			})
		}
		err := group.Wait()
		return time.Since(start), err
	})
	return err
}

// applyStages makes the six applies, and shows each stage's objects to record first.
func applyStages(ctx context.Context, kube kubernetes.Interface, f facade, record func(stage string, objects ...any) error) error {
	core, options := kube.CoreV1(), metav1.ApplyOptions{FieldManager: fieldManager, Force: true}

	settings := corev1.ConfigMap(f.name+settingsSuffix, f.namespace).WithData(map[string]string{"image": image})
	account := corev1.ServiceAccount(f.name, f.namespace)
	secret := corev1.Secret(f.name, f.namespace).WithData(map[string][]byte{"token": []byte(tokenPrefix + f.name)})
	if err := record("base", settings, account, secret); err != nil {
		return err
	}
	liveSettings, settingsErr := core.ConfigMaps(f.namespace).Apply(ctx, settings, options)
	_, accountErr := core.ServiceAccounts(f.namespace).Apply(ctx, account, options)
	_, secretErr := core.Secrets(f.namespace).Apply(ctx, secret, options)
	if err := errors.Join(settingsErr, accountErr, secretErr); err != nil {
		return err
	}

	labels, annotations := map[string]string{"app": f.name}, map[string]string{settingsAnnotation: string(liveSettings.UID)}
	pod := corev1.PodTemplateSpec().WithLabels(labels).
		WithSpec(corev1.PodSpec().WithContainers(corev1.Container().WithName("server").WithImage(image)))
	deployment := appsv1.Deployment(f.name, f.namespace).WithAnnotations(annotations).
		WithSpec(appsv1.DeploymentSpec().WithReplicas(0).WithSelector(applymeta.LabelSelector().WithMatchLabels(labels)).WithTemplate(pod))
	service := corev1.Service(f.name, f.namespace).WithAnnotations(annotations).
		WithSpec(corev1.ServiceSpec().WithSelector(labels).WithPorts(corev1.ServicePort().WithPort(80)))
	if err := record("serve", deployment, service); err != nil {
		return err
	}
	liveService, serviceErr := core.Services(f.namespace).Apply(ctx, service, options)
	_, deploymentErr := kube.AppsV1().Deployments(f.namespace).Apply(ctx, deployment, options)
	if err := errors.Join(serviceErr, deploymentErr); err != nil {
		return err
	}

	endpoint := corev1.ConfigMap(f.name+endpointSuffix, f.namespace).WithLabels(map[string]string{endpointLabel: "true"}).
		WithData(map[string]string{"address": liveService.Spec.ClusterIP, "release": firstRelease})
	if err := record("publish", endpoint); err != nil {
		return err
	}
	_, err := core.ConfigMaps(f.namespace).Apply(ctx, endpoint, options)
	return err
}

// writeAll makes the twelve writes. Its Plan is a real one, with each stage's text,
// the inventory and a status for each child.
func writeAll(ctx context.Context, kube kubernetes.Interface, object *unstructured.Unstructured) error {
	f, kind := facade{namespace: object.GetNamespace(), name: object.GetName()}, object.GroupVersionKind()
	plan := &v1alpha1.Plan{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Plan"},
		ObjectMeta: metav1.ObjectMeta{
			Name:            facadeResource.Resource + "-" + f.name,
			Finalizers:      []string{v1alpha1.Finalizer},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(object, kind)},
		},
		Spec: v1alpha1.PlanSpec{Stages: map[string]v1alpha1.StageText{}},
		Inventory: &v1alpha1.Inventory{Facade: v1alpha1.FacadeReference{
			ObjectReference: reference(kind, f.namespace, f.name), Resource: facadeResource.Resource, UID: object.GetUID(),
		}},
	}
	// send creates an object, or with a path below the resource merges into one.
	send := func(resource schema.GroupVersionResource, body any, path ...string) error {
		text, err := json.Marshal(body)
		if err != nil {
			return err
		}
		request := kube.CoreV1().RESTClient().Patch(types.MergePatchType)
		if len(path) == 0 {
			request = kube.CoreV1().RESTClient().Post().SetHeader("Content-Type", "application/json")
		}
		err = request.AbsPath("/apis", resource.Group, resource.Version, "namespaces", f.namespace, resource.Resource).
			Suffix(path...).SetHeader("Accept", "application/json").Body(text).Do(ctx).Error()
		if err != nil {
			return fmt.Errorf("writing %s %v for %s: %w", resource.Resource, path, f.name, err)
		}
		return nil
	}

	status := v1alpha1.PlanStatus{Stages: map[string]v1alpha1.StageStatus{}}
	if err := applyStages(ctx, kube, f, func(stage string, objects ...any) error {
		var err error
		if status.Stages[stage], err = addStage(plan, stage, objects); err != nil {
			return err
		}
		if len(plan.Spec.Stages) > 1 {
			return send(planResource, plan, plan.Name)
		}
		if err := send(planResource, plan); err != nil {
			return err
		}
		return send(facadeResource, map[string]any{"metadata": map[string]any{"finalizers": plan.Finalizers}}, f.name)
	}); err != nil {
		return err
	}
	status.Conditions = []metav1.Condition{{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonProcessedAllStages,
		ObservedGeneration: 1, LastTransitionTime: metav1.Now(),
	}}
	if err := send(planResource, map[string]any{"status": status}, plan.Name, "status"); err != nil {
		return err
	}
	return send(facadeResource, map[string]any{"status": map[string]any{"conditions": status.Conditions}}, f.name, "status")
}

func addStage(plan *v1alpha1.Plan, name string, objects []any) (v1alpha1.StageStatus, error) {
	status := v1alpha1.StageStatus{ResourceCount: len(objects), AppliedCount: len(objects)}
	text, err := json.Marshal(objects)
	if err != nil {
		return status, err
	}
	var heads []metav1.PartialObjectMetadata
	if err := json.Unmarshal(text, &heads); err != nil {
		return status, err
	}
	stage := v1alpha1.InventoryStage{Name: name}
	for _, head := range heads {
		ref := reference(head.GroupVersionKind(), head.Namespace, head.Name)
		stage.Objects = append(stage.Objects, v1alpha1.InventoryEntry{ObjectReference: ref})
		status.LastApplied = append(status.LastApplied, v1alpha1.ChildStatus{ObjectReference: ref, Health: v1alpha1.Healthy})
	}
	plan.Spec.Stages[name] = v1alpha1.StageText{Manifest: string(text)}
	plan.Inventory.Stages = append(plan.Inventory.Stages, stage)
	return status, nil
}

func reference(kind schema.GroupVersionKind, namespace, name string) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: namespace, Name: name}
}
