package diff

import (
	"cmp"
	"maps"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// effect is what a run would leave of one object, and how much of that is known.
type effect struct {
	// live and stage are nil for an object that is deleted.
	live   *kube.Object
	stage  *stageRun
	object *manifest.Object

	// changed says that the object, or a child of it, is not left as it is.
	changed bool
	// created says that the server has yet to give the object a UID and the like.
	created bool
	// statusPending says that the object's status is yet to change.
	statusPending bool
	// fieldsPending says that the object will have fields which it does not have now.
	fieldsPending bool

	// nested is the finding for a child that is a facade, if that is diffed.
	nested *finding
	// unready says that a child which is a facade is not Ready now.
	unready bool
}

// effects holds the effects that a run can see.
type effects struct {
	// own holds those of the run's stages.
	own map[kube.Ref]*effect
	// related holds those of the facades above and below it.
	related map[kube.Ref]*effect
}

// on returns nil for an object that would be left alone.
func (s effects) on(ref kube.Ref) *effect { return cmp.Or(s.own[ref], s.related[ref]) }

func (s effects) all() map[kube.Ref]*effect {
	all := maps.Clone(s.related)
	maps.Copy(all, s.own)
	return all
}

func (s effects) any(match func(*effect) bool) bool {
	for _, some := range []map[kube.Ref]*effect{s.own, s.related} {
		for _, e := range some {
			if match(e) {
				return true
			}
		}
	}
	return false
}

// record adds an effect of the run's own, and shows its object to getters.
func (r *run) record(e *effect) {
	r.effects.own[e.object.Ref] = e
	r.Overlay[e.object.Ref] = r.variation.of(e)
}

// recordRelated adds the effects of another facade's run. The run's own take precedence.
func (r *run) recordRelated(related map[kube.Ref]*effect) {
	for ref, e := range related {
		r.effects.related[ref] = e
		r.Overlay[ref] = r.variation.of(r.effects.on(ref))
	}
}
