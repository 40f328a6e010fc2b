package controller

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// gate returns nil if the Composition asks for no approval.
func (p *facadePass) gate(children apply.Set) *pipeline.ApprovalPolicy {
	policy := p.served.operation.Approval
	if policy == "" || policy == v1alpha1.ApprovalNever {
		return nil
	}
	return &pipeline.ApprovalPolicy{
		Always: policy == v1alpha1.ApprovalAlways, Previewer: children,
		Basis: fmt.Sprintf("%s/%d", p.choice.Name(), p.facade.GetGeneration()),
		Find: func(digest string) types.UID {
			for _, approval := range p.unusedApprovals() {
				if approval.Spec.Digest == digest {
					return approval.UID
				}
			}
			return ""
		},
	}
}

func (p *facadePass) unusedApprovals() []*v1alpha1.Approval {
	return slices.DeleteFunc(p.approvals.InNamespace(plan.Namespace(p.ref)), func(a *v1alpha1.Approval) bool {
		return a.Spec.Plan != p.draft.Name || a.Status.Phase == v1alpha1.ApprovalUsed || a.DeletionTimestamp != nil
	})
}

// answerApprovals tells each Approval of the Plan whether it has been used.
func (p *facadePass) answerApprovals(ctx context.Context) error {
	if p.stored == nil {
		return nil
	}
	for _, approval := range p.unusedApprovals() {
		phase := v1alpha1.ApprovalNoMatch
		if p.stored.Approved != nil && p.stored.Approved.Last == approval.UID {
			phase = v1alpha1.ApprovalUsed
		} else if pending := p.stored.Status.PendingApproval; pending != nil && pending.Digest == approval.Spec.Digest {
			continue // it has come during this pass, and brings another
		}
		if phase != approval.Status.Phase {
			next := approval.DeepCopy()
			next.Status.Phase = phase
			if err := p.approvals.updateStatus(ctx, p.turn, next); err != nil {
				return err
			}
		}
	}
	return nil
}
