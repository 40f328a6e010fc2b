package pipeline

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Event tells of a change that the facade's conditions will not show.
type Event struct {
	Warning         bool
	Reason, Message string
}

// eventReasons holds the actions that are worth an event.
var eventReasons = map[apply.Action]string{
	apply.Recreated: "Restored", apply.Repaired: "Restored", apply.Adopted: "Adopted", apply.Replaced: "Replaced", apply.Moved: "Moved",
}

// reportAction records what an apply did to an object.
func (r *Result) reportAction(stage string, object *manifest.Object, action apply.Action) {
	if action == apply.Unchanged {
		return
	}
	r.trace(stage, "%s %s", object.Ref, action)
	reason, ok := eventReasons[action]
	if !ok {
		return
	}
	// An object that is applied once may have held a generated value, which is now lost.
	lostValue := action == apply.Recreated && object.Policy.KeepsLiveValues()
	r.Events = append(r.Events, Event{Warning: lostValue, Reason: reason, Message: fmt.Sprintf("%s %s", object.Ref, action)})
}

// reportPruned records that a prune has deleted or released an object.
func (r *Result) reportPruned(removal apply.Removal) {
	status := "Deleted"
	event := Event{Reason: "Pruned", Message: fmt.Sprintf("Deleted %s, which stage %q no longer renders", removal.Ref, removal.Stage)}
	if removal.Result == apply.Released {
		status = "Released: " + removal.Reason
		event = releasedEvent(removal)
	}
	r.Pruned = append(r.Pruned, childStatus(removal.Entry, status))
	r.Events = append(r.Events, event)
	r.trace(removal.Stage, "%s", event.Message)
}

func releasedEvent(removal apply.Removal) Event {
	return Event{Reason: "Released", Message: fmt.Sprintf("Left %s in place: %s", removal.Ref, removal.Reason)}
}

// mostNotes keeps the facade's message short.
const mostNotes = 3

// note adds to the facade's message. It is also a warning, unless the stored Plan has told of it.
func (s *scheduler) note(text string) {
	if len(s.result.Notes) >= mostNotes {
		return
	}
	s.result.Notes = append(s.result.Notes, text)
	isTold := func(condition metav1.Condition) bool {
		return strings.Contains(condition.Message, s.renderer.Secrets.Hide(text))
	}
	if s.input.Stored == nil || !slices.ContainsFunc(s.input.Stored.Status.Conditions, isTold) {
		s.result.Events = append(s.result.Events, Event{Warning: true, Reason: "NotUpdated", Message: text})
	}
}
