package composition

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/queue"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/rollout"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// The time between two counts of a fleet follows the size in the registry. If that were zero
// during a reconcile, a busy fleet of any size would be counted twice a second.
func TestTheSizeOfTheFleetIsPublishedBeforeItIsListedAgain(t *testing.T) {
	g := NewWithT(t)
	changes, err := tracker.New(&rest.Config{Host: "127.0.0.1:0"}, http.DefaultClient, nil, tracker.Scope{}, nil) // it is never started
	g.Expect(err).NotTo(HaveOccurred())
	facades := queue.New("facade")
	defer facades.ShutDown()
	revisions := &store.Revisions{Cache: tracker.NewCache[*v1alpha1.CompositionRevision](tracker.Source{}, nil, nil)}
	p := publisher{registry: &registry.Registry{}, revisions: revisions, facadeQueue: facades}
	kind, remembered := kube.Secrets, &memo{}
	beginReconcile := func() *scope {
		request := queue.Request{Reader: changes.Open(facades.Subscriber(kube.Ref{}))}
		s := &scope{request: request, memo: remembered, composition: &v1alpha1.Composition{}, kind: &kind}
		g.Expect(p.publishOwn(t.Context(), s)).Error().NotTo(HaveOccurred())
		return s
	}

	first := beginReconcile()
	member := rollout.Member{Facade: kube.NewObject(map[string]any{})}
	first.members = []rollout.Member{member, member}
	g.Expect(p.enqueueFacades(t.Context(), first)).Error().NotTo(HaveOccurred())
	beginReconcile()
	g.Expect(p.registry.Get(kind.GroupKind()).Facades).To(Equal(2))
}
