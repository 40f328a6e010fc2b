package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
)

// member is a facade as its Composition sees it.
type member struct {
	facade *kube.Object
	// plan is nil until the facade's first pass.
	plan     *v1alpha1.Plan
	standing revision.Standing
	choice   revision.Choice
}

func (p *compositionPass) memberOf(facade *kube.Object) member {
	m := member{facade: facade, plan: planOf(facade.Ref(), p.served.kind.Resource, p.plans.Get)}
	m.standing = revision.StandingOf(facade, m.plan)
	m.choice = p.served.catalog.Choose(m.standing)
	return m
}

func (p *compositionPass) muster() {
	p.memo.mustered = cmp.Or(p.memo.mustered, time.Now())
	p.fleet = make([]member, len(p.facades))
	for i, facade := range p.facades {
		p.fleet[i] = p.memberOf(facade)
	}
}

func (p *compositionPass) moment() rollout.Moment {
	now := time.Now()
	return rollout.Moment{Now: now, Up: cmp.Or(p.memo.mustered, now), Paused: p.composition.Spec.Paused, Resume: p.composition.Annotations[v1alpha1.AnnotationResume]}
}

// advance takes the rollout a step further. What it decides is stored before any
// facade hears of it, by a write that fails if the revision has changed.
func (p *compositionPass) advance(ctx context.Context) error {
	if p.fleet == nil {
		return nil
	}
	for i, r := range p.served.catalog.All() {
		state := r.Rollout
		if i == 0 {
			state = p.step(r)
		} else if !rollout.Over(state.Phase) {
			state = rollout.End(state, v1alpha1.RolloutSuperseded)
		}
		if equality.Semantic.DeepEqual(state, r.Rollout) {
			continue
		}
		next := r.DeepCopy()
		next.Rollout = state
		if err := p.revisions.update(ctx, p.turn, next); err != nil {
			return err
		}
		if i == 0 && p.rollout != nil {
			for _, warning := range p.rollout.Empty {
				p.events.record(p.composition, pipeline.Event{Warning: true, Reason: "EmptyWave", Message: warning})
			}
		}
	}
	return nil
}

func (p *compositionPass) step(current *v1alpha1.CompositionRevision) v1alpha1.RolloutState {
	spec := p.composition.Spec.Rollout
	if spec == nil && p.problem != nil {
		return current.Rollout // an edit that makes no revision is no consent to this one
	} else if spec == nil {
		return rollout.End(current.Rollout, v1alpha1.RolloutComplete)
	}
	policy, err := rollout.Compile(*spec)
	if err != nil {
		return current.Rollout // the Composition's status has the fault, and nothing moves
	}
	var followers []rollout.Facade
	for _, m := range p.fleet {
		// A new facade starts elsewhere. A paused one is passed over, unless it has
		// moved: pausing a canary that looks bad must not let the rest go.
		known := m.plan != nil || slices.Contains(m.facade.GetFinalizers(), v1alpha1.Finalizer)
		if m.choice.Follows && known && !m.facade.Deleting() && (pipeline.PauseOf(m.facade) == "" || m.standing.Move.Desired == current.Name) {
			followers = append(followers, rollout.Facade{FacadeName: m.standing.FacadeName, Labels: m.facade.GetLabels(), Edited: m.edited(), Plan: m.plan})
		}
	}
	p.rollout = new(policy.Advance(current, followers, p.moment()))
	p.after = p.rollout.After
	return p.rollout.State
}

// wakeFacades publishes the revisions that the facades now choose, and wakes those
// for which anything has changed.
func (p *compositionPass) wakeFacades(ctx context.Context) error {
	if p.fleet == nil {
		return nil
	}
	catalog, needed := p.catalog(), map[string]bool{}
	for i := range p.fleet {
		m := &p.fleet[i]
		m.choice = catalog.Choose(m.standing)
		needed[m.choice.Name()] = true
	}
	if err := p.offer(ctx, slices.Collect(maps.Keys(needed))); err != nil {
		return err
	}
	before, now := p.memo.announced, p.served
	p.memo.announced = now
	all := !now.sameTerms(before)
	if !all && now.catalog.Same(before.catalog) && maps.Equal(now.programs, before.programs) {
		return nil
	}
	for _, m := range p.fleet {
		if !all && !concerns(m, before, now) {
			continue
		}
		if reader := p.facadeQueue.reader(m.facade.Ref()); m.pressing() {
			reader.Enqueue()
		} else {
			reader.EnqueueLowPriority()
		}
	}
	return nil
}

// edited returns when anyone but Segue last changed the facade.
func (m member) edited() (last time.Time) {
	for _, manager := range m.facade.Managers {
		if manager.Name != kube.UserAgent && manager.Time.After(last) {
			last = manager.Time
		}
	}
	return last
}

// pressing says that someone has made, edited or deleted the facade, and waits for it.
func (m member) pressing() bool {
	return m.plan == nil || !plan.Describes(m.plan, m.facade) || m.standing.Installed == "" && m.state() == metrics.Progressing
}

// concerns says whether a change to the revisions gives a facade anything to do.
// One whose choice has changed is woken even if its Plan agrees: a pass may be under way.
func concerns(m member, before, now *served) bool {
	earlier, choice := before.catalog.Choose(m.standing), now.catalog.Choose(m.standing)
	name := choice.Name()
	return earlier.Name() != name || earlier.Sequence != choice.Sequence || earlier.Problem != nil || choice.Problem != nil ||
		now.programs[name] != before.programs[name] || m.plan == nil || !plan.Describes(m.plan, m.facade) || m.plan.Status.DesiredRevision != name
}
