package controller

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/schema"
)

// ensureCRD creates or updates the CRD that the turn's object defines. It never
// changes one that Segue did not make, or that another object still defines.
func (e *engine) ensureCRD(ctx context.Context, t *turn, desired *apiextensionsv1.CustomResourceDefinition) error {
	author, digest := t.ref.String(), kube.Digest(desired.Spec)
	t.CRD(desired.Name)
	live, err := t.Fetch(ctx, kube.CRDs, "", desired.Name)
	if err != nil {
		t.retry = true
		return err
	}
	if live != nil {
		if live.Label(v1alpha1.LabelFacadeCRD) != "yes" {
			return fmt.Errorf("the CRD %s exists and Segue did not make it, so it is left as it is: name it in inputAPIGroup, or choose another kind", desired.Name)
		}
		other := live.Annotation(v1alpha1.AnnotationOwner)
		if other != author && e.stillDefines(t, other, desired.Name) {
			return fmt.Errorf("the CRD %s is defined by %s: change it there, or choose another kind", desired.Name, other)
		}
		if live.Deleting() || other == author && live.Annotation(v1alpha1.AnnotationDigest) == digest {
			return nil
		}
		current, err := decode[*apiextensionsv1.CustomResourceDefinition](live.Object)
		if err != nil {
			return err
		}
		desired.ObjectMeta = current.ObjectMeta
	}

	metav1.SetMetaDataAnnotation(&desired.ObjectMeta, v1alpha1.AnnotationOwner, author)
	metav1.SetMetaDataAnnotation(&desired.ObjectMeta, v1alpha1.AnnotationDigest, digest)
	if live == nil {
		err = e.typed.Create(ctx, desired)
	} else {
		err = e.typed.Update(ctx, desired)
	}
	switch {
	case err == nil:
		// The pass goes on when the caches show the new CRD.
		return kube.ErrStale
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return kube.Stale(err)
	case apierrors.IsInvalid(err):
		return schema.Refusal(err)
	}
	t.retry = true
	return fmt.Errorf("writing the CRD %s: %w", desired.Name, err)
}

// stillDefines says whether the object that a CRD names as its author still is.
// A Composition that takes over a kind takes its CRD too, so only a Facade is
// looked up for one.
func (e *engine) stillDefines(t *turn, author, crd string) bool {
	kind, name, _ := strings.Cut(author, " ")
	if kind == facadeKind.Kind {
		namespace, name, _ := strings.Cut(name, "/")
		facade := e.facadeKinds.read(t, namespace, name)
		return facade != nil && schema.FacadeCRDName(facade.Spec) == crd
	}
	if kind != compositionKind.Kind || t.ref.Kind == compositionKind.Kind {
		return false
	}
	composition := e.compositions.read(t, "", name)
	return composition != nil && schema.Defines(composition.Spec) && schema.CRDName(composition.Spec) == crd
}

// establishedKind returns the version of a CRD that Segue reads its objects in,
// or else what is in the way.
func establishedKind(t *turn, name string) (kube.Kind, *verdict) {
	crd := t.CRD(name)
	switch {
	case crd == nil:
		return kube.Kind{}, wrong(v1alpha1.ReasonMissingFacadeCRD, fmt.Sprintf(
			"there is no CRD named %s: create it, or correct inputAPIGroup, which has the form plural.group", name))
	case len(crd.Served) == 0 && crd.Refusal != "":
		return kube.Kind{}, wrong(v1alpha1.ReasonCreateFacadeCRDFailed, fmt.Sprintf("the API server refuses the names of the CRD %s: %s", name, crd.Refusal))
	case len(crd.Served) == 0:
		return kube.Kind{}, &verdict{reason: v1alpha1.ReasonWaitingForCRD, message: "waiting for the API server to serve the CRD " + name}
	}
	for _, kind := range crd.Served {
		if kind.Version == crd.Storage {
			return kind, nil
		}
	}
	return crd.Served[0], nil
}
