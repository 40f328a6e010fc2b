package diag

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// ForRequest returns the Diagnostic for a read or a write that failed.
func ForRequest(reason string, err error) *Diagnostic {
	d := &Diagnostic{Code: RequestFailed, Reason: reason, Message: err.Error(), Cause: err, Requeue: requeue.ForError(err)}
	switch {
	case kube.IsUnknownKind(err):
		// The watch on CRDs shows when the kind arrives.
		d.Code = UnknownKind
		d.Requeue = requeue.Requeue{}
	case kube.IsPermissionDenied(err):
		d.Code = PermissionDenied
		d.Reason = v1alpha1.ReasonForbidden
	default:
		d.Transient = !kube.Refused(err) || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
	}
	return d
}
