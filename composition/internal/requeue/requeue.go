// Package requeue says when an object is to be reconciled again, and why.
//
// Waiting is a result and not an error. Most waits need no requeue at all, because a
// watch shows when they end.
package requeue

import (
	"cmp"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Cause is why another reconcile is needed.
type Cause string

// The causes.
const (
	// CacheNotSynced means that the first list of a kind has not arrived.
	CacheNotSynced Cause = "CacheNotSynced"
	// StaleRead means that an object has changed since the reconcile read it.
	StaleRead Cause = "StaleRead"
	// NoRenderSlot means that other renders take all the room.
	NoRenderSlot Cause = "NoRenderSlot"
	// NotApproved means that a deletion came up after the stage had asked for approval.
	NotApproved Cause = "NotApproved"
	// RequestFailed means that the API server, a registry or an expander gave an error.
	RequestFailed Cause = "RequestFailed"
	// Unwatched means that no watch will show when the wait ends.
	Unwatched Cause = "Unwatched"
	// RenderTimeLimit means that a render ran out of time, as it can on a busy machine.
	RenderTimeLimit Cause = "RenderTimeLimit"
	// StageTimeout means that a stage which waits will run into its timeout.
	StageTimeout Cause = "StageTimeout"
	// FieldConflict means that the repair of a child is slowed down, because another
	// controller keeps undoing it.
	FieldConflict Cause = "FieldConflict"
	// WriteNotCached means that a write has succeeded, and that the cache does not show it yet.
	WriteNotCached Cause = "WriteNotCached"
	// RevisionPending means that the revision which a facade needs has not been made or
	// compiled yet.
	RevisionPending Cause = "RevisionPending"
	// OtherShard means that another shard has yet to hand the facade over.
	OtherShard Cause = "OtherShard"
	// ShardRecheck means that a facade waits for a shard which may have no process.
	ShardRecheck Cause = "ShardRecheck"
	// RolloutTimer means that a rollout waits for a soak time or a deadline to end.
	RolloutTimer Cause = "RolloutTimer"
	// ForegroundDeletion means that a teardown waits for a workload's Pods to go.
	ForegroundDeletion Cause = "ForegroundDeletion"
	// RelatedFacade means that another facade has to act first, and may do so without a write.
	RelatedFacade Cause = "RelatedFacade"
	// EarlierHook means that a change to a chart waits, for a limited time, for a hook of the change before it.
	EarlierHook Cause = "EarlierHook"
	// StorageMigration means that facades are still to be stored in their kind's new version.
	StorageMigration Cause = "StorageMigration"
	// CertificateCheck means that a CRD is compared with the webhook's authorities from time to time.
	CertificateCheck Cause = "CertificateCheck"
	// StatusPaced means that a status has progress to show, and has been written too recently.
	StatusPaced Cause = "StatusPaced"
)

// Requeue asks for another reconcile. The zero value asks for none: the object is
// reconciled when something that it read changes.
type Requeue struct {
	// Cause is the most urgent of the reasons.
	Cause Cause
	// Soon says that the reconcile met a race that should be over in a moment. What it
	// found is not worth reporting, unless the race goes on.
	Soon bool
	// Backoff asks for another try after a pause that grows with each try.
	Backoff bool
	// After, if it is not zero, is the longest that the next reconcile may be away.
	After time.Duration
}

// Soon is the requeue after a race.
func Soon(cause Cause) Requeue { return Requeue{Cause: cause, Soon: true} }

// WithBackoff is the requeue for a wait whose end no watch will show.
func WithBackoff(cause Cause) Requeue { return Requeue{Cause: cause, Backoff: true} }

// After is the requeue for a wait whose length is known.
func After(wait time.Duration, cause Cause) Requeue { return Requeue{Cause: cause, After: wait} }

// ForError returns the requeue after a read or a write that failed.
func ForError(err error) Requeue {
	switch {
	case err == nil:
		return Requeue{}
	case errors.Is(err, kube.ErrNotSynced):
		return Soon(CacheNotSynced)
	case errors.Is(err, kube.ErrStale):
		return Soon(StaleRead)
	default:
		return WithBackoff(RequestFailed)
	}
}

// IsRace says whether an error only means that the reconcile has to read again.
func IsRace(err error) bool { return errors.Is(err, kube.ErrStale) || apierrors.IsConflict(err) }

// IsZero says whether no requeue is asked for.
func (r Requeue) IsZero() bool { return !r.Soon && !r.Backoff && r.After == 0 }

// Merge returns a requeue that comes no later than either of the two.
func (r Requeue) Merge(other Requeue) Requeue {
	merged := Requeue{Cause: r.Cause, Soon: r.Soon || other.Soon, Backoff: r.Backoff || other.Backoff, After: cmp.Or(r.After, other.After)}
	if other.After != 0 {
		merged.After = min(merged.After, other.After)
	}
	if other.urgency() > r.urgency() {
		merged.Cause = other.Cause
	}
	return merged
}

// AsBackoff returns the requeue for a race that has lasted so long that it was reported.
// It is retried like a failure from then on.
func (r Requeue) AsBackoff() Requeue {
	return Requeue{Cause: r.Cause, Backoff: r.Backoff || r.Soon, After: r.After}
}

func (r Requeue) urgency() int {
	switch {
	case r.Soon && r.Cause == CacheNotSynced:
		return 4 // no other race can end before the cache has synced
	case r.Soon:
		return 3
	case r.Backoff:
		return 2
	case r.After != 0:
		return 1
	default:
		return 0
	}
}
