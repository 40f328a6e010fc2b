package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/render"
)

// Repairer finds and restores single children, apart from a stage's apply. Repairs, hooks and the
// onDelete stages need it. apply.Set documents its methods.
type Repairer interface {
	ForgetAbsent(ctx context.Context, entries []plan.Entry)
	FindChild(ctx context.Context, entry plan.Entry) (*kube.Object, error)
	Inherits(ctx context.Context, stage string, object *manifest.Object) (bool, error)
	Observe(ctx context.Context, entry plan.Entry) (apply.Observation, error)
	IsLastApplied(ctx context.Context, stage string, object *manifest.Object) bool
	Restore(ctx context.Context, object *manifest.Object) apply.Result
}

// HeldChild is the state of a child whose stage was not applied.
type HeldChild struct {
	Health health.Verdict
	// Drift is set if the child differs from what was last applied, and could not be restored.
	Drift v1alpha1.Drift
}

// repairHeldBack looks at the children of each stage that the run has not applied: one that
// is blocked, has failed to render, waits for approval, or has left the Composition. It
// restores those that someone has deleted or edited, if it can prove what was last applied.
func (s *scheduler) repairHeldBack(ctx context.Context) {
	if s.input.Repairer == nil || s.isLast(nil) {
		return
	}
	s.result.HeldChildren = map[kube.Ref]HeldChild{}
	renders := sync.OnceValue(func() map[string]render.Contribution { return s.renderFromLive(ctx) })
	for _, stage := range s.input.Inventory.Stages() {
		if slices.ContainsFunc(s.result.Stages, func(result StageResult) bool { return result.Name == stage && result.Applied }) {
			continue
		}
		// The Plan's text is tried first, since it costs no render.
		sources := []source{
			{objects: sync.OnceValue(func() []*manifest.Object { return s.renderer.ObjectsOf(ctx, s.input.Inventory.Text(stage)) })},
			{objects: func() []*manifest.Object { return objectsOf(renders()[stage]) }, isNew: true},
		}
		for _, entry := range s.input.Inventory.InStage(stage) {
			if entry.UID != "" && !entry.Hook {
				s.repairChild(ctx, entry, sources)
			}
		}
	}
}

// source is a place where the manifest that was last applied may be found.
type source struct {
	objects func() []*manifest.Object
	// isNew is set for a render that the stage's ancestors have not let through.
	isNew bool
}

func objectsOf(contribution render.Contribution) []*manifest.Object {
	if contribution.Output == nil {
		return nil
	}
	return contribution.Output.Objects
}

func (s *scheduler) repairChild(ctx context.Context, entry plan.Entry, sources []source) {
	observed, err := s.input.Repairer.Observe(ctx, entry)
	if err != nil {
		return // the child keeps its last status, and its stage reports the error in its turn
	}
	live := observed.Live
	if live != nil && !slices.Contains([]string{"", entry.Digest}, apply.DigestOf(live)) {
		// An apply has come after the status that the digest is from.
		entry.Digest = ""
		s.input.Inventory.RecordDigest(entry.Ref, "")
	}
	if observed.Drift != "" {
		live, err = s.restore(ctx, entry, observed, sources)
	} else if observed.Unverified {
		restored, _ := s.restore(ctx, entry, observed, sources) // nothing shows that it differs
		live = cmp.Or(restored, live)
	}

	switch {
	case err != nil:
		s.quotes.LearnRefusal(err, nil, observed.Live)
		what := map[v1alpha1.Drift]string{v1alpha1.DriftMissing: "is missing", v1alpha1.DriftEdited: "has drifted"}[observed.Drift]
		message := fmt.Sprintf("it %s, and is not restored while its stage is held back: %v", what, err)
		s.result.HeldChildren[entry.Ref] = HeldChild{Health: health.Verdict{State: health.Failed, Message: message}, Drift: observed.Drift}
	case live != nil:
		verdict := s.health(ctx, &manifest.Object{Ref: entry.Ref, Kind: observed.Kind, Policy: manifest.LivePolicy(live)}, live)
		if verdict.State != health.Ready && entry.Digest == "" {
			// The child may hold a value from a Secret that only a stage which is held back reads.
			// This run would not know to hide it.
			verdict.Message = "it is not healthy"
		}
		s.result.HeldChildren[entry.Ref] = HeldChild{Health: verdict}
	}
}

// restore returns the live object once it is as it was last applied.
func (s *scheduler) restore(ctx context.Context, entry plan.Entry, observed apply.Observation, sources []source) (*kube.Object, error) {
	if observed.Live == nil && entry.Digest == "" {
		return nil, apply.ErrNotLastApplied
	}
	if observed.Live == nil && !slices.Contains(s.program.StageNames(), entry.Stage) {
		return nil, errors.New("its stage has left the Composition")
	}
	for _, source := range sources {
		objects := source.objects()
		index := slices.IndexFunc(objects, func(object *manifest.Object) bool { return object.Ref == entry.Ref && !isShared(object) })
		// A digest leaves out the ignored fields, but a create sends them.
		if index < 0 || source.isNew && observed.Live == nil && len(objects[index].Policy.Ignored) > 0 {
			continue
		}
		result := s.input.Repairer.Restore(ctx, objects[index])
		switch {
		case errors.Is(result.Err, apply.ErrNotLastApplied):
			continue
		case result.Err == nil:
			s.result.reportAction(entry.Stage, objects[index], result.Action)
		case !errors.Is(result.Err, apply.ErrRunsOnce):
			s.result.Recheck = s.result.Recheck.Merge(writeProblem(result.Err).Requeue)
		}
		return result.Live, result.Err
	}
	return nil, apply.ErrNotLastApplied
}

// renderFromLive renders the stages that have passed nothing on, each from the live objects
// of its ancestors as they are, healthy or not. It applies nothing.
func (s *scheduler) renderFromLive(ctx context.Context) map[string]render.Contribution {
	contributions := maps.Clone(s.contributions)
	for _, stage := range s.program.Stages {
		if _, passedOn := contributions[stage.Name]; passedOn {
			continue
		}
		if contribution, ok := s.renderStageFromLive(ctx, stage, contributions); ok {
			contributions[stage.Name] = contribution
		}
	}
	return contributions
}

func (s *scheduler) renderStageFromLive(ctx context.Context, stage *compiler.Stage, contributions map[string]render.Contribution) (render.Contribution, bool) {
	request := render.Request{Stage: stage, Scope: scopeOf(stage.Ancestors, contributions), Purpose: render.ForLookAhead}
	output, problem := s.renderer.Render(ctx, request)
	if problem != nil {
		return render.Contribution{}, false
	}
	// A digest leaves out the ignored fields, so it does not prove that input has not shaped them.
	hasIgnored := slices.ContainsFunc(output.Objects, func(object *manifest.Object) bool { return len(object.Policy.Ignored) > 0 })
	if hasIgnored && s.validate(ctx, request, output) != nil {
		return render.Contribution{}, false
	}
	contribution := render.Contribution{Stage: stage.Name, Output: output}
	for _, object := range output.Objects {
		live := s.target.Current(ctx, stage.Name, object)
		if live == nil && !isShared(object) {
			live, _ = s.target.Child(ctx, object.Kind, object.Namespace, object.Name) // without it, a descendant may not render
		}
		contribution.Live = append(contribution.Live, live)
	}
	contribution.TeachSecrets(s.renderer.Secrets)
	return contribution, true
}

// recordDigests gives each applied child the digest that a later repair has to match. It runs
// last, when the most Secret values are known. A child that holds one gets none, because a
// guess at the value could be tested against it.
func (s *scheduler) recordDigests(ctx context.Context) {
	secrets := s.renderer.Secrets
	for _, stage := range s.result.Stages {
		for i, object := range stage.Objects {
			digest := object.entry.Digest
			// The entry of a stripped child has the digest that its annotation may lack.
			if object.Applied && !object.entry.Stripped {
				digest = apply.DigestOf(object.After)
			}
			keepsSecret := object.After != nil && object.Desired.Policy.KeepsLiveValues() && secrets.AreIn(object.After.Object)
			// An object that keeps its values may have the digest of a manifest that this run has
			// not seen, and that held one.
			isUnknown := object.Applied && object.Desired.Policy.KeepsLiveValues() && !object.Action.IsCreation() && !s.quotes.isPlain(object.After) &&
				(s.input.Repairer == nil || !s.input.Repairer.IsLastApplied(ctx, stage.Name, object.Desired))
			if keepsSecret || isUnknown || isShared(object.Desired) || secrets.AreIn(object.Desired.Content) {
				digest = ""
			}
			stage.Objects[i].entry.Digest = digest
			s.input.Inventory.RecordDigest(object.Desired.Ref, digest)
		}
	}
}
