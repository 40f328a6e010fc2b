package shard

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// Recheck is how often it is worth asking whether a shard is vacant.
	Recheck = 3 * time.Second
	// A lease is left to the shard's own processes for restartTime if it is free, and
	// for failoverTime if it is not renewed.
	restartTime  = 5 * time.Second
	failoverTime = 3 * leaseDuration
	// turnTime is how long one taking of a lease admits more work.
	turnTime = time.Second
)

// vacancy is what has been seen of one shard's lease.
type vacancy struct {
	mu sync.Mutex
	// holder and renewed have been the lease's from since to checked, but for this
	// process's own turns.
	holder         string
	renewed        time.Time
	since, checked time.Time
	// taken is when this process took the lease, or zero once it has let go. working
	// counts what runs under it.
	taken   time.Time
	working sync.WaitGroup
}

func (v *vacancy) vacant() bool {
	patience := failoverTime
	if v.holder == "" {
		patience = restartTime
	}
	return v.checked.Sub(v.since) >= patience
}

// StandIn runs do under the lease of a shard that no process serves, and says whether
// it did. It takes several calls, Recheck apart, to see that a shard is vacant.
func (l *Leases) StandIn(ctx context.Context, shard Name, do func(context.Context) error) (stood bool, err error) {
	if shard.Check() != nil {
		return true, do(ctx)
	}
	known, _ := l.vacancies.LoadOrStore(shard, &vacancy{})
	v, _ := known.(*vacancy)
	taken, err := l.enter(ctx, shard, v)
	if taken.IsZero() {
		return false, err
	}
	defer v.working.Done()
	ctx, cancel := context.WithDeadline(ctx, taken.Add(renewDeadline))
	defer cancel()
	return true, do(ctx)
}

// enter joins those who work under a shard's lease, and returns when that was taken.
// It returns zero if the shard is not vacant.
func (l *Leases) enter(ctx context.Context, shard Name, v *vacancy) (time.Time, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.taken.IsZero() {
		if taken, err := l.take(ctx, shard, v); !taken {
			return time.Time{}, err
		}
		time.AfterFunc(turnTime, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.working.Wait()
			l.release(ctx, shard)
			v.taken = time.Time{}
		})
	}
	v.working.Add(1)
	return v.taken, nil
}

// take needs the vacancy's lock.
func (l *Leases) take(ctx context.Context, shard Name, v *vacancy) (bool, error) {
	if !v.vacant() && time.Since(v.checked) < Recheck {
		return false, nil
	}

	lock := l.lock(shard)
	record, _, err := lock.Get(ctx)
	write := lock.Update
	if apierrors.IsNotFound(err) {
		record, write = &resourcelock.LeaderElectionRecord{}, lock.Create
	} else if err != nil {
		return false, fmt.Errorf("reading the lease of %s: %w", shard, err)
	}
	v.checked = time.Now()
	ours := record.HolderIdentity == l.identity
	if v.since.IsZero() || !ours && (record.HolderIdentity != v.holder || !record.RenewTime.Time.Equal(v.renewed)) {
		v.holder, v.renewed, v.since = record.HolderIdentity, record.RenewTime.Time, v.checked
	}
	if !v.vacant() {
		return false, nil
	}

	began := time.Now()
	now := metav1.NewTime(began.Truncate(time.Microsecond))
	record.HolderIdentity, record.AcquireTime, record.RenewTime = l.identity, now, now
	record.LeaseDurationSeconds = int(leaseDuration / time.Second)
	if err := write(ctx, *record); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("taking the lease of %s: %w", shard, err)
	}
	v.holder, v.renewed, v.taken = "", now.Time, began
	return true, nil
}
