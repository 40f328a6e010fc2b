package remote

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/expanderpb"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/limits"
)

// result converts a reply to a Result. SUCCESS is the protocol's zero value, so a server that
// forgets to set a status appears to succeed. The other fields must therefore agree with it.
func (e *expander) result(reply *expanderpb.EvaluateResult) (expanders.Result, error) {
	var none expanders.Result
	message, kind := reply.GetError().GetMessage(), reply.GetType()
	switch {
	case reply.GetStatus() == expanderpb.Status_EVALUATE_WAIT:
		return expanders.Result{Wait: cmp.Or(message, "waiting for the expander at "+e.target.address), Poll: true}, nil
	case reply.GetStatus() != expanderpb.Status_SUCCESS:
		return none, e.statusError(reply.GetStatus(), message)
	case message != "":
		return none, e.serverError("replied SUCCESS with an error: %s", message)
	case kind != expanderpb.ResultType_MANIFESTS && kind != expanderpb.ResultType_VALUES:
		return none, e.serverError("replied SUCCESS with the result type %s: it must set MANIFESTS or VALUES", kind)
	case len(reply.GetManifests())+len(reply.GetValues()) > limits.RenderBytes:
		return none, e.tooLarge()
	}
	result := expanders.Result{Manifests: reply.GetManifests()}
	if kind == expanderpb.ResultType_VALUES || len(reply.GetValues()) > 0 {
		// This decoder keeps integers as int64. Its error may quote a Secret's value.
		if json.Unmarshal(reply.GetValues(), &result.Values) != nil {
			return none, e.serverError("replied with values that are not a JSON object")
		}
	}
	return result, nil
}

// statusError returns the error for a status other than SUCCESS.
func (e *expander) statusError(status expanderpb.Status, message string) error {
	switch {
	case status != expanderpb.Status_VALIDATE_FAILED && status != expanderpb.Status_EVALUATE_FAILED:
		return e.serverError("replied with the status %s: %s", status, cmp.Or(message, "it gave no reason"))
	case message == "":
		return &expanders.Error{Message: fmt.Sprintf("the expander at %s replied with the status %s: it gave no reason", e.target.address, status)}
	default:
		return &expanders.Error{Message: message}
	}
}

// serverError returns an error that is the server's doing. It is temporary, because no watch
// reports that the server was fixed.
func (e *expander) serverError(format string, args ...any) error {
	return &expanders.Error{Message: "the expander at " + e.target.address + " " + fmt.Sprintf(format, args...), Temporary: true}
}

func (e *expander) tooLarge() error {
	return e.serverError("replied with more than the limit of %d MiB a render", limits.RenderBytes>>20)
}
