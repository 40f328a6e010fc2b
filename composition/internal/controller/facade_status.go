package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
)

// writeFacadeStatus shows a Plan's status on the facade, as far as its CRD allows.
// Fields and conditions that are not Segue's stay.
func (p *facadePass) writeFacadeStatus(ctx context.Context, state *verdict, from v1alpha1.PlanStatus, dropped []string) error {
	if p.facade == nil || p.served != nil && !p.served.shape.HasStatus {
		return nil
	}
	current, _ := p.facade.Object["status"].(map[string]any)
	if p.served == nil && len(conditionsOf(p.facade)) == 0 {
		return nil // with no Composition to read the CRD, only this shows that it keeps a status
	}
	status := make(map[string]any, len(current)+len(from.Outputs))
	maps.Copy(status, current)
	for _, name := range dropped {
		delete(status, name)
	}
	for name, output := range from.Outputs {
		var value any
		if err := json.Unmarshal(output.Raw, &value); err != nil {
			return fmt.Errorf("reading the output %s: %w", name, err)
		}
		status[name] = value
	}
	status["observedGeneration"] = p.facade.GetGeneration()
	status["conditions"] = facadeConditions(p.facade, state)
	progress := map[string]any{"stage": from.Stage, "desiredRevision": from.DesiredRevision, "installedRevision": from.InstalledRevision}
	if p.stored != nil && p.stored.Revision != nil && p.stored.Revision.Sequence > 0 {
		progress["rollout"] = map[string]any{"sequence": p.stored.Revision.Sequence, "from": p.stored.Revision.From}
	}
	if earlier, _ := current["composition"].(map[string]any); from.DesiredRevision == "" {
		// This is the only record of a facade's revision while its Plan is lost.
		for _, field := range []string{"desiredRevision", "installedRevision", "rollout"} {
			progress[field] = earlier[field]
		}
	}
	maps.DeleteFunc(progress, func(_ string, value any) bool { return value == "" || value == nil })
	status["composition"] = progress
	if p.served != nil {
		status = p.served.shape.Stored(status)
	}
	if len(status) == 0 && len(current) == 0 || kube.Digest(status) == kube.Digest(current) {
		return nil
	}

	updated, err := p.kube.SetStatus(ctx, p.kind, p.facade, status)
	if apierrors.IsInvalid(err) {
		// Asking again would change nothing. The Plan carries the status.
		p.events.record(p.subject(), pipeline.Event{Warning: true, Reason: "StatusRefused", Message: "The CRD refuses this status, so read the Plan's: " + err.Error()})
		return nil
	} else if err != nil {
		err = fmt.Errorf("writing the facade's status: %w", err)
	}
	return p.sawFacade(updated, err)
}

// facadeConditions returns the facade's conditions with the three of kstatus set.
// They stay untyped, since the others may have any fields.
func facadeConditions(facade *kube.Object, state *verdict) []any {
	conditions := slices.Clone(conditionsOf(facade))
	for _, condition := range []metav1.Condition{
		state.condition(v1alpha1.ConditionReady, state.ready, facade.GetGeneration(), messageLimit),
		state.condition(v1alpha1.ConditionReconciling, !state.ready && !state.wrong && state.reason != v1alpha1.ReasonPaused, facade.GetGeneration(), messageLimit),
		state.condition(v1alpha1.ConditionStalled, state.wrong, facade.GetGeneration(), messageLimit),
	} {
		if condition.Type != v1alpha1.ConditionReady && condition.Status == metav1.ConditionFalse {
			condition.Message = ""
		}
		next := map[string]any{
			"type": condition.Type, "status": string(condition.Status), "reason": condition.Reason, "message": condition.Message,
			"observedGeneration": condition.ObservedGeneration, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
		}
		index, last := findCondition(conditions, condition.Type)
		if index < 0 {
			conditions = append(conditions, next)
			continue
		}
		if since, ok := last["lastTransitionTime"]; ok && last["status"] == next["status"] {
			next["lastTransitionTime"] = since
		}
		conditions[index] = next
	}
	return conditions
}

func conditionsOf(facade *kube.Object) []any {
	status, _ := facade.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	return conditions
}

func findCondition(conditions []any, name string) (int, map[string]any) {
	for i, item := range conditions {
		if condition, _ := item.(map[string]any); condition["type"] == name {
			return i, condition
		}
	}
	return -1, nil
}

// readyItself says whether a facade's own status, if it has ever taken one, says Ready.
func readyItself(facade *kube.Object) bool {
	_, ready := findCondition(conditionsOf(facade), v1alpha1.ConditionReady)
	observed, stated := ready["observedGeneration"]
	return ready["status"] == string(metav1.ConditionTrue) && (!stated || observed == facade.GetGeneration())
}

// reportUnavailable tells a facade that nothing will act on its spec. One whose
// spec has been acted on is left as it is.
func (p *facadePass) reportUnavailable(ctx context.Context) error {
	if p.stored != nil && plan.Describes(p.stored, p.facade) {
		return nil
	}
	message := "no Composition serves this kind: ask the platform team"
	if p.served != nil {
		message = fmt.Sprintf("the Composition %s is not valid: its status says why", p.served.composition)
	} else if len(p.claimants(p.kind.Resource+"."+p.kind.Group)) > 0 {
		return nil // its first pass is still to come, and will wake the facade
	}
	if p.stored == nil && p.held() {
		if err := p.readPlanLive(ctx); err != nil { // it may be in another shard
			return err
		}
	}
	return p.writeFacadeStatus(ctx, wrong(v1alpha1.ReasonCompositionUnavailable, message), v1alpha1.PlanStatus{}, nil)
}
