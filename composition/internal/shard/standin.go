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
)

// vacancy is what has been seen of one shard's lease.
type vacancy struct {
	mu sync.Mutex
	// holder and renewed have been the lease's from since to checked, but for this
	// process's own turns.
	holder         string
	renewed        time.Time
	since, checked time.Time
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
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.vacant() && time.Since(v.checked) < Recheck {
		return false, nil
	}

	lock := l.lock(shard)
	record, _, err := lock.Get(ctx)
	take := lock.Update
	if apierrors.IsNotFound(err) {
		record, take = &resourcelock.LeaderElectionRecord{}, lock.Create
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

	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	now := metav1.NewTime(time.Now().Truncate(time.Microsecond))
	record.HolderIdentity, record.AcquireTime, record.RenewTime = l.identity, now, now
	record.LeaseDurationSeconds = int(leaseDuration / time.Second)
	if err := take(ctx, *record); apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("taking the lease of %s: %w", shard, err)
	}
	v.holder, v.renewed = "", now.Time
	defer l.release(ctx, shard)
	return true, do(ctx)
}
