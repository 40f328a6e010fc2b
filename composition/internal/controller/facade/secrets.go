package facade

import (
	"context"
	"slices"
	"strings"
	"sync"

	batchv1 "k8s.io/api/batch/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
)

// secretMemory carries each facade's Secret values from one reconcile to the next. So they stay
// hidden in messages once they have left their Secrets, and in a deletion, which renders nothing.
type secretMemory struct {
	byFacade sync.Map
}

func (m *secretMemory) recall(facade kube.Ref) *redact.Secrets {
	known, _ := m.byFacade.Load(facade)
	memory, _ := known.(redact.Memory)
	return redact.Recall(memory)
}

func (m *secretMemory) remember(facade kube.Ref, secrets *redact.Secrets) {
	memory := secrets.Memory()
	if len(memory) > 0 {
		m.byFacade.Store(facade, memory)
	}
}

func (m *secretMemory) forget(facade kube.Ref) { m.byFacade.Delete(facade) }

// learnFromTeardown finds the Secret values that the errors of a teardown quote.
func learnFromTeardown(ctx context.Context, s *Scope, failures []apply.Removal) {
	if len(failures) == 0 {
		return
	}
	quotes := pipeline.Quotes{Secrets: s.secrets, Inventory: s.inventory, Stored: s.Plan}
	quotes.LearnLiveSecrets(ctx, s.Request.Reader)
	for _, failure := range failures {
		quotes.LearnRefusal(failure.Err, nil, failure.Before)
	}
}

// learnFromFailure finds the Secret values that a request outside the stages quotes, such as one
// that relabels a child. It reads the children that the error names. problem may be nil.
func learnFromFailure(ctx context.Context, client kube.Interface, s *Scope, problem *diag.Diagnostic) {
	if problem == nil || problem.Stage != "" || problem.Cause == nil || s.inventory == nil {
		return
	}
	learnFromNamedChildren(ctx, client, s, problem.Cause, s.Plan)
}

// learnFromNamedChildren reads the children that an error names, and finds the Secret values of
// theirs that it quotes. stored is the Plan whose texts may be shown, or nil.
func learnFromNamedChildren(ctx context.Context, client kube.Interface, s *Scope, err error, stored *v1alpha1.Plan) {
	text := err.Error()
	named := s.inventory.Entries(func(entry plan.Entry) bool {
		return strings.Contains(text, entry.String()+":") || strings.Contains(text, entry.String()+" ")
	})
	if len(named) == 0 {
		return
	}
	quotes := pipeline.Quotes{Secrets: s.secrets, Inventory: s.inventory, Stored: stored}
	quotes.LearnLiveSecrets(ctx, s.Request.Reader)
	for _, entry := range named {
		quotes.LearnRefusal(err, nil, findChild(ctx, client, s, entry))
	}
}

// findChild returns a child from the cache or else from the server, or nil if neither tells.
func findChild(ctx context.Context, client kube.Interface, s *Scope, entry plan.Entry) *kube.Object {
	kind, err := s.Request.Reader.Kind(ctx, entry.GroupKind().WithVersion(""))
	if err != nil {
		return nil
	}
	live, _ := s.Request.Reader.Child(ctx, kind, entry.Namespace, entry.Name)
	if live == nil {
		live, _ = client.Find(ctx, kind, entry.Namespace, entry.Name)
	}
	return live
}

// redactJobOutcomes hides the Secret values in the messages of the finished Jobs, whose statuses
// the inventory is about to store.
func redactJobOutcomes(s *Scope) {
	for _, entry := range s.inventory.Entries(func(entry plan.Entry) bool { return entry.Finished != nil && entry.Finished.Status != nil }) {
		var status batchv1.JobStatus
		if json.Unmarshal(entry.Finished.Status.Raw, &status) != nil {
			continue
		}
		original := slices.Clone(status.Conditions)
		for i, condition := range original {
			status.Conditions[i].Message = s.secrets.Hide(condition.Message)
		}
		if slices.Equal(original, status.Conditions) {
			continue
		}
		raw, _ := json.Marshal(status) // the API's types always encode
		outcome := *entry.Finished
		outcome.Status = &apiextensionsv1.JSON{Raw: raw}
		s.inventory.RecordJobOutcome(entry.Ref, &outcome)
	}
}
