package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/limits"
)

// fewNamespaces is how many namespaces are listed one by one. For more, the whole cluster is.
const fewNamespaces = 3

// job is a facade to diff.
type job struct {
	composition *composition
	// live is nil for a new facade. facade is as it would be stored.
	live, facade *kube.Object
	// touched says that the facade's spec or Context changes, or a facade nested in it may.
	touched bool
	// concerned says that the files are about the facade, so it is reported even if unchanged.
	concerned bool
	// guessed says that a parent renders the facade from values that are not known yet.
	guessed bool
	// depth counts the facades above it.
	depth int
}

// listFacades adds a job for each live facade of an edited Composition or Context. It then
// adds the facades above all jobs, which read their outputs.
func (d *Differ) listFacades(ctx context.Context) error {
	// contexts says, for each namespace whose Context is in the files, whether that changes.
	contexts := map[string]bool{}
	for ref, e := range d.edits {
		if isContext(ref) {
			contexts[ref.Namespace] = e.differs()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.compositions)) {
		c := d.compositions[name]
		namespaces := slices.Sorted(maps.Keys(contexts))
		if c.edited {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			facades, err := d.facadesOf(ctx, name, namespace)
			if err != nil {
				return err
			}
			for _, live := range facades {
				if d.jobs[live.Ref()] == nil {
					d.jobs[live.Ref()] = &job{composition: c, live: live, facade: live, concerned: true}
				}
			}
		}
	}
	namespaces := map[string]bool{}
	for _, j := range slices.Collect(maps.Values(d.jobs)) {
		j.touched = j.touched || contexts[j.facade.GetNamespace()]
		namespaces[j.facade.GetNamespace()] = true
		if err := d.addParents(ctx, j, limits.Nesting); err != nil {
			return err
		}
	}
	d.cluster.AllNamespaces = len(namespaces) > fewNamespaces || namespaces[""] && len(d.jobs) > fewNamespaces
	return nil
}

// addParents adds the facade that renders a job's facade, and so on upwards for at most room levels.
func (d *Differ) addParents(ctx context.Context, j *job, room int) error {
	if j.live == nil || room == 0 {
		return nil
	}
	ref, found := apply.NamedFacade(j.live)
	if !found {
		ref, found = kro.NamedInstance(j.live)
	}
	if !found {
		return nil
	}
	parent := d.jobs[ref]
	if parent == nil {
		kind, err := d.cluster.Kind(ctx, ref.GroupKind().WithVersion(""))
		c := d.compositions[crdName(kind)]
		if kube.IsUnknownKind(err) || err == nil && c == nil {
			return nil
		}
		var live *kube.Object
		if err == nil {
			live, err = d.cluster.Get(ctx, kind, ref.Namespace, ref.Name)
		}
		if err != nil {
			return fmt.Errorf("reading %s, which renders %s: %w", ref, j.live.Ref(), err)
		}
		if live == nil {
			return nil
		}
		parent = &job{composition: c, live: live, facade: live}
		d.jobs[ref] = parent
	}
	parent.touched = true
	err := d.addParents(ctx, parent, room-1)
	j.depth = parent.depth + 1
	return err
}
