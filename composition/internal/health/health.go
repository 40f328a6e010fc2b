// Package health says whether a live child is ready, in progress or failed.
//
// A verdict depends on the object alone, never on the clock: nothing polls, so
// it can only be expected to change when the object does. Messages are one
// short line, and leave naming the object to the caller.
//
// Failed can halt or roll back a rollout at once. So an error that the object's
// controller retries, or that another object's arrival may clear, is Waiting.
package health

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// State is how far an object has come.
type State string

const (
	// Ready means that later stages may rely on the object.
	Ready State = "Ready"
	// Waiting means that the object may yet become ready by itself.
	Waiting State = "Waiting"
	// Failed means that someone probably has to act.
	Failed State = "Failed"
)

// Verdict is the health of one object.
type Verdict struct {
	State State
	// Message says what is awaited or what went wrong. It is empty when Ready.
	Message string
	// AwaitsHandOver says that a facade waits for nothing but objects that a related one still has.
	AwaitsHandOver bool
}

// Traits is what a check needs to know beside the live object.
type Traits struct {
	// DeclaresConditions says that the kind's CRD declares status.conditions.
	DeclaresConditions bool
	// ReadyIf is the object's own rule, from its manifest. It wins over a readyIf
	// of the Composition.
	ReadyIf string
	// Own, if set, replaces the check by kind. A readiness rule still wins over it.
	Own func() Verdict
	// Redact, if set, hides Secret values in a message. That comes before the
	// message is cut, since half a value would not be found.
	Redact func(string) string
}

// Check returns an object's health by the first rule that matches it, or else by the
// built-in check for its kind. It does not change the object. A nil *Rules has no rules.
func (r *Rules) Check(ctx context.Context, object *unstructured.Unstructured, traits Traits) Verdict {
	verdict := r.check(ctx, object, traits)
	if traits.Redact != nil {
		verdict.Message = traits.Redact(verdict.Message)
	}
	verdict.Message = oneLine(verdict.Message)
	return verdict
}

func (r *Rules) check(ctx context.Context, object *unstructured.Unstructured, traits Traits) Verdict {
	// No rule overrides these two: in both, the status describes something
	// other than what was applied.
	if object.GetDeletionTimestamp() != nil {
		return waiting("waiting for its deletion to finish")
	}
	kind := findKind(object, traits)
	if !kind.static && statusOf(object).behind(object) {
		return unobserved(object)
	}
	rule := r.match(object)
	verdict, decided := rule.checkFailed(ctx, object)
	if decided {
		return verdict
	}
	switch {
	case traits.ReadyIf != "":
		own, err := ownRule(traits.ReadyIf)
		if err != nil {
			return failed(err.Error())
		}
		return own.checkReady(ctx, object)
	case rule.readyIf != nil:
		return rule.readyIf.checkReady(ctx, object)
	case traits.Own != nil:
		return traits.Own()
	}
	return kind.judge(object, traits)
}

func unobserved(object *unstructured.Unstructured) Verdict {
	awaited := fmt.Sprintf("waiting for its controller to observe generation %d", object.GetGeneration())
	if specOf(object)["suspend"] == true {
		return waiting(awaited, "spec.suspend is true")
	}
	return waiting(awaited)
}

func notReady(details ...string) Verdict {
	return waiting("waiting for it to become ready", message(details))
}

func waiting(parts ...string) Verdict { return Verdict{State: Waiting, Message: message(parts)} }

func failed(parts ...string) Verdict { return Verdict{State: Failed, Message: message(parts)} }

// message joins the parts that are not empty.
func message(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return strings.TrimSpace(part) == "" }), ": ")
}

// oneLine puts a message on one line, and cuts out the middle of a long one. It keeps the
// end, where a chain of nested facades has its root cause.
func oneLine(message string) string {
	const head, tail = 140, 220
	runes := []rune(strings.Join(strings.Fields(message), " "))
	if len(runes) > head+tail {
		return string(runes[:head]) + " ... " + string(runes[len(runes)-tail:])
	}
	return string(runes)
}
