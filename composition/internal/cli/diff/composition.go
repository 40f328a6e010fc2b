package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// composition is a Composition as it would be.
type composition struct {
	*v1alpha1.Composition

	crd string
	// edited says that the files have it, or something that it refers to. governed
	// says that they change how all its facades are run, whatever their revision.
	edited, governed bool
	// next is the revision that the edit leads to, and program is that compiled.
	next    *v1alpha1.CompositionRevision
	program *compiler.Program
}

func groupOf(crd string) string {
	_, group, _ := strings.Cut(crd, ".")
	return group
}

// readCompositions finds which one serves each CRD now.
func (f *Forecast) readCompositions(ctx context.Context) error {
	if _, err := f.kind(ctx, kube.Compositions.GroupVersionKind); kube.IsUnknownKind(err) {
		return errors.New("the cluster has no kind Composition: install Segue there, or check --context")
	}
	listed, err := f.list(ctx, f.client, kube.Compositions, "", "")
	if err != nil {
		return fmt.Errorf("listing the Compositions: %w", err)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(listed), manifest.Compare) {
		live, err := decode[v1alpha1.Composition](listed[ref])
		if err != nil {
			return err
		}
		if name := cmp.Or(live.Status.CRD, crdschema.CRDName(live.Spec)); f.compositions[name] == nil || live.Status.CRD != "" {
			f.compositions[name] = &composition{Composition: live, crd: name}
		}
	}
	return nil
}

// editCompositions compiles those that the files have or bear on. One that would be
// refused stays as it is.
func (f *Forecast) editCompositions(ctx context.Context) error {
	edited := map[string]*v1alpha1.Composition{}
	for _, c := range f.compositions {
		if f.bearOn(c) {
			edited[c.Name] = c.Composition
		}
	}
	for ref, e := range f.edits {
		if ref.GroupKind() == kube.Compositions.GroupKind() {
			var err error
			if edited[ref.Name], err = decode[v1alpha1.Composition](e.after); err != nil {
				return err
			}
			e.used.Store(true)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		if _, err := f.settled(kube.Compositions.Ref("", name), f.editComposition(ctx, edited[name])); err != nil {
			return err
		}
	}
	return nil
}

// bearOn says whether the files have something that a Composition refers to.
func (f *Forecast) bearOn(c *composition) bool {
	if f.definitions.named(c.crd) != nil {
		return true
	}
	return slices.ContainsFunc(c.Spec.Expanders, func(stage v1alpha1.Stage) bool {
		for ref, e := range f.edits {
			configures := stage.ConfigRef != nil && ref.Name == stage.ConfigRef.Name && ref.Namespace == cmp.Or(stage.ConfigRef.Namespace, v1alpha1.SystemNamespace)
			if configures && f.compositions[crdName(e.kind)] == nil || ref == registration.Ref(cmp.Or(stage.Type, "jinja2")) {
				return true
			}
		}
		return false
	})
}

// editComposition takes the steps of the controller's pass over a Composition.
func (f *Forecast) editComposition(ctx context.Context, next *v1alpha1.Composition) (err error) {
	c := &composition{Composition: next, crd: crdschema.CRDName(next.Spec), edited: true}
	if live := f.compositions[c.crd]; live != nil && live.Name != c.Name {
		return &objection{v1alpha1.ReasonDuplicateForGVK, fmt.Errorf("the Composition %s serves %s already: delete one of the two, or use another kind", live.Name, c.crd)}
	} else if live != nil {
		c.governed = live.Spec.Adoption != next.Spec.Adoption || live.Spec.Paused != next.Spec.Paused || !reflect.DeepEqual(live.Spec.ServiceAccount, next.Spec.ServiceAccount)
	}
	if serving := next.Status.CRD; serving != "" && serving != c.crd && !slices.Contains(crdschema.Allowed(next.Annotations), "inputAPIGroup") {
		facades, err := f.facadesOf(ctx, serving, "")
		if err != nil {
			return err
		} else if breaks := crdschema.Abandonment("inputAPIGroup", serving, facades); len(breaks) > 0 {
			return &objection{v1alpha1.ReasonBreakingChange, breaks}
		}
	}

	var crd *apiextensionsv1.CustomResourceDefinition
	if crdschema.Defines(next.Spec) {
		if crd, err = crdschema.ForComposition(next.Spec); err != nil {
			return &objection{v1alpha1.ReasonCreateFacadeCRDFailed, err}
		}
	} else if crd, err = f.crd(ctx, c.crd); err != nil {
		return err
	}
	if err := f.compile(ctx, c, apiOf(crd)); err != nil {
		return err
	}
	if crdschema.Defines(next.Spec) {
		if crd, err = f.evolve(ctx, crd, next.Annotations); err != nil {
			return err
		} else if crd != nil {
			f.definitions.add(crd)
		}
	} else if e := f.edits[kube.CRDs.Ref("", c.crd)]; e != nil {
		e.used.Store(true)
	}
	f.compositions[c.crd] = c
	return nil
}

// crd returns a facade's CRD as it would be.
func (f *Forecast) crd(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	if d := f.definitions.named(name); d != nil {
		return d.CRD, nil
	}
	crd, err := f.liveCRD(ctx, name)
	if err == nil && (crd == nil || len(crdschema.KindsOf(crd)) == 0) {
		err = &objection{v1alpha1.ReasonMissingFacadeCRD, fmt.Errorf("no CRD named %s is served: add it to the files, or correct inputAPIGroup, which has the form plural.group", name)}
	}
	return crd, err
}
