package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// maxNamesListed bounds the number of objects that a message lists.
const maxNamesListed = 20

// refuseIfInUse fails unless the server confirms that there is no facade and no Plan.
// It returns the CRDs that Segue has made for facade kinds.
//
// The kinds come from their CRDs. Discovery leaves out a group that does not answer,
// which would read as "no facades".
func (i *Installer) refuseIfInUse(ctx context.Context) (generated []string, err error) {
	generated, served, err := i.facadeCRDs(ctx)
	if err != nil {
		return nil, err
	}
	facades, err := i.objectsOf(ctx, slices.Concat(generated, served)...)
	if err != nil {
		return nil, err
	}
	if len(facades) > 0 {
		return nil, fmt.Errorf("these facades need Segue:\n%s\nDelete them while it runs; kubectl delete --cascade=orphan keeps a facade's children", names(facades))
	}
	plans, err := i.objectsOf(ctx, crdOf(plan.Kind))
	if err != nil {
		return nil, err
	}
	if len(plans) > 0 {
		return nil, fmt.Errorf("these Plans may still have children:\n%s\nTheir facades are gone, so a running controller removes them; kubectl describe says what they wait for", names(plans))
	}
	return generated, nil
}

func crdOf(kind kube.Kind) string { return kind.GroupVersionResource().GroupResource().String() }

// facadeCRDs names the CRDs that Segue has made, and those that Compositions serve.
func (i *Installer) facadeCRDs(ctx context.Context) (generated, served []string, err error) {
	var made metav1.PartialObjectMetadataList
	made.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(crdKind + "List"))
	if err := i.client.List(ctx, &made, client.MatchingLabels{v1alpha1.LabelFacadeCRD: "yes"}); err != nil {
		return nil, nil, fmt.Errorf("listing the kinds of facades: %w", err)
	}
	for _, crd := range made.Items {
		generated = append(generated, crd.Name)
	}
	if _, found, err := i.kindOf(ctx, crdOf(kube.Compositions)); !found {
		return generated, nil, err
	}
	compositions, err := i.cluster.Compositions(ctx)
	for _, composition := range compositions {
		served = append(served, crdschema.CRDName(composition.Spec), composition.Status.CRD)
	}
	return generated, slices.DeleteFunc(served, func(name string) bool { return name == "" }), i.ignoreIfCRDGone(ctx, crdOf(kube.Compositions), err)
}

// ignoreIfCRDGone drops the error of a failed list if the CRD does not exist any more. An
// earlier uninstall may have left the CRD terminating.
func (i *Installer) ignoreIfCRDGone(ctx context.Context, crd string, failure error) error {
	if failure == nil {
		return nil
	}
	if _, found, err := i.kindOf(ctx, crd); !found && err == nil {
		return nil
	}
	return failure
}

// kindOf returns the kind that a CRD defines. found is false if the CRD is absent or not
// established, and so can have no objects.
func (i *Installer) kindOf(ctx context.Context, name string) (kind kube.Kind, found bool, err error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if found, err := i.get(ctx, "", name, &crd); !found || !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
		return kind, false, err
	}
	kinds := crdschema.KindsOf(&crd)
	if len(kinds) == 0 {
		return kind, false, fmt.Errorf("the CRD %s serves no version, so its objects cannot be counted: serve one", name)
	}
	return kinds[0], true, nil
}

// objectsOf returns the metadata of all objects of these CRDs.
func (i *Installer) objectsOf(ctx context.Context, crds ...string) ([]*kube.Object, error) {
	var objects []*kube.Object
	for _, name := range slices.Compact(slices.Sorted(slices.Values(crds))) {
		kind, found, err := i.kindOf(ctx, name)
		if found {
			err = i.cluster.Kube.Visit(ctx, kind, "", "", func(object *kube.Object) bool {
				objects = append(objects, object)
				return true
			})
		}
		if err := i.ignoreIfCRDGone(ctx, name, err); err != nil {
			return nil, fmt.Errorf("listing %s: %w", name, err)
		}
	}
	return objects, nil
}

// names lists objects, one to a line, with the finalizers of those being deleted.
func names(objects []*kube.Object) string {
	var lines []string
	for _, object := range objects[:min(len(objects), maxNamesListed)] {
		line := "  " + object.Ref().String()
		if object.Deleting() {
			line += " (being deleted; finalizers: " + strings.Join(object.GetFinalizers(), ", ") + ")"
		}
		lines = append(lines, line)
	}
	more := len(objects) - maxNamesListed
	if more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return strings.Join(lines, "\n")
}
