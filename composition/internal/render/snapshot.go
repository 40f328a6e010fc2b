package render

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// takeSnapshot starts a new snapshot of the cluster. It serves one Render and the further
// renders that check it, which therefore differ only if the template or its input does.
// A change that the snapshot hides is not lost: the first read is tracked as any other.
func (r *Renderer) takeSnapshot() {
	if earlier, ok := r.Cluster.(*snapshot); ok {
		r.Cluster = earlier.Cluster
	}
	r.Cluster = &snapshot{Cluster: r.Cluster}
}

func (r *Renderer) snapshot() *snapshot { return r.Cluster.(*snapshot) }

// snapshot is a Cluster that answers each question as it did the first time. CRDOf is passed
// through, because it only explains a render that has failed.
type snapshot struct {
	Cluster

	version  answers[struct{}, string]
	apis     answers[struct{}, []string]
	kinds    answers[schema.GroupVersionKind, kube.Kind]
	objects  answers[objectQuery, *kube.Object]
	lists    answers[listQuery, []*kube.Object]
	isFacade answers[kube.Kind, bool]
	children answers[kube.Ref, *kube.Object]

	// release is that of the first render. Those that check it may have other values.
	release *Release
	// assumed holds the objects that lookup is to find as if they had been applied.
	assumed []*manifest.Object
}

type objectQuery struct {
	kind            kube.Kind
	namespace, name string
}

type listQuery struct {
	kind                kube.Kind
	namespace, selector string
}

// Version implements Cluster.
func (s *snapshot) Version(ctx context.Context) (string, error) {
	return s.version.get(struct{}{}, func() (string, error) { return s.Cluster.Version(ctx) })
}

// APIs implements Cluster.
func (s *snapshot) APIs(ctx context.Context) ([]string, error) {
	return s.apis.get(struct{}{}, func() ([]string, error) { return s.Cluster.APIs(ctx) })
}

// Kind implements Cluster.
func (s *snapshot) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	return s.kinds.get(gvk, func() (kube.Kind, error) { return s.Cluster.Kind(ctx, gvk) })
}

// Fetch implements Cluster.
func (s *snapshot) Fetch(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	query := objectQuery{kind, namespace, name}
	return s.objects.get(query, func() (*kube.Object, error) { return s.Cluster.Fetch(ctx, kind, namespace, name) })
}

// Select implements Cluster.
func (s *snapshot) Select(ctx context.Context, kind kube.Kind, namespace string, selector labels.Selector) ([]*kube.Object, error) {
	query := listQuery{kind, namespace, selector.String()}
	return s.lists.get(query, func() ([]*kube.Object, error) { return s.Cluster.Select(ctx, kind, namespace, selector) })
}

// IsFacade implements Cluster.
func (s *snapshot) IsFacade(kind kube.Kind) bool {
	isFacade, _ := s.isFacade.get(kind, func() (bool, error) { return s.Cluster.IsFacade(kind), nil }) // it cannot fail
	return isFacade
}

// answers remembers the answers to one type of question. The zero value is empty.
type answers[Q comparable, A any] struct {
	mu    sync.Mutex
	known map[Q]answer[A]
}

type answer[A any] struct {
	value A
	err   error
}

// get returns the first answer to a question. That a kind is unknown is an answer. Any other
// error is not, and the question is asked again the next time.
func (a *answers[Q, A]) get(question Q, ask func() (A, error)) (A, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if first, ok := a.known[question]; ok {
		return first.value, first.err
	}
	value, err := ask()
	if err != nil && !kube.IsUnknownKind(err) {
		return value, err
	}
	if a.known == nil {
		a.known = map[Q]answer[A]{}
	}
	a.known[question] = answer[A]{value, err}
	return value, err
}
