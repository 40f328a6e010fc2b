package pipeline

import (
	"fmt"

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
