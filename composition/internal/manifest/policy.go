package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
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
	// Shared creates the object if it is absent, and then only reads it. It is no child.
	Shared Mode = "shared"
	// Replace deletes the child and creates it again when an immutable field changes.
	Replace Mode = "replace"
)

// Policy is what a child's annotations ask of Segue.
type Policy struct {
	Mode Mode
	// Keep says that the child is released where it would be deleted.
	Keep bool
	// Ignored lists the fields that are set at creation and then left to others.
	Ignored []fieldpath.Path
	// ReadyIf is the child's own readiness rule, or empty.
	ReadyIf string
}

// policyOf refuses values that it does not know: a misspelt keep would delete.
func policyOf(annotations map[string]any) (Policy, error) {
	if value, ok := annotations[v1alpha1.AnnotationOnDelete]; ok && value != Keep {
		return Policy{}, fmt.Errorf("the annotation %s is %q: write %s, or remove it", v1alpha1.AnnotationOnDelete, value, Keep)
	}
	text := func(key string) string { value, _ := annotations[key].(string); return value }
	policy := Policy{
		Mode:    Mode(text(v1alpha1.AnnotationApply)),
		Keep:    text(v1alpha1.AnnotationOnDelete) == Keep || helmKeeps(text(helmResourcePolicy)),
		ReadyIf: strings.TrimSpace(text(v1alpha1.AnnotationReadyIf)),
	}
	if !slices.Contains([]Mode{Always, Once, Shared, Replace}, policy.Mode) {
		return Policy{}, fmt.Errorf("the annotation %s is %q: write once, shared or replace, or remove it", v1alpha1.AnnotationApply, policy.Mode)
	}
	var err error
	if policy.Ignored, err = parseIgnored(text(v1alpha1.AnnotationIgnoreFields)); err != nil {
		return Policy{}, fmt.Errorf("the annotation %s: %w", v1alpha1.AnnotationIgnoreFields, err)
	}
	return policy, nil
}

// parseIgnored refuses the fields that identify a child or mark it as Segue's.
func parseIgnored(text string) ([]fieldpath.Path, error) {
	paths, err := fieldpath.ParseList(text)
	for _, path := range paths {
		oneKey := len(path) == 3 && (path[1].Key == "labels" || path[1].Key == "annotations") &&
			!strings.HasPrefix(path[2].Key, "compositions.google.com/") && !strings.HasPrefix(path[2].Key, "applyset.kubernetes.io/")
		if top := path[0].Key; top == "apiVersion" || top == "kind" || top == "metadata" && !oneKey {
			return nil, fmt.Errorf(`%s cannot be ignored: of the metadata, name single labels and annotations of your own, as in metadata.labels["a"]`, path)
		}
	}
	return paths, err
}

// helmKeeps reads the annotation as Helm does.
func helmKeeps(policy string) bool { return strings.EqualFold(strings.TrimSpace(policy), Keep) }

// Kept says whether a live object asks never to be deleted. Someone may have set
// the annotation by hand, unchecked, so any value counts.
func Kept(object *kube.Object) bool {
	return object.Annotation(v1alpha1.AnnotationOnDelete) != "" || helmKeeps(object.Annotation(helmResourcePolicy))
}
