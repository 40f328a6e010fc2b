package manifest

import (
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Keep is the value of the on-delete annotation.
const Keep = "keep"

const helmResourcePolicy = "helm.sh/resource-policy"

// Mode says how a child is applied.
type Mode string

// The values of the apply annotation.
const (
	// Always keeps the child as it is rendered.
	Always Mode = ""
	// Once creates the child and never updates it.
	Once Mode = "once"
)

// Policy is what a child's annotations ask of Segue.
type Policy struct {
	Mode Mode
	// Keep says that the child is released where it would be deleted.
	Keep bool
}

// policyOf refuses values that it does not know: a misspelt keep would delete.
func policyOf(annotations map[string]any) (Policy, error) {
	if value, ok := annotations[v1alpha1.AnnotationOnDelete]; ok && value != Keep {
		return Policy{}, fmt.Errorf("the annotation %s is %q: write %s, or remove it", v1alpha1.AnnotationOnDelete, value, Keep)
	}
	mode, _ := annotations[v1alpha1.AnnotationApply].(string)
	switch Mode(mode) {
	case Always, Once:
		return Policy{Mode: Mode(mode), Keep: annotations[v1alpha1.AnnotationOnDelete] == Keep || annotations[helmResourcePolicy] == Keep}, nil
	default:
		return Policy{}, fmt.Errorf("the annotation %s is %q: write once, or remove it", v1alpha1.AnnotationApply, mode)
	}
}

// Kept says whether a live object asks never to be deleted. Someone may have set
// the annotation by hand, unchecked, so any value counts.
func Kept(object *kube.Object) bool {
	return object.Annotation(v1alpha1.AnnotationOnDelete) != "" || object.Annotation(helmResourcePolicy) == Keep
}
