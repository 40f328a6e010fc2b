package load

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/kube"
)

// missingKinds names each document whose kind never appeared.
func (l *loader) missingKinds(waiting []files.Document, waited time.Duration) error {
	var errs []error
	for _, d := range waiting {
		remedy := "check apiVersion and kind, or add the Composition or CRD that defines it"
		if served, err := l.mapper.KindFor(schema.GroupVersionResource{Resource: strings.ToLower(d.Object.GetKind())}); err == nil {
			remedy = fmt.Sprintf("did you mean %s in %s?", served.Kind, served.GroupVersion())
		}
		errs = append(errs, fmt.Errorf("%s: the cluster has no kind %s in %s after %s; %s",
			d.Position(), d.Object.GetKind(), d.Object.GetAPIVersion(), waited, remedy))
	}
	return errors.Join(errs...)
}

// unreadyCompositions reports why Compositions among the documents are not Ready, which is
// the usual reason for a missing kind.
func (l *loader) unreadyCompositions(ctx context.Context, documents []files.Document) error {
	var errs []error
	for _, d := range documents {
		if d.Object.GroupVersionKind().GroupKind() != kube.Compositions.GroupKind() {
			continue
		}
		reason := l.whyUnready(ctx, d.Object)
		if reason != "" {
			errs = append(errs, fmt.Errorf("%s: Composition %s is not ready: %s", d.Position(), d.Object.GetName(), reason))
		}
	}
	return errors.Join(errs...)
}

// whyUnready returns the message of an object's Ready condition if that is
// False, and "" if it is not or cannot be read.
func (l *loader) whyUnready(ctx context.Context, object *unstructured.Unstructured) string {
	resource, _, err := l.locate(object)
	if err != nil {
		return ""
	}
	live, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{})
	if err != nil {
		return ""
	}
	conditions, _, _ := unstructured.NestedSlice(live.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if condition["type"] == "Ready" && condition["status"] == "False" {
			return fmt.Sprint(condition["message"])
		}
	}
	return ""
}
