package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
)

func apiOf(crd *apiextensionsv1.CustomResourceDefinition) compiler.API {
	version, _ := crdschema.ReadVersion(crd)
	return compiler.API{Resource: crd.Spec.Names.Plural, Schema: crdschema.OpenAPI(crd, version.Name), ClusterScoped: crd.Spec.Scope == apiextensionsv1.ClusterScoped}
}

func (f *Forecast) compile(ctx context.Context, c *composition, api compiler.API) error {
	catalog, err := f.catalog(ctx, c)
	if err != nil {
		return err
	}
	definition, err := compiler.Resolve(ctx, library{f}, c.Spec, api)
	if err != nil {
		return err
	}
	spec := v1alpha1.CompositionRevisionSpec{Composition: c.Name, CRD: c.crd, Content: c.Spec.Content, Resolved: definition.Resolved(nil)}
	if like := catalog.Like(spec); like != nil {
		definition.Pin(like.Spec.Resolved)
	}
	program, validation := compiler.Compile(ctx, definition)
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
		return &objection{v1alpha1.ReasonValidationFailed, errors.New(strings.Join(validation.Errors(), "; "))}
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
func unusable(ctx context.Context, what string, validation compiler.Validation) error {
	return cmp.Or(context.Cause(ctx), fmt.Errorf("cannot compile %s on this machine: %s; if a gRPC expander is out of reach, forward its port, and add an ExpanderVersion with that endpoint to the files",
		what, strings.Join(validation.Errors(), "; ")))
}

type catalogKey struct {
	composition *composition
	next        *v1alpha1.CompositionRevision
}

// catalog returns a Composition's revisions, with the one that an edit adds.
func (f *Forecast) catalog(ctx context.Context, c *composition) (*revision.Catalog, error) {
	return once(f.snapshot, catalogKey{c, c.next}, func() (*revision.Catalog, error) {
		listed, err := f.list(ctx, f.client, kube.Revisions, "", "")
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
func (f *Forecast) programOf(ctx context.Context, c *composition, r *v1alpha1.CompositionRevision, kind kube.Kind) (*compiler.Program, error) {
	if r == c.next {
		return c.program, nil
	}
	return once(f.snapshot, r, func() (*compiler.Program, error) {
		definition, err := compiler.ResolveRevision(ctx, library{f}, r.Spec, compiler.API{Resource: kind.Resource, ClusterScoped: !kind.Namespaced})
		if err != nil {
			return nil, err
		}
		program, validation := compiler.Compile(ctx, definition)
		if validation.Retry {
			return nil, unusable(ctx, "the revision "+r.Name, validation)
		} else if program == nil {
			return nil, &objection{v1alpha1.ReasonCompositionUnavailable, fmt.Errorf("the revision %s cannot be used: %s", r.Name, strings.Join(validation.Errors(), "; "))}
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
		shape, err := crdschema.ShapeOf(crd, kind.Version)
		if err != nil {
			return "", err
		}
		return shape.Lacks(r.Spec.Content), nil
	})
}
