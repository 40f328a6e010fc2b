package facade

import (
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
)

// timeoutScope says what a request that times out stops. Until the Plan shows a failure, that is
// the whole reconcile, so that the facade tells of it at once. From then on it is only the stage,
// so that the stages which do not depend on it go on.
func timeoutScope(stored *v1alpha1.Plan) apply.TimeoutScope {
	hasFailed := func(blocker v1alpha1.StageBlocker) bool { return blocker.Failed }
	if stored != nil && slices.ContainsFunc(stored.Status.Blockers, hasFailed) {
		return apply.StopStage
	}
	return apply.StopFacade
}
