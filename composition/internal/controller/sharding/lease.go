package sharding

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/shard"
)

// The times are those of Kubernetes' own controllers. A holder stops writing when it has
// not renewed for renewDeadline, and others wait for leaseDuration. The difference is for the
// writes that are on their way.
const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewEvery    = 2 * time.Second
)

// Leases are the shards' leases, as one process takes them.
type Leases struct {
	client   coordinationv1.LeasesGetter
	identity string
	// own is the term of the lease that Lead takes. It is nil in a process that needs none.
	own atomic.Pointer[term]
	// vacancies maps a shard's name to its *vacancy.
	vacancies sync.Map
}

// NewLeases bounds each request, so that one without an answer does not cost the lease.
func NewLeases(config *rest.Config) (*Leases, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("naming this process for its lease: %w", err)
	}
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2
	client, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Leases{client: client, identity: host + "_" + string(uuid.NewUUID())}, nil
}

func (l *Leases) lock(name shard.Name) *resourcelock.LeaseLock {
	return &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: name.Lease()},
		Client:     l.client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: l.identity},
	}
}

// release frees a lease if this process holds it. After a failure it expires.
func (l *Leases) release(ctx context.Context, name shard.Name) {
	ctx = context.WithoutCancel(ctx)
	lock := l.lock(name)
	var err error
	// A renewal that was broken off may still land, and cause one conflict.
	for range 2 {
		var record *resourcelock.LeaderElectionRecord
		record, _, err = lock.Get(ctx)
		if err != nil || record.HolderIdentity != l.identity {
			break
		}
		record.HolderIdentity = ""
		if err = lock.Update(ctx, *record); err == nil {
			break
		}
	}
	if err != nil {
		log.FromContext(ctx).Info("Cannot release the lease, so it will expire", "lease", lock.Describe(), "cause", err.Error())
	}
}
