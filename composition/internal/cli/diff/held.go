package diff

import (
	"context"
	"maps"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

// warnOfHeldRevisions warns of each revision that would stay in use after an edit, and may read
// a field that the schema then lacks. The report cannot show that, since it shows the end of the
// rollout.
func (d *Differ) warnOfHeldRevisions(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(d.compositions)) {
		c := d.compositions[name]
		if !c.edited || !crdschema.Defines(c.Spec) {
			continue
		}
		if err := d.warnOfHeldIn(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (d *Differ) warnOfHeldIn(ctx context.Context, c *composition) error {
	crd, err := crdschema.ForComposition(c.Spec)
	if err != nil {
		return err
	}
	shape, err := crdschema.ShapeOf(crd, crd.Spec.Versions[0].Name)
	if err != nil {
		return err
	}
	revisions, err := d.revisionsInUse(ctx, c)
	if err != nil {
		return err
	}
	for _, r := range revisions {
		if len(shape.Lacks(r.Spec.Content)) == 0 {
			continue
		}
		// A revision that does not compile here has no program, and so counts as reading every field.
		program, _ := d.compileStored(ctx, r, compiler.APIOf(c.crd, crd))
		field := compiler.MissingField(r.Spec, program, shape)
		if field == "" {
			continue
		}
		warning := diag.Diagnostic{Severity: diag.Warning, Message: compiler.HeldRevision(r.Name, field)}
		if e, ok := d.edits[kube.Compositions.Ref("", c.Name)]; ok {
			warning.Position = e.document.Source.Field("spec", "schema").Place()
		}
		d.problems = append(d.problems, warning)
	}
	return nil
}

// revisionsInUse returns the revisions that facades would be on just after an edit: those that
// they select and, during a rollout, those that they are on now and that new ones start on.
func (d *Differ) revisionsInUse(ctx context.Context, c *composition) ([]*v1alpha1.CompositionRevision, error) {
	after, err := d.catalog(ctx, c)
	if err != nil {
		return nil, err
	}
	before, err := d.catalog(ctx, &composition{Composition: c.Composition, crd: c.crd})
	if err != nil {
		return nil, err
	}
	inWaves := c.Spec.Rollout != nil
	used := map[string]bool{}
	if inWaves && before.Stable() != nil {
		used[before.Stable().Name] = true
	}
	for _, j := range d.jobs {
		if j.composition != c {
			continue
		}
		// The facade's own status stands in for its Plan, which would cost a request.
		standing := revision.StandingOf(j.facade, nil)
		used[after.Choose(standing).Name()] = true
		if inWaves {
			used[standing.Move.Desired] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(after.All()), func(r *v1alpha1.CompositionRevision) bool { return !used[r.Name] }), nil
}
