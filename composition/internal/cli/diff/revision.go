package diff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
	"github.com/segue-project/segue/composition/internal/target/dryrun"
)

// compile gives an edited Composition its next revision. A refusal is a *diag.Diagnostic.
func (d *Differ) compile(ctx context.Context, c *composition, api compiler.API) error {
	catalog, err := d.catalog(ctx, c)
	if err != nil {
		return err
	}
	definition, err := compiler.Resolve(ctx, library{d}, c.Spec, api)
	if err != nil {
		return err
	}
	candidate := compiler.NewCandidate(ctx, c.Name, c.crd, definition, catalog)
	if candidate.Validation.Retry {
		return cannotCompileHere(ctx, "the Composition "+c.Name, candidate.Validation)
	}
	for _, written := range d.project.Compositions {
		if written.Name == c.Name {
			d.problems = append(d.problems, d.problemsIn(ctx, written, candidate, catalog, api)...)
		}
	}
	problem := candidate.Check(catalog)
	if problem != nil {
		return problem
	}

	// The report shows the end of the rollout. One that was rolled back has ended already.
	next := candidate.Revision
	current := cmp.Or(catalog.Current(), next)
	next.Rollout = current.Rollout
	if current.Name != next.Name || current.Rollout.Phase != v1alpha1.RolloutRolledBack {
		next.Rollout = rollout.End(v1alpha1.RolloutState{Sequence: current.Rollout.Sequence + 1}, v1alpha1.RolloutComplete)
	}
	c.next = next
	c.program = candidate.Program
	return nil
}

// problemsIn returns what is wrong with a Composition of the files, at its positions there.
func (d *Differ) problemsIn(ctx context.Context, written *offline.Composition, candidate compiler.Candidate, catalog *revision.Catalog, api compiler.API) diag.List {
	var problems diag.List
	if len(candidate.Validation.Diagnostics) > 0 {
		// Compiling the file's own copy gives them their positions.
		_, problems = written.Compile(ctx, library{d}, api)
	}
	misspelt := compiler.MisspeltRules(written.Spec.Readiness, func(gvk runtimeschema.GroupVersionKind) []string {
		kind, err := d.cluster.KindWith(ctx, d.crds, gvk)
		if unknown, ok := errors.AsType[*kube.UnknownKindError](err); ok {
			return unknown.Served
		}
		// A kind that cannot be looked up is taken to be served.
		return []string{cmp.Or(gvk.Version, kind.Version)}
	})
	return slices.Concat(problems, written.Locate(candidate.UnknownNames(catalog)), written.Locate(misspelt))
}

// cannotCompileHere is the error for stages that are out of this machine's reach. It ends
// the command, since it says nothing of what the controller can do.
func cannotCompileHere(ctx context.Context, what string, validation compiler.Validation) error {
	return cmp.Or(context.Cause(ctx), fmt.Errorf("cannot compile %s on this machine: %s; if a gRPC expander is out of reach, forward its port, and add an ExpanderVersion with that endpoint to the files",
		what, strings.Join(validation.Errors(), "; ")))
}

type catalogKey struct {
	composition *composition
	next        *v1alpha1.CompositionRevision
}

// catalog returns a Composition's revisions, with the one that an edit adds.
func (d *Differ) catalog(ctx context.Context, c *composition) (*revision.Catalog, error) {
	return dryrun.Once(d.cluster, catalogKey{c, c.next}, func() (*revision.Catalog, error) {
		all, err := listAll[v1alpha1.CompositionRevision](ctx, d, kube.Revisions)
		if err != nil {
			return nil, fmt.Errorf("listing the revisions: %w", err)
		}
		if c.next != nil {
			all = slices.DeleteFunc(all, func(r *v1alpha1.CompositionRevision) bool { return r.Name == c.next.Name })
			all = append(all, c.next)
		}
		return revision.NewCatalog(c.Composition, c.crd, all), nil
	})
}

// compiled is a revision that is ready to run.
type compiled struct {
	revision *v1alpha1.CompositionRevision
	program  *compiler.Program
	// view is of the facade's CRD as it would be.
	view crdschema.View
	// missingField is a field that the revision may read and the CRD would not have, or is empty.
	missingField string
}

type compiledKey struct{ revision *v1alpha1.CompositionRevision }

// compileRevision compiles each revision once. One that cannot be used is a *diag.Diagnostic.
func (d *Differ) compileRevision(ctx context.Context, c *composition, r *v1alpha1.CompositionRevision, kind kube.Kind) (*compiled, error) {
	return dryrun.Once(d.cluster, compiledKey{r}, func() (*compiled, error) {
		crd, err := d.facadeCRD(ctx, c.crd)
		if err != nil {
			return nil, err
		}
		program := c.program
		if r != c.next {
			program, err = d.compileStored(ctx, r, compiler.APIOf(c.crd, crd))
		}
		if err != nil {
			return nil, err
		}
		shape, err := crdschema.ShapeOf(crd, kind.Version)
		if err != nil {
			return nil, err
		}
		return &compiled{revision: r, program: program, view: shape.For(r.Spec.Content), missingField: compiler.MissingField(r.Spec, program, shape)}, nil
	})
}

func (d *Differ) compileStored(ctx context.Context, r *v1alpha1.CompositionRevision, api compiler.API) (*compiler.Program, error) {
	definition, err := compiler.ResolveRevision(ctx, library{d}, r.Spec, api)
	if err != nil {
		return nil, err
	}
	program, validation := compiler.Compile(ctx, definition)
	switch {
	case validation.Retry:
		return nil, cannotCompileHere(ctx, "the revision "+r.Name, validation)
	case program == nil:
		return nil, pipeline.UnusableRevision(r.Name, strings.Join(validation.Errors(), "; "), false)
	}
	return program, nil
}
