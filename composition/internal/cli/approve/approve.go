// Package approve shows the changes that a facade needs approval for, and approves them.
// An Approval names the digest of what was shown, so it can approve nothing else.
package approve

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

const (
	// answerTimeout is how long the controller gets to act on an edit or an Approval.
	answerTimeout = 10 * time.Second
	// maxPrefixLength is how much of a generateName the server keeps, less one for the dash.
	maxPrefixLength = 57
)

var errNoAnswer = errors.New("the controller has not answered")

// ErrNoFacade says that the facade does not exist.
var ErrNoFacade = errors.New("there is no such facade")

// Request is a Plan that waits for an Approval.
type Request struct {
	facade kube.Ref
	plan   *v1alpha1.Plan
}

// Digest identifies the changes.
func (r *Request) Digest() string { return r.plan.Status.PendingApproval.Digest }

// Find returns the changes that a facade needs approval for. It gives the controller time
// to act on an edit that has just been made.
func Find(ctx context.Context, c *cluster.Cluster, kind kube.Kind, namespace, name string) (*Request, error) {
	r := &Request{facade: kind.Ref(namespace, name)}
	err := waitBriefly(ctx, c, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
		facade, err := c.Object(ctx, kind, namespace, name)
		if err != nil {
			return false, err
		} else if facade == nil {
			return false, ErrNoFacade
		}
		r.plan, err = c.Plan(ctx, kind, r.facade)
		return r.plan != nil && plan.Describes(r.plan, facade), err
	})
	if errors.Is(err, errNoAnswer) {
		return nil, fmt.Errorf("the controller has not acted on %s as it now is: see its status, and try again", r.facade)
	} else if err != nil {
		return nil, err
	}
	if r.plan.Status.PendingApproval != nil {
		return r, nil
	}
	ready := meta.FindStatusCondition(r.plan.Status.Conditions, v1alpha1.ConditionReady)
	if ready != nil {
		return nil, fmt.Errorf("%s waits for no approval: %s", r.facade, ready.Message)
	}
	return nil, fmt.Errorf("%s waits for no approval", r.facade)
}

// Approve creates the Approval and returns its name. The Plan owns it, so the two are
// deleted together.
func (r *Request) Approve(ctx context.Context, c *cluster.Cluster) (string, error) {
	approval := &v1alpha1.Approval{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    r.plan.Namespace,
			GenerateName: strings.TrimRight(r.plan.Name[:min(len(r.plan.Name), maxPrefixLength)], ".-") + "-",
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: v1alpha1.GroupVersion.String(), Kind: plan.Kind.Kind, Name: r.plan.Name, UID: r.plan.UID,
			}},
		},
		Spec: v1alpha1.ApprovalSpec{Plan: r.plan.Name, Digest: r.Digest()},
	}
	if err := c.Client.Create(ctx, approval); apierrors.IsForbidden(err) {
		return "", fmt.Errorf("you may not approve: ask someone who may create Approvals in the namespace %s: %w", r.plan.Namespace, err)
	} else if err != nil {
		return "", fmt.Errorf("creating the Approval: %w", err)
	}
	return approval.Name, nil
}

// Outcome waits briefly for the phase of an Approval. The phase is empty if the controller
// has not set it, or the user may not read the Approval.
func (r *Request) Outcome(ctx context.Context, c *cluster.Cluster, name string) (v1alpha1.ApprovalPhase, error) {
	var approval v1alpha1.Approval
	err := waitBriefly(ctx, c, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
		found, err := c.Get(ctx, kube.Approvals, r.plan.Namespace, name, &approval)
		return !found || approval.Status.Phase != "", err
	})
	if errors.Is(err, errNoAnswer) || apierrors.IsForbidden(err) {
		return "", nil
	}
	return approval.Status.Phase, err
}

// waitBriefly calls check until it is done, for at most answerTimeout. It opens a watch
// only if the first call is not enough, so an approver seldom needs the watch permission.
func waitBriefly(ctx context.Context, c *cluster.Cluster, check func(context.Context, *cluster.Cluster) (bool, error)) error {
	if done, err := check(ctx, c); done || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
	defer cancel()
	return c.Until(ctx, check)
}
