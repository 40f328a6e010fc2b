package apply

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// freeRepairs is how many repairs in a row are made without a pause.
	freeRepairs = 8
	// After those, the pause before each repair starts at firstPause and doubles.
	firstPause   = time.Second
	longestPause = 5 * time.Minute
	// stableAfter is how long a slowed repair has to last before the facade may be Ready.
	stableAfter = 3 * time.Second
	// resetAfter is how long a repair has to last to end its streak.
	resetAfter = 30 * time.Second
)

// Repairs remembers the recent writes of unchanged manifests, so that a conflict with another
// controller slows down. The zero value is ready for concurrent use.
type Repairs struct {
	// now is time.Now if it is nil.
	now func() time.Time
	// digests stands in for the annotation of the children that the server strips it from.
	digests strippedDigests

	mu      sync.Mutex
	streaks map[kube.Ref]*streak
	// replaced holds when Segue deleted each child that it has lately replaced.
	replaced map[types.UID]time.Time
	// lastExpiry is when old records were last dropped.
	lastExpiry time.Time
}

// streak is consecutive writes of one manifest to one object.
type streak struct {
	digest string
	count  int
	last   time.Time
	// undone says that someone has undone the last write, and undoneBy who, if that is known.
	undone   bool
	undoneBy string
}

// FieldConflictError says that someone keeps undoing what Segue applies.
type FieldConflictError struct {
	// Manager is the other field manager. It is empty if that is not known, as when the child
	// is deleted.
	Manager string
	// Wait is how long it is until there is something to do.
	Wait time.Duration
}

func (e *FieldConflictError) Error() string {
	if e.Manager == "" {
		return "something keeps deleting it or removing its fields, so Segue restores it less and less often: stop that, or take the object out of the template"
	}
	return fmt.Sprintf("the field manager %q keeps changing it, so Segue restores it less and less often: stop that, or list the field in the annotation ignore-fields", e.Manager)
}

func (r *Repairs) clock() time.Time {
	if r.now != nil {
		return r.now()
	}
	return time.Now()
}

// allow is called before a write to an object that is not as it was applied. It returns a
// *FieldConflictError if the write has to wait. editor is who last changed the object.
func (r *Repairs) allow(ref kube.Ref, digest, editor string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	s := r.streaks[ref]
	if s == nil || s.digest != digest || s.hasEnded(now) {
		delete(r.streaks, ref)
		return nil
	}
	s.undone = true
	s.undoneBy = editor
	if s.count < freeRepairs {
		return nil
	}
	pause := min(firstPause<<min(s.count-freeRepairs, 16), longestPause)
	return s.errorUntil(s.last.Add(pause), now)
}

// record counts a write that has been made, and returns what checkStable says after it.
func (r *Repairs) record(ref kube.Ref, digest string) error {
	r.mu.Lock()
	now := r.clock()
	r.expire(now)
	s := r.streaks[ref]
	if s == nil || s.digest != digest {
		s = &streak{digest: digest}
		r.streaks[ref] = s
	}
	s.count++
	s.last = now
	s.undone = false
	r.mu.Unlock()
	return r.checkStable(ref, digest)
}

// checkStable returns a *FieldConflictError for a child whose repairs are slowed down and whose
// last one is too recent to trust. Its facade would otherwise be Ready for an instant after each.
func (r *Repairs) checkStable(ref kube.Ref, digest string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.streaks[ref]
	if s == nil || s.digest != digest || s.count <= freeRepairs {
		return nil
	}
	return s.errorUntil(s.last.Add(stableAfter), r.clock())
}

// recordReplaced records that Segue itself deletes a child, so that creating the next one
// does not count as a repair.
func (r *Repairs) recordReplaced(child types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	r.expire(now)
	r.replaced[child] = now
}

func (r *Repairs) wasReplaced(child types.UID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.replaced[child].IsZero()
}

// expire makes the maps if they are nil, and from time to time drops old records. The caller
// holds the lock.
func (r *Repairs) expire(now time.Time) {
	if r.streaks == nil {
		r.streaks = map[kube.Ref]*streak{}
		r.replaced = map[types.UID]time.Time{}
	}
	if now.Sub(r.lastExpiry) <= resetAfter {
		return
	}
	r.lastExpiry = now
	maps.DeleteFunc(r.streaks, func(_ kube.Ref, s *streak) bool { return now.Sub(s.last) > 2*longestPause || s.hasEnded(now) })
	maps.DeleteFunc(r.replaced, func(_ types.UID, at time.Time) bool { return now.Sub(at) > 2*longestPause })
}

func (s *streak) hasEnded(now time.Time) bool { return !s.undone && now.Sub(s.last) > resetAfter }

// errorUntil returns a *FieldConflictError if a time is still to come, and otherwise nil.
func (s *streak) errorUntil(end, now time.Time) error {
	if !end.After(now) {
		return nil
	}
	return &FieldConflictError{Manager: s.undoneBy, Wait: end.Sub(now)}
}

// lastEditor names the other manager that last changed an object, or is empty.
func lastEditor(live *kube.Object, own string) string {
	var last kube.Manager
	for _, manager := range live.Managers {
		if manager.Name != own && !manager.Time.Before(last.Time) {
			last = manager
		}
	}
	return last.Name
}
