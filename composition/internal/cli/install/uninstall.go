package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// guardName is the admission policy that refuses the deletion of the CRDs.
const guardName = "segue-guard"

// Removal is what an uninstall is about to do.
type Removal struct {
	// FacadeCRDs names the CRDs of facade kinds, which are not deleted.
	FacadeCRDs []string

	deployments []appsv1.Deployment
	objects     []*unstructured.Unstructured
	// contents are the custom resources that are deleted along with their CRDs.
	contents []*kube.Object
}

// Empty says that Segue is not installed.
func (r *Removal) Empty() bool { return len(r.objects) == 0 }

// String lists what is deleted.
func (r *Removal) String() string {
	var text strings.Builder
	for _, object := range r.objects {
		fmt.Fprintln(&text, " ", describe(object))
	}
	if len(r.contents) > 0 {
		fmt.Fprintf(&text, "and, with the CRDs:\n%s\n", names(r.contents))
	}
	return text.String()
}

// PrepareRemoval finds what there is to delete, and fails if Segue is still needed. It
// changes nothing.
func (i *Installer) PrepareRemoval(ctx context.Context) (*Removal, error) {
	var r Removal
	var err error
	r.deployments, err = i.deployments(ctx)
	if err != nil {
		return nil, err
	}
	r.FacadeCRDs, err = i.refuseIfInUse(ctx)
	if err != nil {
		return nil, err
	}
	r.objects, err = i.installedObjects(ctx)
	if err != nil {
		return nil, err
	}
	var crds []string
	for _, object := range r.objects {
		if object.GetKind() == crdKind && object.GetName() != crdOf(kube.Revisions) {
			crds = append(crds, object.GetName())
		}
	}
	r.contents, err = i.objectsOf(ctx, crds...)
	return &r, err
}

// installedObjects returns Segue's objects in the order to delete them. It leaves out an
// object that has one of their names but lacks Segue's label.
func (i *Installer) installedObjects(ctx context.Context) ([]*unstructured.Unstructured, error) {
	manifests, err := everyManifest()
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, manifest := range slices.Backward(manifests) {
		kind := manifest.GroupVersionKind()
		switch kind {
		case kube.Namespaces.GroupVersionKind:
		case appsv1.SchemeGroupVersion.WithKind("Deployment"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"):
			var shards unstructured.UnstructuredList
			shards.SetGroupVersionKind(kind)
			if err := i.client.List(ctx, &shards, segueSelector...); err != nil {
				return nil, fmt.Errorf("looking for shards: %w", err)
			}
			for _, object := range shards.Items {
				objects = append(objects, &object)
			}
		default:
			live, err := i.live(ctx, manifest)
			if err != nil {
				return nil, err
			}
			// CRDs that were applied by themselves have no label.
			if live != nil && (kind.Kind == crdKind || live.GetLabels()[nameLabel] == nameLabelValue) {
				objects = append(objects, live)
			}
		}
	}
	// The controller makes this one itself. Whoever may not read it has to leave it.
	authority := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": v1alpha1.SystemNamespace, "name": crdschema.WebhookService},
	}}
	if live, _ := i.live(ctx, authority); live != nil && live.GetLabels()[nameLabel] == nameLabelValue {
		objects = append(objects, live)
	}
	// Delete the aggregated role before the roles that it aggregates. Kubernetes applies it
	// again when one of those is deleted, which would recreate it.
	at := slices.IndexFunc(objects, aggregates)
	if at > 0 {
		role := objects[at]
		objects = slices.Insert(slices.Delete(objects, at, at+1), 0, role)
	}
	return objects, nil
}

func aggregates(object *unstructured.Unstructured) bool {
	return object.Object["aggregationRule"] != nil
}

// Uninstall deletes what a Removal lists. If it is interrupted, running it again finishes
// the work.
func (i *Installer) Uninstall(ctx context.Context, r *Removal) error {
	// Until the controller has stopped, a new facade can still get a Plan and children.
	err := i.stop(ctx, r.deployments)
	if err == nil {
		_, err = i.refuseIfInUse(ctx)
	}
	if err != nil {
		for _, d := range r.deployments {
			err = errors.Join(err, i.scale(context.WithoutCancel(ctx), d, ptr.Deref(d.Spec.Replicas, 1)))
		}
		return err
	}
	for _, object := range r.objects {
		if err := i.await(ctx, func() (string, error) { return i.delete(ctx, object) }); err != nil {
			return err
		}
		fmt.Fprintln(i.out, describe(object), "deleted")
	}
	return nil
}

func (i *Installer) stop(ctx context.Context, deployments []appsv1.Deployment) error {
	for _, d := range deployments {
		if err := i.scale(ctx, d, 0); err != nil {
			return err
		}
	}
	return i.await(ctx, func() (string, error) {
		var pods corev1.PodList
		if err := i.client.List(ctx, &pods, segueSelector...); err != nil {
			return "", fmt.Errorf("listing the Pods: %w", err)
		}
		for _, pod := range pods.Items {
			if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
				return fmt.Sprintf("the Pod %s/%s has not stopped, so nothing is deleted", pod.Namespace, pod.Name), nil
			}
		}
		return "", nil
	})
}

func (i *Installer) scale(ctx context.Context, d appsv1.Deployment, replicas int32) error {
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
	if err := i.client.Patch(ctx, d.DeepCopy(), patch, client.FieldOwner(fieldManager)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("scaling the Deployment %s to %d: %w", d.Name, replicas, err)
	}
	return nil
}

// delete makes one attempt to delete an object. The obstacle is empty once the object is
// gone, and otherwise says why it is not.
func (i *Installer) delete(ctx context.Context, object *unstructured.Unstructured) (obstacle string, err error) {
	live, err := i.live(ctx, object)
	if live == nil {
		return "", err
	}
	if live.GetDeletionTimestamp() != nil {
		return i.removeFinalizers(ctx, live)
	}
	uid := object.GetUID()
	if aggregates(object) {
		uid = live.GetUID() // the aggregation controller may have recreated it
	}
	err = i.client.Delete(ctx, live, client.Preconditions{UID: &uid})
	switch {
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), guardName):
		return "the API server still applies the deleted policy " + guardName + ": run this again", nil
	case client.IgnoreNotFound(err) != nil:
		return "", fmt.Errorf("deleting the %s: %w", describe(object), err)
	}
	live, err = i.live(ctx, object)
	if live == nil {
		return "", err
	}
	return i.removeFinalizers(ctx, live)
}

// removeFinalizers helps a terminating CRD to finish, since the controller is stopped. It
// removes Segue's finalizer from Compositions and revisions, which is safe because no
// facade is left. Every other finalizer stays. The obstacle says what is still there.
func (i *Installer) removeFinalizers(ctx context.Context, live *unstructured.Unstructured) (obstacle string, err error) {
	obstacle = fmt.Sprintf("the %s is still there, with the finalizers %v", describe(live), live.GetFinalizers())
	if live.GetKind() != crdKind {
		return obstacle, nil
	}
	contents, err := i.objectsOf(ctx, live.GetName())
	if apierrors.IsNotFound(err) || err == nil && len(contents) == 0 {
		return obstacle, nil
	} else if err != nil {
		return "", err
	}
	for _, kind := range []kube.Kind{kube.Compositions, kube.Revisions} {
		if live.GetName() != crdOf(kind) {
			continue
		}
		for _, object := range contents {
			err := i.cluster.Kube.RemoveFinalizer(ctx, kind, object, v1alpha1.Finalizer)
			if client.IgnoreNotFound(err) != nil && !errors.Is(err, kube.ErrStale) {
				return "", fmt.Errorf("releasing the %s: %w", object.Ref(), err)
			}
		}
	}
	return fmt.Sprintf("the %s still has objects:\n%s\nRun this again once they are gone", describe(live), names(contents)), nil
}
