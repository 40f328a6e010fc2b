// Package crds installs what a controller that runs outside a cluster needs to find
// in it: Segue's CRDs, its namespace and the admission policy for protected objects.
package crds

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	admissionv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/config"
)

// fieldManager differs from that of segue install, so that applying does not remove its labels
// and annotations.
const fieldManager = "segue-crds"

// Install applies the CRDs, the namespace and the policy for protected objects, and waits until the
// CRDs can be used. It is safe to run again.
func Install(ctx context.Context, cluster *rest.Config) error {
	core, err := corev1.NewForConfig(cluster)
	if err != nil {
		return err
	}
	namespace := corev1apply.Namespace(v1alpha1.SystemNamespace)
	if _, err := core.Namespaces().Apply(ctx, namespace, metav1.ApplyOptions{FieldManager: fieldManager}); err != nil {
		return fmt.Errorf("creating the namespace %s: %w", v1alpha1.SystemNamespace, err)
	}

	if err := installProtection(ctx, cluster); err != nil {
		return fmt.Errorf("applying the admission policy for protected objects: %w", err)
	}

	client, err := apiextensions.NewForConfig(cluster)
	if err != nil {
		return err
	}
	texts, err := config.CRDs()
	if err != nil {
		return err
	}
	names := make([]string, len(texts))
	for i, text := range texts {
		var crd metav1.PartialObjectMetadata
		if err := yaml.Unmarshal(text, &crd); err != nil {
			return err
		}
		names[i] = crd.Name
		options := metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)}
		if _, err := client.CustomResourceDefinitions().Patch(ctx, crd.Name, types.ApplyPatchType, text, options); err != nil {
			return fmt.Errorf("applying the CRD %s: %w", crd.Name, err)
		}
	}
	return WaitUntilEstablished(ctx, cluster, names...)
}

func installProtection(ctx context.Context, cluster *rest.Config) error {
	admission, err := admissionv1.NewForConfig(cluster)
	if err != nil {
		return err
	}
	chart, err := config.Chart()
	if err != nil {
		return err
	}
	const name = "segue-protected"
	policy, binding, _ := bytes.Cut(chart["files/crd/protection.yaml"], []byte("\n---\n"))
	options := metav1.PatchOptions{FieldManager: fieldManager, Force: new(true)}
	if _, err := admission.ValidatingAdmissionPolicies().Patch(ctx, name, types.ApplyPatchType, policy, options); err != nil {
		return err
	}
	_, err = admission.ValidatingAdmissionPolicyBindings().Patch(ctx, name, types.ApplyPatchType, binding, options)
	return err
}

// WaitUntilEstablished returns when the API server serves each of these CRDs.
func WaitUntilEstablished(ctx context.Context, cluster *rest.Config, names ...string) error {
	client, err := apiextensions.NewForConfig(cluster)
	if err != nil {
		return err
	}
	for _, name := range names {
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			crd, err := client.CustomResourceDefinitions().Get(ctx, name, metav1.GetOptions{})
			return err == nil && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), err
		})
		if err != nil {
			return fmt.Errorf("waiting for the CRD %s to be established: %w", name, err)
		}
	}
	return nil
}
