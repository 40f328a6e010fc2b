package crdschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

// kindField is the field by which a Composition can move to another kind. The fields of
// its schema that name the CRD are immutable.
const kindField = "inputAPIGroup"

// Released says whether a Composition is being deleted and has nothing left to serve.
func Released(composition *v1alpha1.Composition) bool {
	return composition.DeletionTimestamp != nil && !slices.Contains(composition.Finalizers, v1alpha1.Finalizer)
}

// Claimants returns the Compositions that want to serve a CRD. The first is the one that
// is to serve it: the one that does already, as far as can be told after a restart or a
// restore, or else the oldest. One that still serves another kind comes last.
func Claimants(all []*v1alpha1.Composition, crd string) []*v1alpha1.Composition {
	var claimants []*v1alpha1.Composition
	for _, c := range all {
		if !Released(c) && (c.Status.CRD == crd || CRDName(c.Spec) == crd) {
			claimants = append(claimants, c)
		}
	}
	rank := func(c *v1alpha1.Composition) int {
		switch {
		case c.Status.CRD == crd:
			return 0
		case c.Status.CRD != "":
			return 3
		case slices.Contains(c.Finalizers, v1alpha1.Finalizer):
			return 1
		}
		return 2
	}
	slices.SortFunc(claimants, func(a, b *v1alpha1.Composition) int {
		return cmp.Or(rank(a)-rank(b), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return claimants
}

// KindTaken is the Diagnostic for a Composition whose CRD another one, the winner, serves.
func KindTaken(winner, crd string) *diag.Diagnostic {
	err := fmt.Errorf("the Composition %s serves %s already: delete one of the two, or use another kind", winner, crd)
	return diag.Terminal(diag.KindTaken, v1alpha1.ReasonDuplicateForGVK, err)
}

// Leaving returns the CRD that a Composition serves, if an edit moves the Composition to
// another and JudgeLeaving has to agree to that. Otherwise it returns "".
func Leaving(composition *v1alpha1.Composition) string {
	serving := composition.Status.CRD
	if serving == CRDName(composition.Spec) || slices.Contains(Allowed(composition.Annotations), kindField) {
		return ""
	}
	return serving
}

// JudgeLeaving keeps a Composition on a CRD for as long as that has facades.
func JudgeLeaving(crd string, facades []*kube.Object) Breaks {
	return Abandonment(kindField, crd, facades)
}
