package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// cacheBytes bounds the memory of a Cache. No render takes more than half of it.
	cacheBytes = 64 << 20
	// cacheTime is how long a render is kept. Children are busy for a while after a change, and
	// then rest.
	cacheTime = 5 * time.Minute
	// leastCachedText is the size from which a render costs more than the check that it still holds.
	leastCachedText = 4 << 10
)

// Cache keeps costly renders that were found to change nothing, so that a child's new status does
// not have its chart rendered again. A caller must only use one to find that out once more: what
// it writes comes from a new render, with new passwords and all the checks. It is safe for
// concurrent use by different facades.
type Cache struct {
	mu      sync.Mutex
	renders *lru.Cache
	bytes   int
}

type cacheKey struct {
	facade kube.Ref
	stage  string
}

// cachedRender is an output with all that it follows from.
type cachedRender struct {
	stage  *compiler.Stage
	input  string
	checks []check
	output *Output
	bytes  int
	expiry *time.Timer
}

// check asks one of a render's questions again, and says whether the answer is the same.
type check func(context.Context, *Renderer) bool

// NewCache returns an empty Cache.
func NewCache() *Cache {
	c := &Cache{}
	c.renders = lru.NewWithEvictionFunc(0, func(_ lru.Key, value any) {
		evicted := value.(*cachedRender)
		evicted.expiry.Stop()
		c.bytes -= evicted.bytes
	})
	return c
}

func (c *Cache) get(key cacheKey) *cachedRender {
	value, _ := c.renders.Get(key)
	cached, _ := value.(*cachedRender)
	return cached
}

func (c *Cache) remove(key cacheKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renders.Remove(key)
}

func (c *Cache) add(key cacheKey, cached *cachedRender) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renders.Remove(key)
	cached.expiry = time.AfterFunc(cacheTime, func() { c.remove(key) })
	c.renders.Add(key, cached)
	c.bytes += cached.bytes
	for c.bytes > cacheBytes {
		c.renders.RemoveOldest()
	}
}

// Remember keeps the latest Render, if that is worth it and changes says that it changes nothing.
func (r *Renderer) Remember(request Request, output *Output, changes func() bool) {
	stage := request.Stage
	if r.Cache == nil || stage.Remote || stage.OnDelete || stage.Chart == nil && len(output.text) < leastCachedText {
		return
	}
	// The text is kept as it came, in documents, and redacted.
	const perMap, perValue = 350, 40
	bytes := 4*output.size.bytes + perMap*output.size.maps + perValue*output.size.values
	if bytes <= cacheBytes/2 && !changes() {
		r.Cache.add(cacheKey{r.Facade.Ref(), stage.Name}, &cachedRender{
			stage: stage, input: r.digestOfInput(request), checks: r.snapshot().checks(), output: output, bytes: bytes,
		})
	}
}

// Recall returns a remembered output in place of a Render, or nil. It does so only if nothing
// that the stage may read has changed, and changes says that applying it would change nothing. It
// makes the reads that the render would, so those are tracked.
func (r *Renderer) Recall(ctx context.Context, request Request, changes func(*Output) bool) *Output {
	if r.Cache == nil || r.refusal != nil {
		return nil
	}
	key := cacheKey{r.Facade.Ref(), request.Stage.Name}
	cached := r.Cache.get(key)
	if cached == nil {
		return nil
	}
	r.takeSnapshot()
	output := cached.output
	holds := cached.stage == request.Stage && cached.input == r.digestOfInput(request) && r.isStoredRelease(request.Stage, output.Release) &&
		!slices.ContainsFunc(cached.checks, func(isSame check) bool { return !isSame(ctx, r) })
	if !holds || changes(output) {
		r.Cache.remove(key)
		return nil
	}
	if r.admit(request, output) != nil {
		return nil // the Render reports that
	}
	for _, secret := range output.fetchedSecrets {
		r.Secrets.Learn(secret)
	}
	for _, password := range output.Generated {
		r.Secrets.Add(password)
	}
	output.teachOwnSecrets(r.Secrets)
	return output
}

func (r *Renderer) isStoredRelease(stage *compiler.Stage, release *Release) bool {
	if release == nil {
		return true
	}
	stored := r.StoredRelease(stage.Name)
	return stored != nil && stored.Change == release.Change && stored.Revision == release.Revision
}

// digestOfInput identifies all of the input that a stage may read. It errs towards too much.
func (r *Renderer) digestOfInput(request Request) string {
	input := r.Input(request.Scope)
	// Each write of its status changes these two, and few stages read them.
	facade := maps.Clone(input.Facade)
	metadata, _ := facade["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "resourceVersion")
	delete(facade, "status")
	facade["metadata"] = metadata

	parts := []any{facade, input.Context, input.TakenOver}
	variables := map[string]any{"facade": input.Facade, "values": input.Values, "fetched": input.Values, "stages": input.Stages}
	for _, path := range request.Stage.Paths() {
		if len(path) == 0 {
			return kube.Digest(append(parts, input.Facade, input.Values, input.Stages))
		}
		parts = append(parts, holderOf(variables[path[0]], path[1:]))
		if path[0] == r.Program.Resource {
			parts = append(parts, holderOf(input.Facade, path[1:]))
		}
	}
	return kube.Digest(parts)
}

// holderOf returns the value at a path, or the last one on the way there.
func holderOf(value any, path []string) []any {
	for depth, key := range path {
		fields, _ := value.(map[string]any)
		below, found := fields[key]
		if !found {
			return []any{int64(depth), value}
		}
		value = below
	}
	return []any{int64(len(path)), value}
}

// checks returns a check for each question that the snapshot has answered.
func (s *snapshot) checks() []check {
	return slices.Concat(
		s.version.checks(equal, func(ctx context.Context, r *Renderer, _ struct{}) (string, error) { return r.Cluster.Version(ctx) }),
		s.apis.checks(slices.Equal, func(ctx context.Context, r *Renderer, _ struct{}) ([]string, error) { return r.Cluster.APIs(ctx) }),
		s.isFacade.checks(equal, func(_ context.Context, r *Renderer, kind kube.Kind) (bool, error) {
			return r.Cluster.IsFacade(kind), nil
		}),
		s.kinds.checks(equal, func(ctx context.Context, r *Renderer, gvk schema.GroupVersionKind) (kube.Kind, error) {
			return r.Cluster.Kind(ctx, gvk)
		}),
		s.children.checks(sameVersion, func(ctx context.Context, r *Renderer, ref kube.Ref) (*kube.Object, error) { return r.Child(ctx, ref) }),
		s.objects.checks(sameVersion, func(ctx context.Context, r *Renderer, q objectQuery) (*kube.Object, error) {
			return r.Cluster.Fetch(ctx, q.kind, q.namespace, q.name)
		}),
		s.lists.checks(sameVersions, func(ctx context.Context, r *Renderer, q listQuery) ([]*kube.Object, error) {
			selector, _ := labels.Parse(q.selector) // it is a selector's own text
			return r.Cluster.Select(ctx, q.kind, q.namespace, selector)
		}),
	)
}

func (a *answers[Q, A]) checks(same func(A, A) bool, ask func(context.Context, *Renderer, Q) (A, error)) (checks []check) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for question, first := range a.known {
		checks = append(checks, func(ctx context.Context, r *Renderer) bool {
			value, err := ask(ctx, r, question)
			return fmt.Sprint(err) == fmt.Sprint(first.err) && same(value, first.value)
		})
	}
	return checks
}

func equal[T comparable](a, b T) bool { return a == b }

func sameVersion(a, b *kube.Object) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.GetResourceVersion() != "" && a.GetResourceVersion() == b.GetResourceVersion() && a.GetUID() == b.GetUID()
}

func sameVersions(a, b []*kube.Object) bool { return slices.EqualFunc(a, b, sameVersion) }
