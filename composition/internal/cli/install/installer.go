package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
)

const (
	// predecessorName is the Deployment of KCC Compositions, whose CRDs have our names.
	predecessorName = "composition-controller-manager"
	pollInterval    = 250 * time.Millisecond
)

// Installer works on one cluster.
type Installer struct {
	cluster *cluster.Cluster
	client  client.Client
	out     io.Writer
	timeout time.Duration
}

// New returns an Installer that prints its progress to out. The timeout bounds each wait.
func New(c *cluster.Cluster, out io.Writer, timeout time.Duration) (*Installer, error) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(appsv1.AddToScheme, corev1.AddToScheme, rbacv1.AddToScheme, apiextensionsv1.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	typed, err := client.New(c.Config, client.Options{Scheme: scheme, Mapper: c.Client.RESTMapper()})
	return &Installer{cluster: c, client: typed, out: out, timeout: timeout}, err
}

// get reads an object and says whether it exists. If the cluster lacks the kind, the
// object counts as absent.
func (i *Installer) get(ctx context.Context, namespace, name string, into client.Object) (bool, error) {
	err := i.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("reading the cluster: %w", err)
	}
	return true, nil
}

// live returns the cluster's copy of a manifest, or nil.
func (i *Installer) live(ctx context.Context, manifest *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(manifest.GroupVersionKind())
	if found, err := i.get(ctx, manifest.GetNamespace(), manifest.GetName(), live); !found {
		return nil, err
	}
	return live, nil
}

// segueSelector selects the Deployments, Pods and disruption budgets of all shards.
var segueSelector = []client.ListOption{client.InNamespace(v1alpha1.SystemNamespace), client.MatchingLabels{nameLabel: nameLabelValue}}

// deployments returns Segue's Deployments. It fails if another tool manages them, or if
// KCC Compositions is using the CRDs.
func (i *Installer) deployments(ctx context.Context) ([]appsv1.Deployment, error) {
	var all appsv1.DeploymentList
	if err := i.client.List(ctx, &all, client.InNamespace(v1alpha1.SystemNamespace)); err != nil {
		return nil, fmt.Errorf("looking for Segue's Deployments: %w", err)
	}
	var found []appsv1.Deployment
	for _, d := range all.Items {
		switch {
		case d.Name == predecessorName && (ptr.Deref(d.Spec.Replicas, 1) > 0 || d.Status.Replicas > 0):
			return nil, fmt.Errorf("KCC Compositions runs in this cluster, and uses CRDs of the same names: read docs/guides/move-from-kcc.md, "+
				"then stop it with kubectl -n %s scale deployment %s --replicas=0", d.Namespace, d.Name)
		case d.Labels[nameLabel] == nameLabelValue:
			if err := managedElsewhere(&d); err != nil {
				return nil, err
			}
			found = append(found, d)
		case d.Name == deploymentName:
			return nil, fmt.Errorf("the Deployment %s/%s lacks the label %s=%s, so it is someone else's: remove or rename it", d.Namespace, d.Name, nameLabel, nameLabelValue)
		}
	}
	return found, nil
}

func managedElsewhere(d *appsv1.Deployment) error {
	release := d.Annotations["meta.helm.sh/release-name"]
	if release != "" {
		return fmt.Errorf("the Helm release %s in the namespace %s manages Segue here: use helm upgrade, or helm uninstall it first, which keeps every Plan",
			release, d.Annotations["meta.helm.sh/release-namespace"])
	}
	const remedy = " manages Segue here, and would undo the change: make it in that source"
	name := d.Labels["kustomize.toolkit.fluxcd.io/name"]
	if name != "" {
		return errors.New("the Flux Kustomization " + name + remedy)
	}
	if d.Annotations["argocd.argoproj.io/tracking-id"] != "" {
		return errors.New("an Argo CD application" + remedy)
	}
	return nil
}

// await repeats a step until it reports no obstacle. After the timeout, the last obstacle
// becomes the error.
func (i *Installer) await(ctx context.Context, step func() (obstacle string, err error)) error {
	for deadline := time.Now().Add(i.timeout); ; {
		obstacle, err := step()
		if err != nil || obstacle == "" {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %s", i.timeout, obstacle)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
