package diff

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

// facadeKinds is the kind Facade, whose objects define a facade's CRD.
var facadeKinds = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("Facade"), Resource: "facades", Namespaced: true}

// editFacadeKinds adds the CRD of each Facade in the files.
func (d *Differ) editFacadeKinds(ctx context.Context) error {
	for _, ref := range d.editsWhere(func(kind kube.Kind) bool { return kind.GroupKind() == facadeKinds.GroupKind() }) {
		d.edits[ref].used.Store(true)
		facade, err := decode[v1alpha1.Facade](d.edits[ref].after)
		if err != nil {
			return err
		}
		crd, err := crdschema.ForFacade(facade.Spec)
		if err != nil {
			d.refuse(ref, crdschema.Diagnose(err))
			continue
		}
		err = d.defineCRD(ctx, crdschema.Request{Author: ref, Desired: crd, Allowed: crdschema.Allowed(facade.Annotations)})
		if err := d.recordRefusal(ref, err); err != nil {
			return err
		}
	}
	return nil
}

// defineCRD adds the CRD that the controller would write for a request, if any. A refusal
// is a *diag.Diagnostic.
func (d *Differ) defineCRD(ctx context.Context, request crdschema.Request) error {
	current, err := d.currentCRD(ctx, request.Desired.Name)
	if err != nil {
		return err
	}
	lookup := &authors{ctx: ctx, differ: d}
	decision := crdschema.Decide(request, current, lookup)
	switch {
	case lookup.err != nil:
		return lookup.err
	case decision.Action == crdschema.Refuse && decision.Problem.Code == diag.CRDConflict:
		return decision.Problem
	case current != nil && current.Annotation(v1alpha1.AnnotationDigest) == kube.Digest(request.Desired.Spec):
		return nil // at most its author changes
	case decision.Action == crdschema.Wait:
		// The report shows the end state, in which the old CRD has gone.
		decision = crdschema.Decide(request, nil, lookup)
	}

	// The user may lack the permission for a dry run of a CRD, so it is checked here.
	refusals := crdschema.CheckCRD(ctx, request.Desired)
	if len(refusals) > 0 {
		return crdschema.Diagnose(refusals[0])
	}
	if decision.Problem != nil {
		return decision.Problem
	}
	if decision.Evolution != nil {
		facades, err := d.facadesOf(ctx, request.Desired.Name, "")
		if err != nil {
			return err
		}
		breaks := decision.Evolution.Judge(facades).Breaks
		if len(breaks) > 0 {
			return crdschema.Diagnose(breaks)
		}
	}
	d.crds.Add(decision.CRD)
	return nil
}

// currentCRD returns the CRD that the controller would find: the one that another object of
// the files has just defined, or else the live one, or nil.
func (d *Differ) currentCRD(ctx context.Context, name string) (*kube.Object, error) {
	defined := d.crds.Named(name)
	if defined == nil || d.edits[kube.CRDs.Ref("", name)] != nil {
		return d.getCRD(ctx, name)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(defined)
	return kube.NewObject(content), err
}

// authors implements crdschema.Authors for one decision. It looks in the files first.
type authors struct {
	ctx    context.Context
	differ *Differ
	// err is the first look-up that failed.
	err error
}

func (a *authors) Composition(name string) *v1alpha1.Composition {
	return findAuthor[v1alpha1.Composition](a, kube.Compositions, "", name)
}

func (a *authors) Facade(namespace, name string) *v1alpha1.Facade {
	return findAuthor[v1alpha1.Facade](a, facadeKinds, namespace, name)
}

func findAuthor[T any](a *authors, kind kube.Kind, namespace, name string) *T {
	var author *T
	object, err := library{a.differ}.Object(a.ctx, kind.GroupVersionKind, namespace, name)
	if object != nil {
		author, err = decode[T](object)
	}
	if err != nil {
		a.err = cmp.Or(a.err, fmt.Errorf("looking for %s, which has defined a CRD: %w", kind.Ref(namespace, name), err))
	}
	return author
}

// facadeCRD returns a facade's CRD as it would be. A missing one is a *diag.Diagnostic.
func (d *Differ) facadeCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	crd := d.crds.Named(name)
	if crd != nil {
		return crd, nil
	}
	crd, err := d.liveCRD(ctx, name)
	if err == nil && (crd == nil || len(crdschema.KindsOf(crd)) == 0) {
		return nil, diag.Terminal(diag.UnknownKind, v1alpha1.ReasonMissingFacadeCRD,
			fmt.Errorf("no CRD named %s is served: add it to the files, or correct inputAPIGroup, which has the form plural.group", name))
	}
	return crd, err
}

// CRDOf implements pipeline.Target. It returns the CRD as it would be.
func (r *run) CRDOf(ctx context.Context, kind kube.Kind) (*apiextensionsv1.CustomResourceDefinition, error) {
	pending := r.CRDs[kind.GroupKind()]
	if pending != nil {
		return pending.Definition, nil
	}
	return r.differ.facadeCRD(ctx, crdName(kind))
}

type liveCRDKey string

// liveCRD returns nil if there is none. The caller must not change it.
func (d *Differ) liveCRD(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	return dryrun.Once(d.cluster, liveCRDKey(name), func() (*apiextensionsv1.CustomResourceDefinition, error) {
		live, err := d.getCRD(ctx, name)
		if live == nil {
			return nil, err
		}
		return decode[apiextensionsv1.CustomResourceDefinition](live)
	})
}

func (d *Differ) getCRD(ctx context.Context, name string) (*kube.Object, error) {
	live, err := d.cluster.Get(ctx, kube.CRDs, "", name)
	if err != nil {
		return nil, fmt.Errorf("reading the CRD %s: %w", name, err)
	}
	return live, nil
}

// facadesOf lists the live objects of a CRD in one namespace, or with "" in all.
func (d *Differ) facadesOf(ctx context.Context, name, namespace string) ([]*kube.Object, error) {
	crd, err := d.liveCRD(ctx, name)
	if crd == nil {
		return nil, err
	}
	kinds := crdschema.KindsOf(crd)
	if len(kinds) == 0 || namespace != "" && !kinds[0].Namespaced {
		return nil, nil
	}
	facades, err := d.cluster.List(ctx, kinds[0], namespace)
	if err != nil {
		return nil, fmt.Errorf("listing the facades of %s: %w", name, err)
	}
	return slices.Collect(maps.Values(facades)), nil
}
