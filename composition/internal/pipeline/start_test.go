package pipeline

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

func TestCheckStart(t *testing.T) {
	chosen := revision.Choice{Revision: &v1alpha1.CompositionRevision{}}
	unmet := errors.New("no such revision")
	for name, test := range map[string]struct {
		annotation      string
		paused          bool
		choice          revision.Choice
		reason, message string
	}{
		"a revision":             {choice: chosen},
		"not paused":             {annotation: "false", choice: chosen},
		"staying on a revision":  {choice: revision.Choice{Revision: chosen.Revision, Problem: unmet}},
		"its own pause is first": {annotation: "true", paused: true, reason: v1alpha1.ReasonPaused, message: "remove the annotation"},
		"a misspelt pause":       {annotation: "yes", choice: chosen, reason: v1alpha1.ReasonPaused, message: `is "yes"`},
		"a paused Composition":   {paused: true, reason: v1alpha1.ReasonPaused, message: "all facades of the Composition app"},
		"an unmet annotation":    {choice: revision.Choice{Problem: unmet}, reason: v1alpha1.ReasonRevisionUnavailable, message: "no such revision"},
		"no revision at all":     {reason: v1alpha1.ReasonCompositionUnavailable, message: "app has no valid revision"},
	} {
		facade := &kube.Object{Unstructured: &unstructured.Unstructured{}}
		facade.SetAnnotations(map[string]string{v1alpha1.AnnotationPaused: test.annotation})
		want := BeNil()
		if test.reason != "" {
			want = And(HaveField("Reason", test.reason), HaveField("Message", ContainSubstring(test.message)))
		}
		NewWithT(t).Expect(CheckStart(facade, "app", v1alpha1.Operation{Paused: test.paused}, test.choice)).To(want, name)
	}
}
