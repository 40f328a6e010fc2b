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
	// freeRepairs is how many repairs in a row are made at once.
	freeRepairs = 8
	// After those, the pause before the next starts at firstPause and doubles.
	firstPause   = time.Second
	longestPause = 5 * time.Minute
	// A repair that stands for proven no longer keeps the facade from being Ready,
	// and one that stands for calm ends the row.
	proven = 3 * time.Second
	calm   = 30 * time.Second
)

// Repairs remembers the recent writes of unchanged manifests, so that a fight with
// another controller slows down. The zero value is ready for concurrent use.
type Repairs struct {
	// now is time.Now if it is nil.
	now func() time.Time

	mu     sync.Mutex
	fights map[kube.Ref]*fight
	// replaced holds when Segue deleted each child that it has lately replaced.
	replaced map[types.UID]time.Time
	swept    time.Time
}

// fight is a row of writes of one manifest.
type fight struct {
	digest string
	count  int
	last   time.Time
	// undone says that the last write has been seen undone, by rival if that is known.
	undone bool
	rival  string
}

// FieldConflictError says that someone keeps undoing what Segue applies.
type FieldConflictError struct {
	// Rival is the other field manager. It is empty if that is not known, as when
	// the child is deleted.
	Rival string
	// Wait is how long it is until there is something to do.
	Wait time.Duration
}

func (e *FieldConflictError) Error() string {
	if e.Rival == "" {
		return "something keeps deleting it or removing its fields, so Segue restores it less and less often: stop that, or take the object out of the template"
	}
	return fmt.Sprintf("the field manager %q keeps changing it, so Segue restores it less and less often: stop that, or list the field in the annotation ignore-fields", e.Rival)
}

func (r *Repairs) clock() time.Time {
	if r.now != nil {
		return r.now()
	}
	return time.Now()
}

// admit says whether an object that is not as applied may be written now.
func (r *Repairs) admit(ref kube.Ref, digest, rival string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f, now := r.fights[ref], r.clock()
	if f == nil || f.digest != digest || !f.undone && now.Sub(f.last) > calm {
		delete(r.fights, ref)
		return nil
	}
	f.undone, f.rival = true, rival
	if f.count < freeRepairs {
		return nil
	}
	pause := min(firstPause<<min(f.count-freeRepairs, 16), longestPause)
	if wait := f.last.Add(pause).Sub(now); wait > 0 {
		return &FieldConflictError{Rival: rival, Wait: wait}
	}
	return nil
}

// made notes a write, and then is holding.
func (r *Repairs) made(ref kube.Ref, digest string) error {
	r.mu.Lock()
	now := r.clock()
	r.sweep(now)
	f := r.fights[ref]
	if f == nil || f.digest != digest {
		f = &fight{digest: digest}
		r.fights[ref] = f
	}
	f.count, f.last, f.undone = f.count+1, now, false
	r.mu.Unlock()
	return r.holding(ref, digest)
}

// sweep makes room for a note. It needs the lock.
func (r *Repairs) sweep(now time.Time) {
	if r.fights == nil {
		r.fights, r.replaced = map[kube.Ref]*fight{}, map[types.UID]time.Time{}
	}
	if now.Sub(r.swept) <= calm {
		return
	}
	r.swept = now
	maps.DeleteFunc(r.fights, func(_ kube.Ref, f *fight) bool {
		return now.Sub(f.last) > 2*longestPause || !f.undone && now.Sub(f.last) > calm
	})
	maps.DeleteFunc(r.replaced, func(_ types.UID, at time.Time) bool { return now.Sub(at) > 2*longestPause })
}

// replacing notes that the end of a child is Segue's own doing, and needs no repair.
func (r *Repairs) replacing(child types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.clock()
	r.sweep(now)
	r.replaced[child] = now
}

func (r *Repairs) wasReplaced(child types.UID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.replaced[child].IsZero()
}

// holding returns an error for a child whose last repair is too young to trust, so
// that its facade is not Ready for an instant after each.
func (r *Repairs) holding(ref kube.Ref, digest string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := r.fights[ref]
	if f == nil || f.digest != digest || f.count <= freeRepairs {
		return nil
	}
	if wait := f.last.Add(proven).Sub(r.clock()); wait > 0 {
		return &FieldConflictError{Rival: f.rival, Wait: wait}
	}
	return nil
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
