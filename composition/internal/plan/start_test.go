package plan

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

func TestInventoryFor(t *testing.T) {
	kind := kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("App"), Resource: "apps", Namespaced: true}
	stored := &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Name: "stored"}}
	rebuild := func(facade v1alpha1.FacadeReference, _ []string) (*Inventory, error) {
		return New("rebuilt", facade), nil
	}
	for name, test := range map[string]struct {
		stored    *v1alpha1.Plan
		finalizer string
		want      string
	}{
		"a new facade":                {finalizer: "example.com/other", want: "apps-shop"},
		"a Plan before the finalizer": {stored: stored, finalizer: "example.com/other", want: "stored"},
		"a Plan":                      {stored: stored, finalizer: v1alpha1.Finalizer, want: "stored"},
		"a lost Plan":                 {finalizer: v1alpha1.Finalizer, want: "rebuilt"},
	} {
		facade := &kube.Object{Unstructured: &unstructured.Unstructured{}}
		facade.SetGroupVersionKind(kind.GroupVersionKind)
		facade.SetNamespace("team")
		facade.SetName("shop")
		facade.SetUID("uid")
		facade.SetFinalizers([]string{test.finalizer})
		NewWithT(t).Expect(InventoryFor(facade, kind, test.stored, rebuild)).To(
			And(HaveField("Name", test.want), HaveField("Facade.UID", facade.GetUID()), HaveField("Facade.Resource", "apps")), name)
	}
}
