package plan

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

func TestMayHaveChildrenIn(t *testing.T) {
	for name, test := range map[string]struct {
		edit  func(*v1alpha1.Plan)
		valid bool
	}{
		"a Plan of Segue":            {func(*v1alpha1.Plan) {}, true},
		"a Plan of KCC Compositions": {func(p *v1alpha1.Plan) { p.Annotations[applyset.ApplySetToolingAnnotation] = "Plan/" }, true},
		"another tool's set":         {func(p *v1alpha1.Plan) { p.Annotations[applyset.ApplySetToolingAnnotation] = "kubectl/v1" }, false},
		"no annotations":             {func(p *v1alpha1.Plan) { p.Annotations = nil }, false},
		"another Plan's metadata":    {func(p *v1alpha1.Plan) { p.Name = "copy" }, false},
	} {
		inv := New("webapps-shop", facadeWith("facade"))
		inv.Add(Entry{Ref: kube.Secrets.Ref("second", "a"), Version: "v1", Stage: "one"})
		stored := inv.ToPlan(nil, true)
		test.edit(stored)
		metadata := kube.NewObject(map[string]any{})
		metadata.SetNamespace(stored.Namespace)
		metadata.SetName(stored.Name)
		metadata.SetLabels(stored.Labels)
		metadata.SetAnnotations(stored.Annotations)
		for namespace, want := range map[string]bool{"team": true, "second": true, "third": !test.valid} {
			if MayHaveChildrenIn(metadata, namespace) != want {
				t.Errorf("%s, in %s: want %t", name, namespace, want)
			}
		}
	}
}

func TestMemberSelector(t *testing.T) {
	for _, names := range [][]string{{"a"}, {"a", "b"}} {
		selector, err := labels.Parse(MemberSelector("team", names...))
		if err != nil {
			t.Fatal(err)
		}
		for name, want := range map[string]bool{"a": true, "b": len(names) == 2, "c": false} {
			if selector.Matches(labels.Set{MemberLabel: SetID("team", name)}) != want {
				t.Errorf("%s, for a member of %s: want %t", selector, name, want)
			}
		}
	}
}
