package crdschema

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

func claimant(name string, created int64, wants, serves string, finalizers ...string) *v1alpha1.Composition {
	c := &v1alpha1.Composition{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0), Finalizers: finalizers}}
	c.Spec.InputAPIGroup = wants
	c.Status.CRD = serves
	return c
}

func TestClaimants(t *testing.T) {
	released := claimant("released", 0, "a", "a")
	released.DeletionTimestamp = new(metav1.Unix(1, 0))
	all := []*v1alpha1.Composition{
		released, claimant("unrelated", 0, "b", "b"), claimant("arriving", 0, "a", "b"),
		claimant("young-b", 2, "a", ""), claimant("young-a", 2, "a", ""), claimant("old", 1, "a", ""),
		claimant("restored", 8, "a", "", v1alpha1.Finalizer), claimant("serving", 9, "b", "a"),
	}
	var names []string
	for _, c := range Claimants(all, "a") {
		names = append(names, c.Name)
	}
	NewWithT(t).Expect(names).To(Equal([]string{"serving", "restored", "old", "young-a", "young-b", "arriving"}))
}

func TestLeaving(t *testing.T) {
	allowed := claimant("allowed", 0, "b", "a")
	allowed.Annotations = map[string]string{v1alpha1.AnnotationAllowBreakingChanges: "spec.x, inputAPIGroup"}
	for composition, want := range map[*v1alpha1.Composition]string{
		claimant("new", 0, "a", ""): "", claimant("staying", 0, "a", "a"): "", claimant("moving", 0, "b", "a"): "a", allowed: "",
	} {
		NewWithT(t).Expect(Leaving(composition)).To(Equal(want), composition.Name)
	}
}
