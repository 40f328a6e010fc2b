package pipeline

import (
	"fmt"
	"strconv"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compat/kro"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

// PauseOf says why a facade is paused by its own annotation, or is empty.
func PauseOf(facade *kube.Object) string {
	value := facade.Annotation(v1alpha1.AnnotationPaused)
	paused, err := strconv.ParseBool(value)
	switch {
	case err != nil && value != "":
		// Whoever misspells the value wants nothing touched.
		return fmt.Sprintf(`paused, since the annotation %s is %q: write "true" or "false"`, v1alpha1.AnnotationPaused, diag.Shorten(value, 40))
	case paused:
		return fmt.Sprintf("paused: remove the annotation %s to go on", v1alpha1.AnnotationPaused)
	}
	return ""
}

// CheckStart says why a facade's stages are not to run at all, or returns nil. composition
// and operation are those of the Composition that serves it.
func CheckStart(facade *kube.Object, composition string, operation v1alpha1.Operation, choice revision.Choice) *diag.Diagnostic {
	pause := PauseOf(facade)
	switch {
	case pause != "":
		return diag.Wait(diag.Paused, v1alpha1.ReasonPaused, pause)
	case operation.Paused:
		return diag.Wait(diag.Paused, v1alpha1.ReasonPaused, "paused, with all facades of the Composition "+composition)
	case operation.TakeOverFrom == v1alpha1.PredecessorKro && kro.IsSuspended(facade):
		return diag.Wait(diag.Paused, v1alpha1.ReasonPaused, "paused, as it was under kro: remove the annotation "+kro.AnnotationReconcile+" to go on")
	case choice.Revision != nil:
		return nil
	case choice.Problem != nil:
		return diag.Terminal(diag.RevisionUnavailable, v1alpha1.ReasonRevisionUnavailable, choice.Problem)
	}
	return diag.Terminal(diag.RevisionUnavailable, v1alpha1.ReasonCompositionUnavailable, fmt.Errorf("the Composition %s has no valid revision", composition))
}

// UnusableRevision is the Diagnostic for a facade whose revision does not compile.
// transient says that it may compile another time.
func UnusableRevision(name, why string, transient bool) *diag.Diagnostic {
	return &diag.Diagnostic{
		Code: diag.RevisionUnavailable, Reason: v1alpha1.ReasonCompositionUnavailable, Transient: transient,
		Message: fmt.Sprintf("the revision %s cannot be used: %s", name, why),
	}
}

// RefuseChanges returns the policy for a revision that was written for a field which the
// facade's schema lacks. The revision would take the field for unset, and prune what it
// has made from it. So its stages run, but may change nothing.
func RefuseChanges(revisionName, field string, previewer Previewer) *ApprovalPolicy {
	return &ApprovalPolicy{Always: true, Previewer: previewer, Refusal: fmt.Sprintf(
		"the revision %s changes nothing, since the schema no longer has its field %s: move the facade to a newer revision", revisionName, field)}
}
