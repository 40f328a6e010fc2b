package apply

import (
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

func TestClaimedFacade(t *testing.T) {
	child := kube.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "a"}
	web := kube.Ref{Group: "example.com", Kind: "App", Namespace: "shop", Name: "web"}
	tenant := kube.Ref{Group: "example.com", Kind: "Tenant", Name: "blue"}
	nameOf := func(facade kube.Ref) string {
		return ownerOf(v1alpha1.FacadeReference{ObjectReference: plan.Reference(facade, "v1")}, "plan").name
	}
	for name, test := range map[string]struct {
		owner, digest string
		facade        kube.Ref
	}{
		"a child":                   {nameOf(web), digestPrefix(child), web},
		"a cluster-scoped facade's": {nameOf(tenant), digestPrefix(child), tenant},
		"copied annotations":        {nameOf(web), digestPrefix(web), kube.Ref{}},
		"no digest":                 {nameOf(web), "", kube.Ref{}},
		"no owner":                  {"", digestPrefix(child), kube.Ref{}},
	} {
		live := kube.NewObject(map[string]any{"apiVersion": "v1", "kind": child.Kind})
		live.SetNamespace(child.Namespace)
		live.SetName(child.Name)
		live.SetAnnotations(map[string]string{v1alpha1.AnnotationOwner: test.owner, v1alpha1.AnnotationDigest: test.digest})
		if facade, ok := ClaimedFacade(live); facade != test.facade || ok != (test.facade != kube.Ref{}) {
			t.Errorf("%s: got %v and %t", name, facade, ok)
		}
	}
}
