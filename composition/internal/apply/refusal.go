package apply

import (
	"errors"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
)

// quoted matches the names and values in a message, which may hold any word.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// contentRefused says whether validation or admission has refused a write.
func contentRefused(err error) bool {
	refused := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
	return refused && !kube.IsPermissionDenied(err) && !invalidField(err, "metadata.uid")
}

// invalidField says whether the server has refused a write because of one field.
func invalidField(err error, field string) bool {
	return apierrors.IsInvalid(err) && slices.ContainsFunc(causesOf(err), func(cause metav1.StatusCause) bool { return cause.Field == field })
}

func causesOf(err error) []metav1.StatusCause {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	return status.ErrStatus.Details.Causes
}
