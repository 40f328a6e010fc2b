package install

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/internal/crds"
)

const (
	fieldManager     = "segue-install"
	podSecurityLabel = "pod-security.kubernetes.io/enforce"
)

// Result is how Segue is installed.
type Result struct {
	Image        string
	Unrestricted bool
	// Upgrade says that the Deployment was there before.
	Upgrade bool
	// OtherImages names the shards' Deployments that run another image.
	OtherImages []string
}

// Install applies Segue's objects. It does not wait for the Pods.
func (i *Installer) Install(ctx context.Context, options Options) (Result, error) {
	deployments, err := i.deployments(ctx)
	if err != nil {
		return Result{}, err
	}
	var current *appsv1.Deployment
	for _, d := range deployments {
		if d.Name == deploymentName {
			current = &d
			options.Image = cmp.Or(options.Image, container(&d).Image)
		}
	}
	var binding rbacv1.ClusterRoleBinding
	bound, err := i.get(ctx, "", unrestrictedName, &binding)
	if err != nil {
		return Result{}, err
	}
	result := Result{Image: cmp.Or(options.Image, DefaultImage), Unrestricted: ptr.Deref(options.Unrestricted, bound), Upgrade: current != nil}
	for _, d := range deployments {
		if d.Name != deploymentName && container(&d).Image != result.Image {
			result.OtherImages = append(result.OtherImages, d.Name)
		}
	}

	manifests, err := Manifests(Options{Image: result.Image, Unrestricted: &result.Unrestricted})
	if err != nil {
		return result, err
	}
	for _, manifest := range manifests {
		if manifest.GetKind() == "Deployment" && current != nil {
			if err := keepSize(manifest, current); err != nil {
				return result, err
			}
		}
		if err := i.apply(ctx, manifest); err != nil {
			return result, err
		}
	}
	if bound && !result.Unrestricted {
		if err := i.client.Delete(ctx, &binding, client.Preconditions{UID: &binding.UID}); client.IgnoreNotFound(err) != nil {
			return result, fmt.Errorf("deleting the ClusterRoleBinding %s: %w", binding.Name, err)
		}
		fmt.Fprintln(i.out, "ClusterRoleBinding", binding.Name, "deleted")
	}
	return result, nil
}

// container finds the controller among any sidecars.
func container(d *appsv1.Deployment) corev1.Container {
	for _, c := range d.Spec.Template.Spec.Containers {
		if c.Name == "controller" {
			return c
		}
	}
	return corev1.Container{}
}

// keepSize copies the replicas and resources of the current Deployment into the manifest,
// since an operator may have tuned them. A Deployment that is scaled to zero gets the
// default replicas.
func keepSize(manifest *unstructured.Unstructured, current *appsv1.Deployment) error {
	replicas := ptr.Deref(current.Spec.Replicas, 0)
	if replicas > 0 {
		if err := unstructured.SetNestedField(manifest.Object, int64(replicas), "spec", "replicas"); err != nil {
			return err
		}
	}
	path := []string{"spec", "template", "spec", "containers"}
	containers, _, err := unstructured.NestedSlice(manifest.Object, path...)
	if err != nil {
		return err
	}
	containers[0].(map[string]any)["resources"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(new(container(current).Resources))
	if err != nil {
		return err
	}
	return unstructured.SetNestedSlice(manifest.Object, containers, path...)
}

// keepPodSecurity keeps the Pod Security level of an existing namespace. A stricter one
// could keep the Pods of gRPC expanders from starting again.
func keepPodSecurity(manifest, live *unstructured.Unstructured) {
	labels := manifest.GetLabels()
	delete(labels, podSecurityLabel)
	if level, ok := live.GetLabels()[podSecurityLabel]; ok {
		labels[podSecurityLabel] = level
	}
	manifest.SetLabels(labels)
}

func (i *Installer) apply(ctx context.Context, manifest *unstructured.Unstructured) error {
	name := describe(manifest)
	live, err := i.live(ctx, manifest)
	switch {
	case err != nil:
		return err
	case live != nil && live.GetDeletionTimestamp() != nil:
		return fmt.Errorf("the %s is being deleted: run this again once it is gone; docs/guides/operate.md says what to do if it stays", name)
	case live != nil && manifest.GetKind() == "Namespace":
		keepPodSecurity(manifest, live)
	}
	err = i.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(manifest), client.FieldOwner(fieldManager), client.ForceOwnership)
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("applying the %s: %w; run this again as an administrator of the cluster", name, err)
	} else if err != nil {
		return fmt.Errorf("applying the %s: %w", name, err)
	}
	switch {
	case live == nil:
		fmt.Fprintln(i.out, name, "created")
	case reflect.DeepEqual(withoutVolatileFields(live), withoutVolatileFields(manifest)):
		fmt.Fprintln(i.out, name, "unchanged")
	default:
		fmt.Fprintln(i.out, name, "updated")
	}
	if manifest.GetKind() == crdKind {
		return crds.WaitUntilEstablished(ctx, i.cluster.Config, manifest.GetName())
	}
	return nil
}

// withoutVolatileFields returns an object without the fields that change when nobody edits
// it.
func withoutVolatileFields(object *unstructured.Unstructured) map[string]any {
	object = object.DeepCopy()
	object.SetResourceVersion("")
	object.SetManagedFields(nil)
	delete(object.Object, "status")
	return object.Object
}

// WaitUntilRunning returns when every replica is updated and available. Meanwhile it
// prints the reason for any delay.
func (i *Installer) WaitUntilRunning(ctx context.Context) error {
	printed := map[string]bool{"": true}
	return i.await(ctx, func() (string, error) {
		var d appsv1.Deployment
		if err := i.client.Get(ctx, client.ObjectKey{Namespace: v1alpha1.SystemNamespace, Name: deploymentName}, &d); err != nil {
			return "", fmt.Errorf("reading the Deployment: %w", err)
		}
		want, s := ptr.Deref(d.Spec.Replicas, 1), d.Status
		if s.ObservedGeneration >= d.Generation && s.UpdatedReplicas == want && s.Replicas == want && s.AvailableReplicas == want {
			return "", nil
		}
		var pods corev1.PodList
		if err := i.client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Selector.MatchLabels)); err != nil {
			return "", fmt.Errorf("listing the Pods: %w", err)
		}
		cause := whyNotRunning(&d, pods.Items)
		if !printed[cause] {
			printed[cause] = true
			fmt.Fprintln(i.out, "Waiting:", cause)
		}
		return fmt.Sprintf("the Deployment is not ready: %s; the objects stay applied, see kubectl -n %s describe pods",
			cmp.Or(cause, "its Pods are still starting"), d.Namespace), nil
	})
}

// whyNotRunning says why the Pods of a Deployment do not run. It returns "" if they are
// starting normally.
func whyNotRunning(d *appsv1.Deployment, pods []corev1.Pod) string {
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
			return c.Message
		}
	}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		for _, c := range pod.Status.Conditions {
			if c.Reason == corev1.PodReasonUnschedulable {
				return fmt.Sprintf("the Pod %s has no node: %s", pod.Name, c.Message)
			}
		}
		for _, status := range pod.Status.ContainerStatuses {
			w := status.State.Waiting
			if w != nil && w.Reason != "ContainerCreating" && w.Reason != "PodInitializing" {
				return fmt.Sprintf("the Pod %s is in %s with the image %s", pod.Name, w.Reason, status.Image)
			}
		}
	}
	return ""
}
