package pipeline

import (
	"context"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/health"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/render"
)

// closeGate runs before a stage is applied. For the gate OnChange, it returns a digest of the
// stage's manifests. If they have changed, it forgets that the stage has been healthy. That is
// stored with the inventory before the apply, so no crash lets an untried change through.
func (s *scheduler) closeGate(ctx context.Context, request render.Request, output *render.Output) (manifests string) {
	stage := request.Stage
	if stage.Gate == v1alpha1.GateOnChange {
		manifests = manifestsDigest(output, request.Scope)
	}
	healthyWith := s.input.Inventory.HealthyWith(stage.Name)
	if healthyWith != "" && (healthyWith != manifests || s.changesAManifest(ctx, stage.Name, output)) {
		s.input.Inventory.SetHealthyWith(stage.Name, "")
	}
	return manifests
}

func manifestsDigest(output *render.Output, scope render.Scope) string {
	fingerprint := output.Fingerprinter(scope)
	var parts []any
	for _, object := range output.Objects {
		if object.Policy.KeepsLiveValues() {
			parts = append(parts, object.Ref) // its content may differ in every render
		} else {
			parts = append(parts, fingerprint(object.WithoutIgnored()))
		}
	}
	return kube.Digest(parts)
}

// changesAManifest finds the changes that manifestsDigest hides: those of a Secret's value.
func (s *scheduler) changesAManifest(ctx context.Context, stage string, output *render.Output) bool {
	return s.input.Repairer != nil && slices.ContainsFunc(output.Objects, func(object *manifest.Object) bool {
		if object.Policy.KeepsLiveValues() || s.target.Current(ctx, stage, object) != nil {
			return false
		}
		// While the kind is not watched, as just after a restart, nothing is applied either.
		return s.canWatch(ctx, object.Kind, object.Ref) && !s.input.Repairer.IsLastApplied(ctx, stage, object)
	})
}

// unhealthyValues returns the paths of a stage's objects that are not healthy.
func unhealthyValues(stage string, objects []ObjectResult) [][]string {
	var paths [][]string
	for _, object := range objects {
		if object.Health.State != health.Ready {
			paths = append(paths, pathsOf(stage, object.Desired)...)
		}
	}
	return paths
}

// mayReadUnsettled says whether a stage may read a child that is not healthy, and that its gate
// has let through. Such a stage may leave an object out only until the child recovers. A getter
// can read any child from the cluster.
func (s *scheduler) mayReadUnsettled(stage *compiler.Stage) bool {
	isUnsettled := func(ancestor string) bool { return len(s.unsettled[ancestor]) > 0 }
	return mayRead(stage, s.unsettled) || stage.Description.ValuesOnly && slices.ContainsFunc(stage.Ancestors, isUnsettled)
}

// onlyAwaitHandOver says whether a stage has no problem other than a wait for a hand-over.
func onlyAwaitHandOver(problems []diag.Diagnostic) bool {
	return !slices.ContainsFunc(problems, func(problem diag.Diagnostic) bool { return problem.Code != diag.AwaitsHandOver })
}

// passesGate says whether the descendants of a stage that has been applied may go on.
// manifests is what closeGate returned.
func (s *scheduler) passesGate(stage, manifests string, problems []diag.Diagnostic) bool {
	if len(problems) == 0 {
		s.input.Inventory.SetHealthyWith(stage, manifests)
		return true
	}
	_, passedOn := s.contributions[stage]
	if passedOn && onlyAwaitHandOver(problems) {
		// The giver may be a descendant, or may get its new spec from one.
		s.awaitsHandOver = true
		return true
	}
	onlyUnhealthy := !slices.ContainsFunc(problems, func(problem diag.Diagnostic) bool {
		return problem.Code != diag.ChildNotReady && problem.Code != diag.ChildFailed
	})
	return passedOn && onlyUnhealthy && manifests != "" && s.input.Inventory.HealthyWith(stage) == manifests
}
