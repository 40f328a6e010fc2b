package compiler

import (
	"cmp"
	"context"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/expanders"
)

// movingTag is a Library whose only expander fetches a tag, unless it is given a pin.
type movingTag struct {
	Library
	expanders.Program

	digest string
}

func (m movingTag) Expander(context.Context, string, string) (Expander, error) {
	return Expander{Expander: m}, nil
}

func (m movingTag) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	return movingTag{digest: cmp.Or(config.Pin, m.digest)}, nil
}

func (m movingTag) Describe() expanders.Description { return expanders.Description{Pin: m.digest} }

func TestCandidate(t *testing.T) {
	const crd = "apps.example.com"
	composition := &v1alpha1.Composition{ObjectMeta: metav1.ObjectMeta{Name: "app"}}
	compile := func(stage, version, digest string, catalog *revision.Catalog) Candidate {
		spec := v1alpha1.CompositionSpec{Content: v1alpha1.Content{Version: version, Expanders: []v1alpha1.Stage{{Name: stage}}}}
		definition, err := Resolve(t.Context(), movingTag{digest: digest}, spec, APIOf(crd, nil))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return NewCandidate(t.Context(), composition.Name, crd, definition, catalog)
	}
	stored := compile("web", "1.0.0", "old", revision.NewCatalog(composition, crd, nil)).Revision
	catalog := revision.NewCatalog(composition, crd, []*v1alpha1.CompositionRevision{stored})

	for name, test := range map[string]struct{ stage, version, digest, reason string }{
		"the same spec keeps its digest": {stage: "web", version: "1.0.0", digest: "old"},
		"another spec fetches again":     {stage: "db", version: "1.0.1", digest: "new"},
		"a reused version":               {stage: "db", version: "1.0.0", reason: v1alpha1.ReasonVersionReused},
		"an invalid spec":                {stage: "no name", version: "1.0.0", reason: v1alpha1.ReasonValidationFailed},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			candidate := compile(test.stage, test.version, "new", catalog)
			if test.reason != "" {
				g.Expect(candidate.Check(catalog)).To(HaveField("Reason", test.reason))
				return
			}
			g.Expect(candidate.Check(catalog)).To(Succeed())
			g.Expect(candidate.Revision.Spec.Resolved).To(ConsistOf(HaveField("Digest", test.digest)))
			sameRevision := candidate.Revision.Name == stored.Name
			g.Expect(sameRevision).To(Equal(test.digest == "old"))
		})
	}
}

func TestAPIOf(t *testing.T) {
	g := NewWithT(t)
	g.Expect(APIOf("apps.example.com", nil)).To(Equal(API{Resource: "apps"}))
	crd, err := crdschema.ForComposition(v1alpha1.CompositionSpec{Content: v1alpha1.Content{Schema: &v1alpha1.Schema{Kind: "App", Scope: "Cluster"}}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(APIOf(crd.Name, crd)).To(Equal(API{Resource: "apps", Schema: crdschema.OpenAPI(crd, "v1"), ClusterScoped: true}))
}
