package facade

import (
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/conditions"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// reasonDebug is the reason of the events that the debug annotation asks for.
const reasonDebug = "Debug"

// announcement is an event that the exit is to record and to log.
type announcement struct {
	pipeline.Event

	// subject is nil if the event is only logged.
	subject client.Object
	isState bool
}

func (a announcement) logLine() string {
	if a.isState {
		return "The facade's state has changed"
	}
	return a.Message
}

func (a announcement) logFields() []any {
	switch {
	case a.isState:
		return []any{"reason", a.Reason, "message", a.Message}
	case a.Reason == reasonDebug:
		return []any{"debug", true}
	default:
		return []any{"reason", a.Reason}
	}
}

// announce has the exit record an event about the facade.
func (s *Scope) announce(event pipeline.Event) {
	s.events = append(s.events, announcement{Event: event, subject: s.eventSubject()})
}

// announceState is announce for a state that the facade has entered.
func (s *Scope) announceState(state conditions.State) {
	s.events = append(s.events, announcement{Event: state.Event(), subject: s.eventSubject(), isState: true})
}

// eventSubject returns the object that the reconcile's events are about.
func (s *Scope) eventSubject() client.Object {
	switch {
	case s.Facade != nil:
		return s.Facade.Unstructured
	case s.Plan != nil:
		return s.Plan
	default:
		return nil
	}
}

// announceRun adds a result's events to the Scope's. For a facade with the debug annotation, it
// does the same with every step.
func (s *Scope) announceRun(result pipeline.Result) {
	for _, event := range result.Events {
		s.announce(event)
	}
	if s.Facade == nil {
		return
	}
	if value, ok := s.Facade.GetAnnotations()[v1alpha1.AnnotationDebug]; !ok || value == "false" {
		return
	}
	result.RedactMessages(s.secrets) // the summary shortens them
	for _, step := range append(result.Trace, "the reconcile ends: "+stateOf(result).Message) {
		s.announce(pipeline.Event{Reason: reasonDebug, Message: step})
	}
}
