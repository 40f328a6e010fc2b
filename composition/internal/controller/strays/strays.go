// Package strays reports the objects that have a child's labels and are in no inventory. One
// appears if a create is still on its way when its sender loses the lease or gives up, and
// arrives after the entry has left the Plan.
//
// Its invariants:
//   - It writes nothing but events. A label is no proof of ownership, so a stray is never deleted.
//   - It searches the caches, and makes requests only about an object that they do not explain.
//   - It reports only what the API server has confirmed, and each object once.
package strays

import (
	"context"
	"fmt"
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/metrics"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/tracker"
)

const (
	// searchEvery is also how long the cache of Plans has to catch up with that of a child.
	searchEvery = 2 * time.Second
	// idleFactor times the duration of a search of the caches passes before the next.
	idleFactor = 200
	// checksPerSearch bounds the requests when many objects are in no inventory at once, as in
	// the middle of a restore from a backup.
	checksPerSearch = 20
)

// Finder looks for strays among the children of one shard.
type Finder struct {
	Tracker *tracker.Tracker
	Plans   *store.Plans
	Client  kube.Interface
	Events  EventRecorder

	// suspects holds the objects that the last search found in no cached inventory.
	suspects map[types.UID]*suspect
}

// EventRecorder records events.
type EventRecorder interface {
	Record(object client.Object, event pipeline.Event)
}

type verdict int

const (
	// justSeen may be no more than a cache that is behind.
	justSeen verdict = iota
	// unchecked has been seen twice in a row.
	unchecked
	// cleared is accounted for on the server, as by a Plan that has moved to another shard.
	cleared
	stray
)

type suspect struct {
	tracker.Child

	facade kube.Ref
	// planVersion is the resource version of the cached Plan that its label names, if any.
	planVersion string
	verdict     verdict
}

// Run searches whenever a cache has changed, until ctx ends.
func (f *Finder) Run(ctx context.Context) {
	var searched uint64
	settled := true
	for pause := searchEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		changes := f.Tracker.Changes()
		if changes == searched && settled {
			continue
		}
		searched = changes
		began := time.Now()
		f.suspects = f.search()
		pause = min(max(searchEvery, idleFactor*time.Since(began)), time.Minute)
		settled = f.judge(ctx)
	}
}

// search returns the children that no cached Plan lists, each with what is known of it.
func (f *Finder) search() map[types.UID]*suspect {
	// Hashes take far less memory than the names. A collision hides a stray from one search only.
	seed := maphash.MakeSeed()
	listed := map[uint64]bool{}
	planVersions := map[string]string{}
	for _, stored := range f.Plans.List() {
		planVersions[stored.Labels[parentLabel]] = stored.ResourceVersion
		for ref := range entries(stored) {
			listed[maphash.Comparable(seed, ref)] = true
		}
	}
	suspects := map[types.UID]*suspect{}
	for _, child := range f.Tracker.Children(func(ref kube.Ref) bool { return !listed[maphash.Comparable(seed, ref)] }) {
		facade, claims := apply.ClaimedFacade(child.Object)
		if !claims {
			continue
		}
		next := &suspect{Child: child, facade: facade, planVersion: planVersions[child.Label(plan.MemberLabel)]}
		next.verdict = carryOver(f.suspects[child.GetUID()], next.planVersion)
		suspects[child.GetUID()] = next
	}
	return suspects
}

// carryOver returns the verdict that a suspect starts a search with. last is nil for a new one.
func carryOver(last *suspect, planVersion string) verdict {
	switch {
	case last == nil:
		return justSeen
	case last.verdict == stray, last.verdict == cleared && last.planVersion == planVersion:
		return last.verdict
	default:
		return unchecked
	}
}

// judge asks the server about the suspects, and reports the strays among them. It says whether
// each has its final verdict.
func (f *Finder) judge(ctx context.Context) (settled bool) {
	reader := f.Tracker.Open(subscriber{})
	defer reader.Close()
	checks := 0
	counts := map[verdict]int{}
	for _, s := range f.suspects {
		if s.verdict == unchecked && checks < checksPerSearch {
			checks++
			f.check(ctx, reader, s)
		}
		if s.verdict == stray {
			// The read keeps the kind watched, so that the stray counts for as long as it exists.
			_, _ = reader.Child(ctx, s.Kind, s.GetNamespace(), s.GetName())
		}
		counts[s.verdict]++
	}
	reader.Trim()
	metrics.SetStrays(counts[stray])
	return counts[justSeen]+counts[unchecked] == 0
}

func (f *Finder) check(ctx context.Context, reader *tracker.Reader, s *suspect) {
	isStray, err := f.isStray(ctx, reader, s)
	switch {
	case err != nil:
		log.FromContext(ctx).V(1).Info("Cannot tell whether a child is a stray; retrying", "child", s.Ref().String(), "cause", err.Error())
	case isStray:
		s.verdict = stray
		f.report(ctx, s)
	default:
		s.verdict = cleared
	}
}

func (f *Finder) report(ctx context.Context, s *suspect) {
	log.FromContext(ctx).Info("Found a stray child, and left it in place", "child", s.Ref().String(), "object", s.facade.String())
	message := fmt.Sprintf("%s has the labels of a child of %s, but no Plan lists it, so Segue neither updates nor deletes it: "+
		"check whether it is in use; removing its label %s ends this report", s.Ref(), s.facade, plan.MemberLabel)
	f.Events.Record(s.Unstructured, pipeline.Event{Warning: true, Reason: "Stray", Message: message})
}

// subscriber stands for the Finder in the Tracker. It needs no queue, since Run sees that the
// Tracker's count of changes has risen.
type subscriber struct{}

func (subscriber) Enqueue()            {}
func (subscriber) EnqueueLowPriority() {}
