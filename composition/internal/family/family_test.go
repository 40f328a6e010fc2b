package family

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

var claim = kube.Ref{Kind: "PersistentVolumeClaim", Namespace: "team", Name: "data"}

func app(name string) kube.Ref {
	return kube.Ref{Group: "example.com", Kind: "App", Namespace: "team", Name: name}
}

func facadeNamed(name string) *kube.Object {
	return kube.NewObject(map[string]any{"apiVersion": "example.com/v1", "kind": "App", "metadata": map[string]any{"name": name, "namespace": "team"}})
}

// lineage builds facades from "child parent ...". A name may be followed by traits, each after a colon.
func lineage(text string) (l Lineage) {
	below := claim
	for word := range strings.FieldsSeq(text) {
		traits := strings.Split(word, ":")
		ref := app(traits[0])
		m := &Member{Ref: ref, Facade: facadeNamed(ref.Name), Inventory: plan.New(ref.Name, v1alpha1.FacadeReference{ObjectReference: plan.Reference(ref, "")})}
		m.Inventory.Add(plan.Entry{Ref: below, Stage: "only"})
		for _, trait := range traits[1:] {
			trait, peer, _ := strings.Cut(trait, "=")
			switch trait {
			case "offers":
				m.Inventory.Offer(below)
			case "deleting":
				m.Facade.SetDeletionTimestamp(new(metav1.Now()))
			case "unrendered":
				m.Inventory.EditRelations(func(r *plan.Relations) { r.Unrendered = true })
			case "to":
				m.Inventory.EditRelations(func(r *plan.Relations) { r.HandingOverTo = app(peer) })
			case "from":
				m.Inventory.EditRelations(func(r *plan.Relations) { r.TakingFrom = app(peer) })
			case "unproved":
				l.Unproved = m
				return l
			}
		}
		l.Members, below = append(l.Members, m), ref
	}
	return l
}

func TestDecideOffer(t *testing.T) {
	for name, test := range map[string]struct{ holder, taker, want string }{
		"a stranger's":                            {"a:offers", "b", "no"},
		"a relative's that still renders it":      {"a top", "b top", "no"},
		"a sibling's offer":                       {"a:offers top", "b top", "yes"},
		"a parent's offer":                        {"top:offers", "a top", "yes"},
		"a grandchild's offer":                    {"a:offers b top", "top", "yes"},
		"a relative that is being deleted":        {"a:deleting top", "b top", "yes"},
		"a relative that is about to be pruned":   {"a top:offers", "top", "yes"},
		"a taker that is being deleted":           {"top:offers", "a:deleting top", "no"},
		"a family that is being deleted":          {"a top:deleting", "b top:deleting", "no"},
		"a holder that has yet to render":         {"a:unrendered top", "b top", "later"},
		"a holder whose parent has yet to":        {"a top:unrendered", "b top", "later"},
		"a parent that has yet to record it":      {"top:offers", "a top:unproved", "later"},
		"both agree":                              {"a:to=b", "b:from=a", "yes"},
		"their parents agree":                     {"x a:to=b", "y b:from=a", "yes"},
		"only the giver asks":                     {"a:to=b", "b", "no"},
		"only the taker asks":                     {"a", "b:from=a", "no"},
		"the giver names another":                 {"a:to=c", "b:from=a", "no"},
		"both agree, but the taker is on its way": {"a:to=b", "b:from=a:deleting", "no"},
	} {
		offer, got := decideOffer(claim, lineage(test.holder), lineage(test.taker)), "no"
		if offer.From != nil {
			got = "yes"
		} else if offer.Awaited != "" {
			got = "later"
		}
		if got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestPeer(t *testing.T) {
	for value, test := range map[string]struct {
		want    kube.Ref
		problem string
	}{
		"":                          {},
		" App.example.com/new\n":    {want: app("new")}, //nolint:gocritic // The spaces are the case.
		"App.example.com/old":       {problem: "itself"},
		"new":                       {problem: "KIND.GROUP/NAME"},
		"App/new":                   {problem: "KIND.GROUP/NAME"},
		"App.example.com/other/new": {problem: "KIND.GROUP/NAME"},
	} {
		t.Run(value, func(t *testing.T) {
			g := NewWithT(t)
			facade := facadeNamed("old")
			facade.SetAnnotations(map[string]string{v1alpha1.AnnotationHandOverTo: value})
			peer, err := Peer(facade, v1alpha1.AnnotationHandOverTo)
			g.Expect(peer).To(Equal(test.want))
			if test.problem == "" {
				g.Expect(err).NotTo(HaveOccurred())
			} else {
				g.Expect(err).To(MatchError(ContainSubstring(test.problem)))
			}
		})
	}
}
