package apply

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// immutableWordings are how the API server and webhooks refuse a change to an
// immutable field. No status code tells that from a policy that forbids all edits.
var immutableWordings = []string{
	"immutable", "may not change", "may not be changed", "cannot change", "cannot be changed", "can not be changed",
	"cannot be updated", "updates to statefulset spec", "updates to parameters", "updates to provisioner", "oldself",
}

// immutable says whether an update was refused for changing an immutable field.
func immutable(err error) bool {
	return contentRefused(err) && saysImmutable(err.Error())
}

func saysImmutable(message string) bool {
	message = strings.ToLower(quoted.ReplaceAllString(message, ""))
	return slices.ContainsFunc(immutableWordings, func(wording string) bool { return strings.Contains(message, wording) })
}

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
	for _, cause := range causesOf(e.refusal) {
		message, _, _ := strings.Cut(cause.Message, "\n")
		if cause.Field != "" && saysImmutable(message) {
			causes = append(causes, cause.Field+": "+printedValue.ReplaceAllString(message, ""))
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
