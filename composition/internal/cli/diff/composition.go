package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

// composition is a Composition as it would be.
type composition struct {
	*v1alpha1.Composition

	crd string
	// edited says that the files have the Composition, or something that it refers to.
	edited bool
	// policyChanged says that the edit changes how all facades run, whatever their revision.
	policyChanged bool
	// next is the revision that the edit leads to, and program is that revision compiled.
	next    *v1alpha1.CompositionRevision
	program *compiler.Program
}

func (d *Differ) isFacade(kind kube.Kind) bool { return d.compositions[crdName(kind)] != nil }

// readCompositions finds which Composition serves each CRD now.
func (d *Differ) readCompositions(ctx context.Context) error {
	if _, err := d.cluster.Kind(ctx, kube.Compositions.GroupVersionKind); kube.IsUnknownKind(err) {
		return errors.New("the cluster has no kind Composition: install Segue there, or check --context")
	}
	all, err := listAll[v1alpha1.Composition](ctx, d, kube.Compositions)
	if err != nil {
		return fmt.Errorf("listing the Compositions: %w", err)
	}
	for _, live := range all {
		if !crdschema.Released(live) {
			crd := cmp.Or(live.Status.CRD, crdschema.CRDName(live.Spec))
			d.compositions[crd] = &composition{Composition: crdschema.Claimants(all, crd)[0], crd: crd}
		}
	}
	return nil
}

// listAll returns the live objects of a kind, in no order.
func listAll[T any](ctx context.Context, d *Differ, kind kube.Kind) ([]*T, error) {
	listed, err := d.cluster.List(ctx, kind, "")
	if err != nil {
		return nil, err
	}
	var all []*T
	for _, object := range listed {
		typed, err := decode[T](object)
		if err != nil {
			return nil, err
		}
		all = append(all, typed)
	}
	return all, nil
}

// editCompositions compiles the Compositions that the files have, or that refer to something
// in the files. One that would be refused stays as it is.
func (d *Differ) editCompositions(ctx context.Context) error {
	edited := map[string]*v1alpha1.Composition{}
	for _, c := range d.compositions {
		if d.refersToEdit(c) {
			edited[c.Name] = c.Composition
		}
	}
	for ref, e := range d.edits {
		if ref.GroupKind() != kube.Compositions.GroupKind() {
			continue
		}
		next, err := decode[v1alpha1.Composition](e.after)
		if err != nil {
			return err
		}
		edited[ref.Name] = next
		e.used.Store(true)
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		if err := d.recordRefusal(kube.Compositions.Ref("", name), d.editComposition(ctx, edited[name])); err != nil {
			return err
		}
	}
	return nil
}

// refersToEdit says whether the files have a Composition's CRD, or a stage's configuration
// or expander.
func (d *Differ) refersToEdit(c *composition) bool {
	if d.crds.Named(c.crd) != nil {
		return true
	}
	return slices.ContainsFunc(revision.AllStages(c.Spec.Content), func(stage v1alpha1.Stage) bool {
		for ref, e := range d.edits {
			configures := stage.ConfigRef != nil && ref.Name == stage.ConfigRef.Name && ref.Namespace == cmp.Or(stage.ConfigRef.Namespace, v1alpha1.SystemNamespace)
			if configures && !d.isFacade(e.kind) || ref == registration.Ref(cmp.Or(stage.Type, "jinja2")) {
				return true
			}
		}
		return false
	})
}

// editComposition makes the decisions that the controller would make about a Composition.
// A refusal is a *diag.Diagnostic.
func (d *Differ) editComposition(ctx context.Context, next *v1alpha1.Composition) error {
	c := &composition{Composition: next, crd: crdschema.CRDName(next.Spec), edited: true}
	if live, ok := d.compositions[c.crd]; ok {
		if live.Name != c.Name {
			return crdschema.KindTaken(live.Name, c.crd)
		}
		c.policyChanged = live.Spec.Adoption != next.Spec.Adoption || live.Spec.Paused != next.Spec.Paused ||
			!reflect.DeepEqual(live.Spec.ServiceAccount, next.Spec.ServiceAccount)
	}
	leaving := crdschema.Leaving(next)
	if leaving != "" {
		facades, err := d.facadesOf(ctx, leaving, "")
		if err != nil {
			return err
		}
		breaks := crdschema.JudgeLeaving(leaving, facades)
		if len(breaks) > 0 {
			return crdschema.Diagnose(breaks)
		}
	}

	compile := d.compileForExistingCRD
	if crdschema.Defines(next.Spec) {
		compile = d.compileAndDefineCRD
	}
	if err := compile(ctx, c); err != nil {
		return err
	}
	d.compositions[c.crd] = c
	return nil
}

func (d *Differ) compileAndDefineCRD(ctx context.Context, c *composition) error {
	crd, err := crdschema.ForComposition(c.Spec)
	if err != nil {
		return crdschema.Diagnose(err)
	}
	if err := d.compile(ctx, c, compiler.APIOf(c.crd, crd)); err != nil {
		return err
	}
	catalog, err := d.catalog(ctx, c)
	if err != nil {
		return err
	}
	return d.defineCRD(ctx, crdschema.Request{
		Author: kube.Compositions.Ref("", c.Name), Desired: crd, Allowed: crdschema.Allowed(c.Annotations), Revisions: crdschema.VersionsByRevision(catalog.All()),
		TakeOverFrom: c.Spec.TakeOverFrom,
	})
}

func (d *Differ) compileForExistingCRD(ctx context.Context, c *composition) error {
	crd, err := d.facadeCRD(ctx, c.crd)
	if err != nil {
		return err
	}
	if err := d.compile(ctx, c, compiler.APIOf(c.crd, crd)); err != nil {
		return err
	}
	if e, ok := d.edits[kube.CRDs.Ref("", c.crd)]; ok {
		e.used.Store(true)
	}
	return nil
}
