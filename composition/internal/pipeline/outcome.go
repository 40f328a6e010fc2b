package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
)

// Outcome is what a pass observed. It holds no Secret's value.
type Outcome struct {
	// Halt says why the pass stopped. It is nil if it went through.
	Halt *Halt
	// Stages holds the stages that were applied, by name.
	Stages map[string]v1alpha1.StageStatus
	// Pruned lists the children that the pass deleted or released.
	Pruned []v1alpha1.ChildStatus
	// Pending lists those that have left their stage and are still there.
	Pending []v1alpha1.ChildStatus
	// Approval is the changes that wait for one, or nil.
	Approval *v1alpha1.PendingApproval
	// Outputs holds the outputs that have a value, and Undecided names those that
	// keep the one they had.
	Outputs   map[string]any
	Undecided []string
	// Events tell of changes that the facade's conditions will not show.
	Events []Event
	// Abandoned names the children that a teardown had to leave, with the reasons.
	Abandoned []string
	// Draining lists the workloads that halt a teardown, if they wait for nothing but
	// their Pods and nothing else halts it.
	Draining []plan.Entry
	// Trace tells every step, for debugging.
	Trace []string
	// Retry says that something is awaited which no watch will show.
	Retry bool
}

// Event is worth an event.
type Event struct {
	Warning         bool
	Reason, Message string
}

// Halt is why a pass stopped short.
type Halt struct {
	// Stage is empty if no one stage is the cause.
	Stage   string
	Reason  string
	Message string
	// Waiting says that nothing is wrong yet.
	Waiting bool
	// Retry says that no watch will show when the cause has passed.
	Retry bool
	// Transient says that the cause is an accident, not a verdict on what was rendered.
	Transient bool
	// RetryIn, if set, is when to try again. Otherwise retries back off.
	RetryIn time.Duration
	// Stale says that the pass read something out of date. It is not worth
	// reporting unless it lasts.
	Stale bool
}

// String names the stage and the cause.
func (h *Halt) String() string {
	if h.Stage == "" {
		return h.Message
	}
	return fmt.Sprintf("stage %q: %s", h.Stage, h.Message)
}

// Failure is the halt for a request that failed.
func Failure(reason string, err error) *Halt {
	halt := &Halt{Reason: reason, Message: err.Error(), Retry: true, Stale: errors.Is(err, kube.ErrStale)}
	halt.Transient = !kube.Refused(err) || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
	if conflict, ok := errors.AsType[*apply.OwnershipError](err); ok {
		halt.Reason, halt.Retry, halt.Transient = v1alpha1.ReasonOwnershipConflict, !conflict.Watched, false
	}
	if contested, ok := errors.AsType[*apply.FieldConflictError](err); ok {
		halt.Reason, halt.RetryIn = v1alpha1.ReasonOwnershipConflict, contested.Wait
	}
	if kube.IsPermissionDenied(err) {
		halt.Reason = v1alpha1.ReasonForbidden
	}
	if kube.IsUnknownKind(err) {
		halt.Retry, halt.Transient = false, false
	}
	return halt
}

// fault is the halt for something that only a changed input can mend.
func fault(reason string, err error) *Halt {
	return &Halt{Reason: reason, Message: err.Error()}
}

func waiting(reason, message string) *Halt {
	return &Halt{Reason: reason, Message: message, Waiting: true}
}

// merge makes one halt of several: what is wrong, or else what is awaited.
func merge(halts []*Halt) *Halt {
	const shown = 3
	var merged *Halt
	var messages []string
	var retryIn time.Duration
	retry, stale := false, false
	for _, halt := range halts {
		if halt.Retry && (!retry || halt.RetryIn < retryIn) {
			retryIn = halt.RetryIn
		}
		retry, stale = retry || halt.Retry, stale || halt.Stale
		if merged == nil || merged.Waiting && !halt.Waiting {
			merged, messages = new(*halt), nil
		}
		if halt.Waiting == merged.Waiting {
			messages, merged.Transient = append(messages, halt.Message), merged.Transient && halt.Transient
		}
	}
	if merged == nil {
		return nil
	}
	if len(messages) > shown {
		messages = append(messages[:shown], fmt.Sprintf("and %d more, which the Plan lists", len(messages)-shown))
	}
	merged.Message, merged.Retry, merged.RetryIn, merged.Stale = strings.Join(messages, "; "), retry, retryIn, stale
	return merged
}

func (o *Outcome) trace(stage, format string, args ...any) {
	o.Trace = append(o.Trace, fmt.Sprintf("stage %q: ", stage)+fmt.Sprintf(format, args...))
}

// childMessageLimit keeps a Plan with many unhealthy children small enough to store.
const childMessageLimit = 512

// redact is the one gate between a pass and what is written about it. It cuts
// messages only afterwards, since half a value would not be found.
func (o *Outcome) redact(secrets *redact.Secrets) {
	if o.Halt != nil {
		o.Halt.Message = secrets.Text(o.Halt.Message)
	}
	lists := [][]v1alpha1.ChildStatus{o.Pruned, o.Pending}
	for _, stage := range o.Stages {
		lists = append(lists, stage.LastApplied)
	}
	for _, children := range lists {
		for i := range children {
			children[i].Status = Shorten(secrets.Text(children[i].Status), childMessageLimit)
		}
	}
	if o.Approval != nil {
		o.Approval.Manifest = secrets.Text(o.Approval.Manifest)
	}
	for name, value := range o.Outputs {
		o.Outputs[name] = secrets.Value(value)
	}
	for i := range o.Events {
		o.Events[i].Message = secrets.Text(o.Events[i].Message)
	}
	for i := range o.Trace {
		o.Trace[i] = secrets.Text(o.Trace[i])
	}
}

// Shorten cuts a message to at most limit bytes. It keeps the end as well, where
// a server's error has its cause.
func Shorten(message string, limit int) string {
	const gap = " ... "
	if len(message) <= limit {
		return message
	}
	tail := (limit - len(gap)) / 3
	head := limit - len(gap) - tail
	return strings.ToValidUTF8(message[:head]+gap+message[len(message)-tail:], "")
}
