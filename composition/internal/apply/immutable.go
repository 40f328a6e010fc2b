package apply

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// immutableError is the refusal of a change to an immutable field, in one line. The server's own
// message may print the whole field.
type immutableError struct {
	refusal error
	// remedy may be empty.
	remedy string
}

func (e *immutableError) Unwrap() error { return e.refusal }

// printedValue matches a cause's message up to the end of the value that it prints.
var printedValue = regexp.MustCompile(`^(Invalid value: (.*["}\]]|[^:]*): |Forbidden: )`)

func (e *immutableError) Error() string {
	var causes []string
	if status, ok := errors.AsType[*apierrors.StatusError](e.refusal); ok && status.ErrStatus.Details != nil {
		for _, cause := range status.ErrStatus.Details.Causes {
			message, _, _ := strings.Cut(cause.Message, "\n")
			if cause.Field != "" && saysImmutable(message) {
				causes = append(causes, cause.Field+": "+printedValue.ReplaceAllString(message, ""))
			}
		}
	}
	text := e.refusal.Error()
	if len(causes) > 0 {
		text = "an immutable field would change (" + strings.Join(causes, "; ") + ")"
	}
	return strings.TrimSuffix(text+": "+e.remedy, ": ")
}

// remedyForImmutable never advises replacing what may hold data.
func remedyForImmutable(object *manifest.Object) string {
	switch {
	case kube.NewObject(object.Content).Annotation(manifest.HookAnnotation) != "":
		return "it is a chart's hook, so set hooks: Run to have it run at each change"
	case manifest.MayHoldData(object.GroupKind(), object.Policy):
		return fmt.Sprintf("undo the change, or leave the field as it is with the annotation %s", v1alpha1.AnnotationIgnoreFields)
	}
	return fmt.Sprintf("undo the change, or have the object created again with the annotation %s: replace", v1alpha1.AnnotationApply)
}
