package pipeline

import (
	"fmt"
	"strconv"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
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
