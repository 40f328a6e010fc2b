package kro

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
)

func decode(t *testing.T, text string) *kube.Object {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return kube.NewObject(content)
}

func TestHas(t *testing.T) {
	web := InstanceOf(kube.Ref{Group: "kro.run", Kind: "App", Namespace: "shop", Name: "web"}, "u1")
	for name, test := range map[string]struct {
		instance                     Instance
		uid, set, manager, operation string
		want                         bool
	}{
		"its child":                      {web, "u1", web.setID, Manager, "Apply", true},
		"a copy of its child's labels":   {web, "u1", web.setID, "kube-controller-manager", "Update", false},
		"an update under kro's name":     {web, "u1", web.setID, Manager, "Update", false},
		"a child of an earlier namesake": {web, "u0", web.setID, Manager, "Apply", false},
		"a member of another ApplySet":   {web, "u1", "other", Manager, "Apply", false},
		"no take-over, and no labels":    {Instance{}, "", "", Manager, "Apply", false},
	} {
		live := decode(t, "metadata: {managedFields: [{manager: "+test.manager+", operation: "+test.operation+"}]}")
		live.SetLabels(map[string]string{labelInstanceID: test.uid, "applyset.kubernetes.io/part-of": test.set})
		if got := test.instance.Has(live); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestWhereChildrenAre(t *testing.T) {
	g := NewWithT(t)
	instance := decode(t, `metadata: {annotations: {applyset.kubernetes.io/contains-group-kinds: "Deployment.apps, Secret", applyset.kubernetes.io/additional-namespaces: "a,b"}}`)
	kinds, namespaces := WhereChildrenAre(instance)
	g.Expect(kinds).To(Equal([]schema.GroupKind{{Group: "apps", Kind: "Deployment"}, {Kind: "Secret"}}))
	g.Expect(namespaces).To(Equal([]string{"a", "b"}))
	instance.SetNamespace("shop")
	_, namespaces = WhereChildrenAre(instance)
	g.Expect(namespaces).To(Equal([]string{"a", "b", "shop"}))
}

func TestANestedInstanceKeepsTheProofOfItsOtherRole(t *testing.T) {
	g := NewWithT(t)
	nested := decode(t, `
metadata:
  finalizers: [kro.run/finalizer, example.com/hold]
  labels: {kro.run/instance-id: u1, applyset.kubernetes.io/part-of: a, applyset.kubernetes.io/id: b, app.kubernetes.io/managed-by: Helm}
  annotations: {applyset.kubernetes.io/tooling: kro/v0.9.4, internal.kro.run/apply-order: "2"}`)
	g.Expect(UnmarkInstance(nested, func(string) bool { return false })).To(Equal(map[string]any{
		"finalizers":  []string{"example.com/hold"},
		"labels":      map[string]any{"applyset.kubernetes.io/id": nil},
		"annotations": map[string]any{"applyset.kubernetes.io/tooling": nil},
	}))
	g.Expect(UnmarkChild(nested)).To(Equal(map[string]map[string]any{"labels": {labelInstanceID: nil}, "annotations": {annotationApplyOrder: nil}}))
}

func TestUnmarkCRD(t *testing.T) {
	others := []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "ResourceGraphDefinition"}}
	crd := metav1.ObjectMeta{
		Labels:          map[string]string{labelOwned: "true", labelDefinition: "app", labelManagedBy: "kro", "team": "a"},
		OwnerReferences: append([]metav1.OwnerReference{{APIVersion: "kro.run/v1alpha1", Kind: "ResourceGraphDefinition"}}, others...),
	}
	UnmarkCRD(&crd)
	NewWithT(t).Expect(crd).To(Equal(metav1.ObjectMeta{Labels: map[string]string{"team": "a"}, OwnerReferences: others}))
}

func TestWithoutState(t *testing.T) {
	for before, after := range map[string]string{
		"spec: {}": "spec: {}",
		"status: {state: ACTIVE, url: a, conditions: [{type: Custom}]}":                  "status: {url: a, conditions: []}",
		"status: {composition: {}, conditions: [{type: Custom}, {type: GraphResolved}]}": "status: {composition: {}, conditions: [{type: Custom}]}",
	} {
		g := NewWithT(t)
		instance := decode(t, before)
		g.Expect(WithoutState(instance).Object).To(Equal(decode(t, after).Object))
		g.Expect(instance.Object).To(Equal(decode(t, before).Object))
	}
}
