// Package conditions derives conditions and events from the state of an object.
//
// An object is in exactly one state: ready, failed or waiting. All its conditions carry
// that state's reason and message.
package conditions

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// MessageLimit bounds the messages in the status of Segue's own kinds.
const MessageLimit = 4096

// State is where an object stands. One that is neither ready nor failed is waiting.
type State struct {
	Ready, Failed   bool
	Reason, Message string
}

// Ready returns the state of an object that is as its spec asks.
func Ready(reason, message string) State { return State{Ready: true, Reason: reason, Message: message} }

// Waiting returns the state of an object that is not ready yet, and has no error.
func Waiting(reason, message string) State { return State{Reason: reason, Message: message} }

// Failed returns the state of an object with an error. If the message quotes a denied
// request, it also tells how to grant the permission.
func Failed(reason, message string) State {
	return State{Failed: true, Reason: reason, Message: diag.WithPermissionRemedy(message)}
}

// For returns the state of an object that has a problem.
func For(problem *diag.Diagnostic) State {
	switch {
	case problem.Severity == diag.Waiting:
		return Waiting(problem.Reason, problem.Error())
	case problem.Reason == v1alpha1.ReasonResourceFailed:
		// A denied request that a child quotes is not Segue's, so Segue's roles are no remedy.
		return State{Failed: true, Reason: problem.Reason, Message: problem.Error()}
	default:
		return Failed(problem.Reason, problem.Error())
	}
}

// Conditions returns the conditions of one of Segue's own kinds. Error and Waiting are there
// only while they are true, because scripts test for their presence.
func (s State) Conditions(previous []metav1.Condition, generation int64) []metav1.Condition {
	conditions := slices.Clone(previous)
	setWhileTrue := func(name string, isTrue bool) {
		if isTrue {
			meta.SetStatusCondition(&conditions, s.Condition(name, true, generation))
		} else {
			meta.RemoveStatusCondition(&conditions, name)
		}
	}
	meta.SetStatusCondition(&conditions, s.Condition(v1alpha1.ConditionReady, s.Ready, generation))
	setWhileTrue(v1alpha1.ConditionError, s.Failed)
	setWhileTrue(v1alpha1.ConditionWaiting, !s.Ready && !s.Failed)
	return conditions
}

// Condition returns one condition with the state's reason and message.
func (s State) Condition(name string, isTrue bool, generation int64) metav1.Condition {
	return metav1.Condition{
		Type: name, Status: statusOf(isTrue), ObservedGeneration: generation,
		Reason: s.Reason, Message: diag.Shorten(s.Message, MessageLimit),
	}
}

func statusOf(isTrue bool) metav1.ConditionStatus {
	if isTrue {
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// DiffersFrom says whether the state is worth an event after these conditions. A new reason
// or a new error is. The progress of one wait is not.
func (s State) DiffersFrom(previous []metav1.Condition) bool {
	ready := meta.FindStatusCondition(previous, v1alpha1.ConditionReady)
	return ready == nil || ready.Reason != s.Reason || s.Failed && ready.Message != diag.Shorten(s.Message, MessageLimit)
}

// Event returns the event that announces the state.
func (s State) Event() pipeline.Event {
	return pipeline.Event{Warning: s.Failed, Reason: s.Reason, Message: s.Message}
}
