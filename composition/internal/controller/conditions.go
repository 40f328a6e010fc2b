package controller

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/pipeline"
)

// ownMessageLimit bounds the conditions of Segue's own kinds.
const ownMessageLimit = 4096

// verdict is the state of one of Segue's objects: ready, wrong, or else waiting.
type verdict struct {
	ready, wrong    bool
	reason, message string
}

func wrong(reason, message string) *verdict {
	return &verdict{wrong: true, reason: reason, message: diag.WithPermissionRemedy(message)}
}

// conditions returns Ready, and Error or Waiting while they hold. Scripts test
// those two by presence.
func (v *verdict) conditions(previous []metav1.Condition, generation int64) []metav1.Condition {
	conditions := slices.Clone(previous)
	meta.SetStatusCondition(&conditions, v.condition(v1alpha1.ConditionReady, v.ready, generation, ownMessageLimit))
	for _, transient := range []struct {
		name  string
		holds bool
	}{{v1alpha1.ConditionError, v.wrong}, {v1alpha1.ConditionWaiting, !v.ready && !v.wrong}} {
		if transient.holds {
			meta.SetStatusCondition(&conditions, v.condition(transient.name, true, generation, ownMessageLimit))
		} else {
			meta.RemoveStatusCondition(&conditions, transient.name)
		}
	}
	return conditions
}

func (v *verdict) condition(name string, holds bool, generation int64, limit int) metav1.Condition {
	condition := metav1.Condition{
		Type: name, Status: metav1.ConditionFalse, ObservedGeneration: generation,
		Reason: v.reason, Message: diag.Shorten(v.message, limit),
	}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	return condition
}

// isNews says whether a verdict is worth an event after these conditions. The
// progress of one wait is not.
func (v *verdict) isNews(previous []metav1.Condition) bool {
	ready := meta.FindStatusCondition(previous, v1alpha1.ConditionReady)
	return ready == nil || ready.Reason != v.reason || v.wrong && ready.Message != diag.Shorten(v.message, ownMessageLimit)
}

func (v *verdict) notice() pipeline.Event {
	return pipeline.Event{Warning: v.wrong, Reason: v.reason, Message: v.message}
}
