package sharding

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/segue-project/segue/composition/internal/shard"
)

const (
	// recheckInterval is how often it is worth asking whether a shard is vacant.
	recheckInterval = 3 * time.Second
	// A lease is left to the shard's own processes for restartTime if it is free, and
	// for failoverTime if it is not renewed.
	restartTime  = 5 * time.Second
	failoverTime = 3 * leaseDuration
	// borrowTime is how long a borrowed lease admits more work before it is released.
	borrowTime = time.Second
)

// vacancy is what has been seen of one shard's lease.
type vacancy struct {
	mu sync.Mutex
	// holder and renewed are the lease's last values that this process did not write.
	holder  string
	renewed time.Time
	// since is when those values were first seen, and checked when they were last seen.
	since, checked time.Time
	// taken is when this process borrowed the lease, or zero once it has released it.
	taken time.Time
	// working counts the calls that run under the borrowed lease.
	working sync.WaitGroup
}

func (v *vacancy) vacant() bool {
	patience := failoverTime
	if v.holder == "" {
		patience = restartTime
	}
	return v.checked.Sub(v.since) >= patience
}

// borrow runs do under the lease of a shard that no process serves, and says whether it
// did. It takes several calls, recheckInterval apart, to see that a shard is vacant.
func (l *Leases) borrow(ctx context.Context, name shard.Name, do func(context.Context) error) (ran bool, err error) {
	if name.Check() != nil {
		return true, do(ctx)
	}
	known, _ := l.vacancies.LoadOrStore(name, &vacancy{})
	v, _ := known.(*vacancy)
	taken, err := l.enter(ctx, name, v)
	if taken.IsZero() {
		return false, err
	}
	defer v.working.Done()
	borrowed := &term{}
	borrowed.renew(taken)
	ctx, cancel := context.WithDeadline(withBorrowedTerm(ctx, borrowed), taken.Add(renewDeadline))
	defer cancel()
	return true, do(ctx)
}

// enter adds the caller to those who work under a borrowed lease, and returns the time at
// which the lease was taken. It returns zero if the shard is not vacant.
func (l *Leases) enter(ctx context.Context, name shard.Name, v *vacancy) (time.Time, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.taken.IsZero() {
		taken, err := l.take(ctx, name, v)
		if !taken {
			return time.Time{}, err
		}
		time.AfterFunc(borrowTime, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.working.Wait()
			l.release(ctx, name)
			v.taken = time.Time{}
		})
	}
	v.working.Add(1)
	return v.taken, nil
}

// take takes the lease if the shard is vacant. The caller holds the vacancy's lock.
func (l *Leases) take(ctx context.Context, name shard.Name, v *vacancy) (bool, error) {
	if !v.vacant() && time.Since(v.checked) < recheckInterval {
		return false, nil
	}

	lock := l.lock(name)
	record, _, err := lock.Get(ctx)
	write := lock.Update
	if apierrors.IsNotFound(err) {
		record = &resourcelock.LeaderElectionRecord{}
		write = lock.Create
	} else if err != nil {
		return false, fmt.Errorf("reading the lease of %s: %w", name, err)
	}
	v.checked = time.Now()
	ours := record.HolderIdentity == l.identity
	if v.since.IsZero() || !ours && (record.HolderIdentity != v.holder || !record.RenewTime.Time.Equal(v.renewed)) {
		v.holder = record.HolderIdentity
		v.renewed = record.RenewTime.Time
		v.since = v.checked
	}
	if !v.vacant() {
		return false, nil
	}

	began := time.Now()
	now := metav1.NewTime(began.Truncate(time.Microsecond))
	record.HolderIdentity = l.identity
	record.AcquireTime, record.RenewTime = now, now
	record.LeaseDurationSeconds = int(leaseDuration / time.Second)
	if err := write(ctx, *record); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("taking the lease of %s: %w", name, err)
	}
	v.holder = ""
	v.renewed = now.Time
	v.taken = began
	return true, nil
}
