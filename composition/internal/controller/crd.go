package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

var errCRDDeleting = errors.New("waiting for the old CRD, which is being deleted, to go")

// ensureCRD creates or updates the CRD that the turn's object defines. It never
// changes one that Segue did not make, or that another object still defines, and
// harms facades only at the allowed paths.
func (e *engine) ensureCRD(ctx context.Context, t *turn, desired *apiextensionsv1.CustomResourceDefinition, allowed []string) error {
	author, digest := t.ref.String(), kube.Digest(desired.Spec)
	sign := func(crd *apiextensionsv1.CustomResourceDefinition) {
		metav1.SetMetaDataAnnotation(&crd.ObjectMeta, v1alpha1.AnnotationOwner, author)
		metav1.SetMetaDataAnnotation(&crd.ObjectMeta, v1alpha1.AnnotationDigest, digest)
	}
	t.CRD(desired.Name)
	live, err := t.Fetch(ctx, kube.CRDs, "", desired.Name)
	if err != nil {
		t.retry = true
		return err
	}
	if live == nil {
		sign(desired)
		// After a write, the pass goes on when the caches show it.
		return cmp.Or(crdWritten(t, desired.Name, e.typed.Create(ctx, desired)), kube.ErrStale)
	}

	if live.Label(v1alpha1.LabelFacadeCRD) != "yes" {
		return fmt.Errorf("the CRD %s exists and Segue did not make it, so it is left as it is: name it in inputAPIGroup, or choose another kind", desired.Name)
	}
	other := live.Annotation(v1alpha1.AnnotationOwner)
	if other != author && e.stillDefines(t, other, desired.Name) {
		return fmt.Errorf("the CRD %s is defined by %s: change it there, or choose another kind", desired.Name, other)
	}
	if other == author && live.Annotation(v1alpha1.AnnotationDigest) == digest {
		return nil
	}
	if live.Deleting() {
		return errCRDDeleting
	}
	current, err := decode[*apiextensionsv1.CustomResourceDefinition](live.Object)
	if err != nil {
		return err
	}
	next, err := crdschema.Updated(current, desired)
	if err != nil {
		return err
	}
	sign(next)
	if err := e.prepareFacades(ctx, t, current, next, allowed); err != nil {
		return err
	}
	if t.ref.Kind == kube.Compositions.Kind {
		// Until the new program is served, the old one would find a removed field
		// unset, and prune what it made from it.
		t.Suspend(runtimeschema.GroupKind{Group: next.Spec.Group, Kind: next.Spec.Names.Kind})
	}
	return cmp.Or(crdWritten(t, next.Name, e.typed.Update(ctx, next)), kube.ErrStale)
}

// crdWritten explains the outcome of a write to a CRD.
func crdWritten(t *turn, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return kube.Stale(err)
	case apierrors.IsInvalid(err):
		return crdschema.Refusal(err)
	}
	t.retry = true
	return fmt.Errorf("writing the CRD %s: %w", name, err)
}

// stillDefines says whether the object that a CRD names as its author still is.
// A Composition that takes over a kind takes its CRD too, so only a Facade is
// looked up for one.
func (e *engine) stillDefines(t *turn, author, crd string) bool {
	kind, name, _ := strings.Cut(author, " ")
	if kind == facadeKind.Kind {
		namespace, name, _ := strings.Cut(name, "/")
		facade := e.facadeKinds.read(t, namespace, name)
		return facade != nil && crdschema.FacadeCRDName(facade.Spec) == crd
	}
	if kind != kube.Compositions.Kind || t.ref.Kind == kube.Compositions.Kind {
		return false
	}
	composition := e.compositions.read(t, "", name)
	return composition != nil && crdschema.Defines(composition.Spec) && crdschema.CRDName(composition.Spec) == crd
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
	return crdschema.ReadAmong(crd.Served, func(kind kube.Kind) (string, bool) { return kind.Version, kind.Version == crd.Storage }), nil
}
