package sharding

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/ptr"

	"github.com/segue-project/segue/composition/internal/shard"
)

var errLost = errors.New("another process may be working in this one's place")

// Lead waits for a shard's lease, and runs work until that returns or the lease is
// lost, which is an error. It returns nil if ctx ends first.
func (l *Leases) Lead(ctx context.Context, name shard.Name, work func(context.Context) error) error {
	ctx, stopWork := context.WithCancelCause(ctx)
	defer stopWork(nil)
	own := &term{}
	l.own.Store(own)
	lost := func() {
		own.revoke()
		stopWork(errLost)
	}
	lock := &promptLock{LeaseLock: l.lock(name), term: own, lost: lost}
	elected := make(chan struct{})
	// The elector's own release would come before the work has stopped.
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Name: name.Lease(), Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: renewEvery,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) { close(elected) }, OnStoppedLeading: lock.lost},
	})
	if err != nil {
		return err
	}
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	over := make(chan struct{})
	go func() {
		defer close(over)
		elector.Run(election)
	}()

	select {
	case <-elected:
		err = work(ctx)
	case <-ctx.Done():
	}
	if errors.Is(context.Cause(ctx), errLost) {
		err = fmt.Errorf("the lease %s is lost: %w", lock.Describe(), errLost)
	}
	resign()
	<-over
	own.revoke()
	if lock.tried {
		l.release(ctx, name)
	}
	return err
}

// promptLock is a lease whose release is seen at once, not at the next poll. Only
// the elector's goroutine uses it.
type promptLock struct {
	*resourcelock.LeaseLock

	// term is renewed by each write that succeeds.
	term *term
	// lost is called when another process turns out to have had what this one held.
	lost func()
	// tried says that a write to take the lease has been sent.
	tried bool
	// held says that such a write has succeeded.
	held bool
	// deposed says that the lease has since been another's. The elector would take it back.
	deposed bool
	// silentSince is the last renewal of a holder that has since missed some.
	silentSince time.Time
}

// Get returns only when no other process keeps the lease renewed.
func (p *promptLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	for {
		record, raw, err := p.LeaseLock.Get(ctx)
		switch {
		case p.held && p.interrupted(record, err):
			p.deposed = true
			p.lost()
			return nil, nil, errLost
		case err != nil, record.HolderIdentity == "", record.HolderIdentity == p.Identity():
			return record, raw, err
		case record.RenewTime.Time.Equal(p.silentSince), !p.watch(ctx, record.RenewTime.Time):
			p.silentSince = record.RenewTime.Time
			return record, raw, nil
		}
	}
}

// interrupted takes the result of reading the lease, and says whether another process may have
// worked since this one took it. Such a process may have released the lease again. To take it
// back would let the reconciles that began before go on with what they read then.
func (p *promptLock) interrupted(record *resourcelock.LeaderElectionRecord, err error) bool {
	if apierrors.IsNotFound(err) {
		return p.term.over()
	}
	return err == nil && record.HolderIdentity != p.Identity()
}

// watch says whether the lease has changed since a renewal. It returns when the lease
// is released, or else when the client's time limit ends the watch.
func (p *promptLock) watch(ctx context.Context, renewed time.Time) (changed bool) {
	watcher, err := p.Client.Leases(p.LeaseMeta.Namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", p.LeaseMeta.Name).String(),
	})
	if err != nil {
		return false // the elector's polling will do
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if lease, ok := event.Object.(*coordinationv1.Lease); ok {
			if ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
				return true
			}
			changed = changed || lease.Spec.RenewTime != nil && !lease.Spec.RenewTime.Time.Equal(renewed)
		}
	}
	return changed
}

// Create implements resourcelock.Interface.
func (p *promptLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return p.write(ctx, record, p.LeaseLock.Create)
}

// Update implements resourcelock.Interface.
func (p *promptLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return p.write(ctx, record, p.LeaseLock.Update)
}

func (p *promptLock) write(ctx context.Context, record resourcelock.LeaderElectionRecord, send func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if p.deposed {
		return errLost
	}
	if !p.held {
		// The elector read its clock before Get waited.
		record.AcquireTime, record.RenewTime = metav1.Now(), metav1.Now()
	}
	p.tried = true
	sent := time.Now()
	if err := send(ctx, record); err != nil {
		return err
	}
	p.held = true
	p.term.renew(sent)
	return nil
}
