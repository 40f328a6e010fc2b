package fault

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/segue-project/segue/api/v1alpha1"
)

// The parts of a script that has a named shard beside the default one, and their invariant.

const (
	defaultShard = ""
	namedShard   = "east"
)

// shardMoves are chosen from along with moves.
var shardMoves = []move{
	{14, (*author).moveFacade},
}

func (s *script) shards() []string {
	if s.sharded {
		return []string{defaultShard, namedShard}
	}
	return []string{defaultShard}
}

func (o *object) shard() string { return o.GetLabels()[v1alpha1.LabelShard] }

func (o *object) setShard(shard string) {
	next := labels.Merge(o.GetLabels(), labels.Set{v1alpha1.LabelShard: shard})
	if shard == defaultShard {
		delete(next, v1alpha1.LabelShard)
	}
	o.SetLabels(next)
}

// moveFacade gives a facade to the other shard, if it exists.
func (a *author) moveFacade() {
	facade := a.facade()
	to := namedShard
	if a.shardOf[facade] == namedShard {
		to = defaultShard
	}
	a.shardOf[facade] = to
	a.add(fmt.Sprintf("move %s to the shard %q", facade, to), func(w *world) error {
		return w.onLatest(facade, func(o *object) error {
			if o == nil {
				return nil
			}
			o.setShard(to)
			return w.update(o)
		})
	})
}

// nudgeConflicts triggers a reconcile of the facades that an object was in the way of. A shard
// does not watch the objects of another, so it retries with backoff, perhaps only once a minute.
func (w *world) nudgeConflicts(now state) (err error) {
	count, _ := w.history.progress()
	for _, facade := range w.script.facades {
		plan := now[planOf(facade)]
		if plan == nil || w.gapOf(now, facade) == "" {
			continue
		}
		if slices.ContainsFunc(plan.planStatus().Blockers, func(b v1alpha1.StageBlocker) bool { return b.Reason == v1alpha1.ReasonOwnershipConflict }) {
			err = errors.Join(err, w.annotate(facade, nudgeAnnotation, fmt.Sprint(count)))
		}
	}
	return err
}

// isRelabelled says whether a write has changed a child's shard, and nothing else.
func isRelabelled(before, after *object) bool {
	if before == nil || before.shard() == after.shard() {
		return false
	}
	others := func(o *object) map[string]string {
		return labels.Merge(o.GetLabels(), labels.Set{v1alpha1.LabelShard: ""})
	}
	return before.payload() == after.payload() && maps.Equal(others(before), others(after)) && maps.Equal(before.GetAnnotations(), after.GetAnnotations())
}

// checkShard checks that a child is written by the shard that holds its facade's Plan. Each shard
// gives a child its own label.
func (r *replay) checkShard(k *knowledge) {
	plan := r.now[planOf(k.key)]
	if plan != nil && plan.shard() != r.change.shard() {
		r.violates(oneShard, "is written by the shard %q while %q holds the Plan", r.change.shard(), plan.shard())
	}
}

// followHandover forgets what has been read for a facade when another shard may have taken it,
// since that shard's caches may be further behind.
func (r *replay) followHandover(k *knowledge, before *object) {
	moved := before != nil && before.shard() != r.change.shard()
	if moved {
		r.tally.add("handovers")
	}
	if moved || before == nil && r.script.sharded {
		k.floor = place{facade: k.first}
	}
}
