package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

// definitions holds CRDs that the server does not have yet, so that it cannot
// judge their objects.
type definitions map[runtimeschema.GroupKind]*offline.Definition

func (d definitions) add(crd *apiextensionsv1.CustomResourceDefinition) {
	d[runtimeschema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = &offline.Definition{CRD: crd}
}

func (d definitions) named(name string) *offline.Definition {
	for _, one := range d {
		if one.CRD.Name == name {
			return one
		}
	}
	return nil
}

// kindWith finds a kind as it would be served.
func (s *snapshot) kindWith(ctx context.Context, pending definitions, gvk runtimeschema.GroupVersionKind) (kube.Kind, error) {
	if d := pending[gvk.GroupKind()]; d != nil {
		return pick(crdschema.KindsOf(d.CRD), gvk)
	}
	return s.kind(ctx, gvk)
}

// admit returns an object as it would read at a version of the CRD, and why the
// server would refuse to store it.
func admit(d *offline.Definition, object *kube.Object, version string) (*kube.Object, error) {
	admission, err := d.Admission(version)
	if err != nil {
		return object, err
	}
	admitted := &kube.Object{Unstructured: object.DeepCopy(), Managers: object.Managers}
	admitted.SetAPIVersion(d.CRD.Spec.Group + "/" + version)
	unknown, faults := admission.Admit(admitted.Object)
	if status := object.Object["status"]; status != nil {
		admitted.Object["status"] = status
	}
	switch {
	case len(unknown) > 0:
		return admitted, fmt.Errorf("%s is not in the schema of the CRD %s", unknown[0], d.CRD.Name)
	case len(faults) > 0:
		// They come in map order.
		return admitted, slices.MinFunc(faults, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	}
	return admitted, nil
}

// liveCRD returns nil if there is none. The caller must not change it.
func (f *Forecast) liveCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	return once(f.snapshot, kube.CRDs.Ref("", name), func() (*apiextensionsv1.CustomResourceDefinition, error) {
		live, err := f.client.Get(ctx, kube.CRDs, "", name)
		if err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", name, err)
		} else if live == nil {
			return nil, nil
		}
		return decode[apiextensionsv1.CustomResourceDefinition](live)
	})
}

// facadesOf lists the live objects of a CRD, in one namespace or in all.
func (f *Forecast) facadesOf(ctx context.Context, name, namespace string) ([]*kube.Object, error) {
	crd, err := f.liveCRD(ctx, name)
	if crd == nil || len(crdschema.KindsOf(crd)) == 0 || namespace != "" && crd.Spec.Scope == apiextensionsv1.ClusterScoped {
		return nil, err
	}
	facades, err := f.list(ctx, f.client, crdschema.KindsOf(crd)[0], namespace, "")
	if err != nil {
		return nil, fmt.Errorf("listing the facades of %s: %w", name, err)
	}
	return slices.Collect(maps.Values(facades)), nil
}

// objection is why the controller would refuse an edit.
type objection struct {
	reason string
	error
}

// evolve returns what the controller would make of a CRD that a Composition or a
// Facade defines, or nil if it would leave it. A refusal is an *objection.
func (f *Forecast) evolve(ctx context.Context, desired *apiextensionsv1.CustomResourceDefinition, annotations map[string]string) (*apiextensionsv1.CustomResourceDefinition, error) {
	live, err := f.liveCRD(ctx, desired.Name)
	switch {
	case err != nil:
		return nil, err
	case live != nil && live.Labels[v1alpha1.LabelFacadeCRD] != "yes":
		return nil, &objection{v1alpha1.ReasonCreateFacadeCRDFailed, fmt.Errorf(
			"the CRD %s exists and Segue did not make it, so it is left as it is: name it in inputAPIGroup, or choose another kind", desired.Name)}
	case live != nil && live.Annotations[v1alpha1.AnnotationDigest] == kube.Digest(desired.Spec):
		return nil, nil
	}
	if refusals := crdschema.CheckCRD(ctx, desired); len(refusals) > 0 {
		return nil, &objection{v1alpha1.ReasonCreateFacadeCRDFailed, refusals[0]}
	} else if live == nil {
		return desired, nil
	}
	next, err := crdschema.Updated(live, desired)
	if err != nil {
		return nil, &objection{v1alpha1.ReasonBreakingChange, err}
	}
	from, _ := crdschema.ReadVersion(live)
	to, _ := crdschema.ReadVersion(next)
	evolution, err := crdschema.NewEvolution(from, to, crdschema.Allowed(annotations))
	if err != nil {
		return nil, &objection{v1alpha1.ReasonCreateFacadeCRDFailed, err}
	} else if evolution == nil {
		return next, nil
	}
	facades, err := f.facadesOf(ctx, desired.Name, "")
	if breaks := evolution.Judge(facades).Breaks; len(breaks) > 0 {
		return nil, &objection{v1alpha1.ReasonBreakingChange, breaks}
	}
	return next, err
}
