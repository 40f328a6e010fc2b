package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/events"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/controller/strays"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/shard"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// process is all that runs while a process leads its shard.
type process struct {
	shard       shard.Name
	client      *kube.Client
	continuity  *tracker.Continuity
	strays      *strays.Finder
	events      *events.Recorder
	tracker     *tracker.Tracker
	caches      []cache
	controllers []queue.Controller
}

type cache interface {
	Run(context.Context)
	WaitForSync(context.Context) error
}

// run returns when no reconcile is under way any more: after ctx has ended, or with
// tracker.ErrRewound.
func (p *process) run(ctx context.Context) error {
	stopEvents := p.events.Start()
	defer stopEvents()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return p.continuity.Run(ctx, p.client) })
	group.Go(func() error { return p.reconcile(ctx) })
	return group.Wait()
}

// reconcile starts the controllers once the caches have synced, and runs them until ctx ends.
func (p *process) reconcile(ctx context.Context) error {
	waits := []func(context.Context) error{p.tracker.Start}
	for _, cache := range p.caches {
		go cache.Run(ctx)
		waits = append(waits, cache.WaitForSync)
	}
	for _, waitForSync := range waits {
		if waitForSync(ctx) != nil {
			return nil //nolint:nilerr // they fail only when the controller is stopping
		}
	}
	log.FromContext(ctx).Info("Segue is running", "shard", string(p.shard))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		p.strays.Run(ctx)
		return nil
	})
	for _, controller := range p.controllers {
		group.Go(func() error { return controller.Run(ctx) })
	}
	return group.Wait()
}

// requireCRDs fails unless Segue's kinds can be listed. It allows a little time for CRDs
// that were applied a moment ago. Each kind has that time to itself, so that a slow or
// unreliable API server does not end a process that is making progress.
func requireCRDs(ctx context.Context, list func(context.Context, kube.Kind) error) error {
	for _, kind := range []kube.Kind{kube.Compositions, store.FacadeKind, kube.Contexts, plan.Kind, kube.Revisions, kube.Approvals} {
		var cause error
		err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 15*time.Second, true, func(poll context.Context) (bool, error) {
			err := list(poll, kind)
			if err != nil && poll.Err() == nil {
				cause = fmt.Errorf("cannot list %s: %w", kind.GroupVersionResource().GroupResource(), err)
			}
			return err == nil, nil
		})
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%w; check the kubeconfig, and apply Segue's CRDs from config/crd/bases", cmp.Or(cause, err))
		}
	}
	return nil
}

func (p *process) tryList(ctx context.Context, kind kube.Kind) error {
	return p.client.Visit(ctx, kind, "", v1alpha1.LabelFacadeCRD, func(*kube.Object) bool { return false })
}
