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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/registration"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/rollout"
	"github.com/segue-project/segue/composition/internal/schema"
	"github.com/segue-project/segue/expanders"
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
	program *pipeline.Program
}

func groupOf(crd string) string {
	_, group, _ := strings.Cut(crd, ".")
	return group
}

// readCompositions finds which one serves each CRD now.
func (f *Forecast) readCompositions(ctx context.Context) error {
	if _, err := f.kind(ctx, compositionKind.GroupVersionKind); kube.IsUnknownKind(err) {
		return errors.New("the cluster has no kind Composition: install Segue there, or check --context")
	}
	listed, err := f.list(ctx, f.client, compositionKind, "", "")
	if err != nil {
		return fmt.Errorf("listing the Compositions: %w", err)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(listed), manifest.Compare) {
		live, err := decode[v1alpha1.Composition](listed[ref])
		if err != nil {
			return err
		}
		if name := cmp.Or(live.Status.CRD, schema.CRDName(live.Spec)); f.compositions[name] == nil || live.Status.CRD != "" {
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
		if ref.GroupKind() == compositionKind.GroupKind() {
			var err error
			if edited[ref.Name], err = decode[v1alpha1.Composition](e.after); err != nil {
				return err
			}
			e.used.Store(true)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(edited)) {
		if _, err := f.settled(compositionKind.Ref("", name), f.editComposition(ctx, edited[name])); err != nil {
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
	c := &composition{Composition: next, crd: schema.CRDName(next.Spec), edited: true}
	if live := f.compositions[c.crd]; live != nil && live.Name != c.Name {
		return &objection{v1alpha1.ReasonDuplicateForGVK, fmt.Errorf("the Composition %s serves %s already: delete one of the two, or use another kind", live.Name, c.crd)}
	} else if live != nil {
		c.governed = live.Spec.Adoption != next.Spec.Adoption || live.Spec.Paused != next.Spec.Paused || !reflect.DeepEqual(live.Spec.ServiceAccount, next.Spec.ServiceAccount)
	}
	if serving := next.Status.CRD; serving != "" && serving != c.crd && !slices.Contains(schema.Allowed(next.Annotations), "inputAPIGroup") {
		facades, err := f.facadesOf(ctx, serving, "")
		if err != nil {
			return err
		} else if breaks := schema.Abandonment("inputAPIGroup", serving, facades); len(breaks) > 0 {
			return &objection{v1alpha1.ReasonBreakingChange, breaks}
		}
	}

	var crd *apiextensionsv1.CustomResourceDefinition
	if schema.Defines(next.Spec) {
		if crd, err = schema.ForComposition(next.Spec); err != nil {
			return &objection{v1alpha1.ReasonCreateFacadeCRDFailed, err}
		}
	} else if crd, err = f.crd(ctx, c.crd); err != nil {
		return err
	}
	if err := f.compile(ctx, c, apiOf(crd)); err != nil {
		return err
	}
	if schema.Defines(next.Spec) {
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
		return d.crd, nil
	}
	crd, err := f.liveCRD(ctx, name)
	if err == nil && (crd == nil || len(kindsOf(crd)) == 0) {
		err = &objection{v1alpha1.ReasonMissingFacadeCRD, fmt.Errorf("no CRD named %s is served: add it to the files, or correct inputAPIGroup, which has the form plural.group", name)}
	}
	return crd, err
}

func apiOf(crd *apiextensionsv1.CustomResourceDefinition) pipeline.API {
	version, _ := schema.ReadVersion(crd)
	return pipeline.API{Resource: crd.Spec.Names.Plural, Schema: schema.OpenAPI(crd, version.Name), ClusterScoped: crd.Spec.Scope == apiextensionsv1.ClusterScoped}
}

func (f *Forecast) compile(ctx context.Context, c *composition, api pipeline.API) error {
	catalog, err := f.catalog(ctx, c)
	if err != nil {
		return err
	}
	definition, err := pipeline.Resolve(ctx, library{f}, c.Spec, api)
	if err != nil {
		return err
	}
	spec := v1alpha1.CompositionRevisionSpec{Composition: c.Name, CRD: c.crd, Content: c.Spec.Content, Resolved: definition.Resolved(nil)}
	if like := catalog.Like(spec); like != nil {
		definition.Pin(like.Spec.Resolved)
	}
	program, validation := pipeline.Compile(ctx, definition)
	if validation.Retry {
		return unusable(ctx, "the Composition "+c.Name, validation)
	}
	if program == nil {
		for _, written := range f.project.Compositions {
			if written.Name == c.Name {
				_, problems := written.Compile(ctx, library{f}, api) // again, for the places in the file
				f.problems = append(f.problems, problems...)
			}
		}
		return &objection{v1alpha1.ReasonValidationFailed, errors.New(strings.Join(validation.Faults, "; "))}
	}
	spec.Resolved = definition.Resolved(program)
	next := &v1alpha1.CompositionRevision{ObjectMeta: metav1.ObjectMeta{Name: revision.Name(spec)}, Spec: spec}
	if err := catalog.CheckVersion(next.Name, c.Spec.Version); err != nil {
		return &objection{v1alpha1.ReasonVersionReused, err}
	}
	// The forecast is of the end of a rollout. One that was rolled back has ended.
	current := cmp.Or(catalog.Current(), next)
	if next.Rollout = current.Rollout; current.Name != next.Name || current.Rollout.Phase != v1alpha1.RolloutRolledBack {
		next.Rollout = rollout.End(v1alpha1.RolloutState{Sequence: current.Rollout.Sequence + 1}, v1alpha1.RolloutComplete)
	}
	c.next, c.program = next, program
	return nil
}

// unusable is for stages that cannot be compiled from here, which says nothing of
// what the controller can do.
func unusable(ctx context.Context, what string, validation pipeline.Validation) error {
	return cmp.Or(context.Cause(ctx), fmt.Errorf("cannot compile %s on this machine: %s; if a gRPC expander is out of reach, forward its port, and add an ExpanderVersion with that endpoint to the files",
		what, strings.Join(validation.Faults, "; ")))
}

type catalogKey struct {
	composition *composition
	next        *v1alpha1.CompositionRevision
}

// catalog returns a Composition's revisions, with the one that an edit adds.
func (f *Forecast) catalog(ctx context.Context, c *composition) (*revision.Catalog, error) {
	return once(f.snapshot, catalogKey{c, c.next}, func() (*revision.Catalog, error) {
		listed, err := f.list(ctx, f.client, revisionKind, "", "")
		if err != nil {
			return nil, fmt.Errorf("listing the revisions: %w", err)
		}
		var all []*v1alpha1.CompositionRevision
		if c.next != nil {
			all = append(all, c.next)
		}
		for _, object := range listed {
			r, err := decode[v1alpha1.CompositionRevision](object)
			if err != nil {
				return nil, err
			} else if c.next == nil || r.Name != c.next.Name {
				all = append(all, r)
			}
		}
		return revision.NewCatalog(c.Composition, c.crd, all), nil
	})
}

// programOf compiles a revision once.
func (f *Forecast) programOf(ctx context.Context, c *composition, r *v1alpha1.CompositionRevision, kind kube.Kind) (*pipeline.Program, error) {
	if r == c.next {
		return c.program, nil
	}
	return once(f.snapshot, r, func() (*pipeline.Program, error) {
		definition, err := pipeline.ResolveRevision(ctx, library{f}, r.Spec, pipeline.API{Resource: kind.Resource, ClusterScoped: !kind.Namespaced})
		if err != nil {
			return nil, err
		}
		program, validation := pipeline.Compile(ctx, definition)
		if validation.Retry {
			return nil, unusable(ctx, "the revision "+r.Name, validation)
		} else if program == nil {
			return nil, &objection{v1alpha1.ReasonCompositionUnavailable, fmt.Errorf("the revision %s cannot be used: %s", r.Name, strings.Join(validation.Faults, "; "))}
		}
		return program, nil
	})
}

type lacksKey struct{ revision *v1alpha1.CompositionRevision }

// lacks names a field that a revision has and the schema would not, or is empty.
func (f *Forecast) lacks(ctx context.Context, c *composition, r *v1alpha1.CompositionRevision, kind kube.Kind) (string, error) {
	return once(f.snapshot, lacksKey{r}, func() (string, error) {
		crd, err := f.crd(ctx, c.crd)
		if err != nil {
			return "", err
		}
		shape, err := schema.ShapeOf(crd, kind.Version)
		if err != nil {
			return "", err
		}
		return shape.Lacks(r.Spec.Content), nil
	})
}

// library finds what a Composition refers to in the files, or else in the cluster.
type library struct{ *Forecast }

// Expander implements pipeline.Library.
func (l library) Expander(ctx context.Context, name, version string) (pipeline.Expander, error) {
	ref := registration.Ref(name)
	live, err := l.Object(ctx, registration.Kind.GroupVersionKind, ref.Namespace, ref.Name)
	if err != nil && !kube.IsUnknownKind(err) {
		return pipeline.Expander{}, fmt.Errorf("looking for %s: %w", ref, err)
	}
	return registration.Choose(ctx, l, live, name, version)
}

// Object implements pipeline.Library.
func (l library) Object(ctx context.Context, gvk runtimeschema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	kind, err := l.kindWith(ctx, l.definitions, gvk)
	if err != nil {
		return nil, err
	}
	if e := l.edits[kind.Ref(namespace, name)]; e != nil {
		e.used.Store(true)
		return e.after, nil
	}
	object, err := l.get(ctx, l.client, kind, namespace, name)
	if err != nil {
		// The controller has other rights, so this is no fault of the Composition.
		return nil, &expanders.Error{Message: err.Error(), Temporary: true}
	}
	return object, nil
}
