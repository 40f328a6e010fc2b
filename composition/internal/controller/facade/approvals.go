package facade

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision"
)

// approvals matches the Approvals of a Plan with the changes that wait for one.
type approvals struct {
	cache *store.Approvals
}

// policy returns nil if the Composition asks for no approval.
func (a approvals) policy(s *Scope, choice revision.Choice, previewer pipeline.Previewer) *pipeline.ApprovalPolicy {
	policy := s.Served.Operation.Approval
	if policy == "" || policy == v1alpha1.ApprovalNever {
		return nil
	}
	return &pipeline.ApprovalPolicy{
		Always: policy == v1alpha1.ApprovalAlways, DataLoss: policy == v1alpha1.ApprovalDataLoss, Previewer: previewer,
		Basis: fmt.Sprintf("%s/%d", choice.Name(), s.Facade.GetGeneration()),
		Find: func(digest string) types.UID {
			for _, approval := range a.unused(s) {
				if approval.Spec.Digest == digest {
					return approval.UID
				}
			}
			return ""
		},
	}
}

func (a approvals) unused(s *Scope) []*v1alpha1.Approval {
	return slices.DeleteFunc(a.cache.InNamespace(plan.Namespace(s.Request.Ref)), func(approval *v1alpha1.Approval) bool {
		return approval.Spec.Plan != s.inventory.Name || approval.Status.Phase == v1alpha1.ApprovalUsed || approval.DeletionTimestamp != nil
	})
}

// updatePhases shows on each Approval of the Plan whether it has been used. pending holds the
// changes that wait for one, or is nil.
func (a approvals) updatePhases(ctx context.Context, s *Scope, pending *v1alpha1.PendingApproval) error {
	if s.Plan == nil {
		return nil
	}
	for _, approval := range a.unused(s) {
		phase := v1alpha1.ApprovalNoMatch
		if s.Plan.Approved != nil && s.Plan.Approved.Last == approval.UID {
			phase = v1alpha1.ApprovalUsed
		} else if pending != nil && pending.Digest == approval.Spec.Digest {
			continue // it was created during this reconcile, and the next one uses it
		}
		if phase == approval.Status.Phase {
			continue
		}
		next := approval.DeepCopy()
		next.Status.Phase = phase
		if err := a.cache.UpdateStatus(ctx, s.Request.Reader, next); err != nil {
			return err
		}
	}
	return nil
}
