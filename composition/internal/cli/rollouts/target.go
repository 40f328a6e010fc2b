package rollouts

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/revision"
)

// find returns the revision that has a name or a sequence.
func (f *Fleet) find(word string) (*v1alpha1.CompositionRevision, error) {
	var known []string
	for _, r := range f.Catalog.All() {
		if r.Name == word || strconv.FormatInt(r.Rollout.Sequence, 10) == word {
			return r, nil
		}
		known = append(known, Label(r))
	}
	if len(known) == 0 {
		return nil, fmt.Errorf("the Composition %s has no revision: its spec has never been valid", f.Composition.Name)
	}
	return nil, fmt.Errorf("the Composition %s has no revision %q; it has %s", f.Composition.Name, word, strings.Join(known, ", "))
}

// previous returns the last revision that completed before the last edit. If that edit
// made no revision, as an invalid one does not, this may be the current revision.
func (f *Fleet) previous(ctx context.Context) (*v1alpha1.CompositionRevision, error) {
	candidates := f.Catalog.All()
	current := f.Catalog.Current()
	if current != nil {
		edited, err := f.editedSince(ctx, current)
		if err != nil {
			return nil, err
		}
		if len(edited) == 0 && f.hasContentOf(current) {
			candidates = candidates[1:]
		}
	}
	var best *v1alpha1.CompositionRevision
	for _, r := range candidates {
		// A revision that completed once may have failed in a later rollout.
		failed := r.Rollout.Phase == v1alpha1.RolloutRolledBack || r.Rollout.Phase == v1alpha1.RolloutHalted
		if !failed && r.Rollout.Completed > 0 && (best == nil || r.Rollout.Completed > best.Rollout.Completed) {
			best = r
		}
	}
	if best == nil {
		return nil, fmt.Errorf("the Composition %s has no earlier revision that completed: see its rollout history, and name one with --to-revision", f.Composition.Name)
	}
	return best, nil
}

func (f *Fleet) hasContentOf(r *v1alpha1.CompositionRevision) bool {
	spec := r.Spec
	spec.Content = f.Composition.Spec.Content
	return revision.Name(spec) == revision.Name(r.Spec)
}
