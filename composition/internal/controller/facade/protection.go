package facade

import (
	"context"
	"fmt"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/render"
	"github.com/segue-project/segue/expanders"
)

// protectedByCondition is the value of the annotation that marks the label as Segue's.
const protectedByCondition = "protectIf"

// protector keeps the label protected on the facades for which protectIf holds.
type protector struct {
	client kube.Interface
}

// sync sets the label, or removes one that it has set. The kind must be served.
func (p protector) sync(ctx context.Context, s *Scope) error {
	wanted, err := p.isWanted(ctx, s)
	if err != nil {
		return err
	}
	var label, mark any
	switch {
	case wanted && !manifest.Protected(s.Facade):
		label, mark = "true", protectedByCondition
	case wanted || s.Facade.Annotation(v1alpha1.AnnotationProtectedBy) == "":
		return nil
	}
	updated, err := p.client.PatchMetadata(ctx, s.Kind, s.Facade, map[string]any{
		"labels": map[string]any{v1alpha1.LabelProtected: label}, "annotations": map[string]any{v1alpha1.AnnotationProtectedBy: mark},
	})
	if err != nil {
		return staleIfChanged(fmt.Errorf("changing the facade's label %s: %w", v1alpha1.LabelProtected, err))
	}
	return recordFacadeWrite(s, updated)
}

func (p protector) isWanted(ctx context.Context, s *Scope) (bool, error) {
	if strings.TrimSpace(s.Served.Operation.ProtectIf) == "" {
		return false, nil
	}
	input := expanders.Input{Facade: render.WithoutControls(s.Facade).Object}
	namespaceContext, err := s.context(ctx)
	if err != nil {
		return false, err
	} else if namespaceContext != nil {
		input.Context = namespaceContext.Object
	}
	holds, err := s.Served.Protection.Holds(ctx, input)
	if err != nil && !manifest.Protected(s.Facade) {
		s.announce(pipeline.Event{Warning: true, Reason: "ProtectIfFailed", Message: "The facade is protected, because protectIf cannot be evaluated: " + err.Error()})
	}
	return holds, nil
}

// describeProtection says what keeps a protected facade from being torn down.
func describeProtection(facade *kube.Object) string {
	if facade.Annotation(v1alpha1.AnnotationProtectedBy) != "" {
		return fmt.Sprintf("nothing is deleted while it has the label %s, which stays for as long as the Composition's protectIf holds", v1alpha1.LabelProtected)
	}
	return "nothing is deleted while it has the label " + v1alpha1.LabelProtected
}
