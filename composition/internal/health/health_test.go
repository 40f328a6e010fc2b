package health_test

import (
	"context"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
)

const (
	job        = "apiVersion: batch/v1\nkind: Job\n"
	pod        = "apiVersion: v1\nkind: Pod\n"
	deployment = "apiVersion: apps/v1\nkind: Deployment\nspec: {replicas: 2}\n"
	widget     = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, namespace: team, generation: 2}\n"
)

// check returns the verdict as "State: message".
func check(ctx context.Context, t *testing.T, rules *health.Rules, text string, traits health.Traits) string {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
		t.Fatal(err)
	}
	before := object.DeepCopy()
	verdict := rules.Check(ctx, object, traits)
	if diff := cmp.Diff(before, object); diff != "" {
		t.Errorf("the object changed: %s", diff)
	}
	return strings.TrimSuffix(string(verdict.State)+": "+verdict.Message, ": ")
}

func compile(t *testing.T, rules ...v1alpha1.ReadinessRule) *health.Rules {
	t.Helper()
	compiled, err := health.Compile(rules)
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func widgetRule(readyIf string) v1alpha1.ReadinessRule {
	return v1alpha1.ReadinessRule{Group: "example.com", Kind: "Widget", ReadyIf: readyIf}
}

func TestWithoutRules(t *testing.T) {
	const (
		unschedulable = "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}"
		unobserved    = "Waiting: waiting for its controller to observe generation 2"
	)
	tests := []struct{ name, object, want string }{
		{"ConfigMap", "apiVersion: v1\nkind: ConfigMap", "Ready"},
		{"new Job", job, "Waiting: waiting for it to start"},
		{"running Job", job + "status: {startTime: '2020-01-01T00:00:00Z', active: 1, failed: 1}", "Waiting: waiting for it to complete"},
		{"suspended Job", job + "status: {conditions: [{type: Suspended, status: 'True'}]}", "Waiting: waiting for it to be resumed"},
		{"complete Job", job + "status: {conditions: [{type: Complete, status: 'True'}]}", "Ready"},
		{"failed Job", job + "status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded, message: too slow}]}", "Failed: failed: DeadlineExceeded: too slow"},
		{"ready Pod", pod + "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}", "Ready"},
		{"failed Pod", pod + "status: {phase: Failed, reason: Evicted}", "Failed: failed: Evicted"},
		{"lost Pod", pod + "status: {phase: Unknown}", "Waiting: waiting for its node to report"},
		{"old unschedulable Pod", pod + "metadata: {creationTimestamp: '2000-01-01T00:00:00Z'}\n" + unschedulable, "Waiting: waiting to be scheduled: Unschedulable"},
		{"young unschedulable Pod", pod + "metadata: {creationTimestamp: '2999-01-01T00:00:00Z'}\n" + unschedulable, "Waiting: waiting to be scheduled: Unschedulable"},
		{"rolling Deployment", deployment + "status: {replicas: 2, updatedReplicas: 2, availableReplicas: 1}", "Waiting: waiting for it to become ready: Available: 1/2"},
		{"stuck Deployment", deployment + "status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}", "Failed: failed: Progress deadline exceeded"},
		{"custom resource without conditions", widget, "Ready"},
		{"not ready", widget + `status: {conditions: [{type: Ready, status: 'False', message: "two\nlines"}]}`, "Waiting: waiting for it to become ready: two lines"},
		{"stalled", widget + "status: {conditions: [{type: Stalled, status: 'True', reason: NoQuota}]}", "Failed: failed: NoQuota"},
		{"long message", widget + "status: {conditions: [{type: Stalled, status: 'True', message: " + strings.Repeat("é", 400) + "}]}", "Failed: failed: " + strings.Repeat("é", 132) + " ... " + strings.Repeat("é", 220)},
		{"generation behind", widget + "status: {observedGeneration: 1}", unobserved},
		{"generation behind, as text", widget + "status: {observedGeneration: '1'}", unobserved},
		{"generation current, as text", widget + "status: {observedGeneration: '2'}", "Ready"},
		{"generation ahead", widget + "status: {observedGeneration: 9}", "Ready"},
		{"condition behind", widget + "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", unobserved},
		{"condition current", widget + "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}", "Ready"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := check(t.Context(), t, nil, test.object, health.Traits{}); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestDeclaredConditions(t *testing.T) {
	for status, want := range map[string]string{
		"":           "Waiting: waiting for its controller to report a status",
		"status: {}": "Waiting: waiting for its controller to report a status",
		"status: {conditions: [{type: Ready, status: 'True'}]}": "Ready",
		"status: {conditions: {ready: true}}":                   "Failed: its status does not follow the Kubernetes conventions",
	} {
		if got := check(t.Context(), t, compile(t), widget+status, health.Traits{DeclaresConditions: true}); !strings.HasPrefix(got, want) {
			t.Errorf("%q gave %q, want %q", status, got, want)
		}
	}
}

func TestRules(t *testing.T) {
	tests := []struct{ readyIf, object, want string }{
		{"true", widget, "Ready"},
		{"status.n >= spec.n && self.kind == 'Widget' && metadata.name == 'w'", widget + "spec: {'n': 1}\nstatus: {'n': 1}", "Ready"},
		{"status.phase ==\n  'Up'", widget + "status: {phase: Down}", "Waiting: waiting until status.phase == 'Up'"},
		{"status.readyReplicas > 0", widget, "Waiting: waiting for status.readyReplicas to be set"},
		{"status.ingress[0].ip != ''", widget + "status: {ingress: []}", "Waiting: waiting for status.ingress[0] to be set"},
		{"!has(status.error)", widget, "Ready"},
		{"status.phase", widget + "status: {phase: Up}", "Failed: readiness[0].readyIf cannot be evaluated: status.phase: a condition must be true or false"},
		{"true", widget + "status: {observedGeneration: 1}", "Waiting: waiting for its controller to observe generation 2"},
		{"true", "apiVersion: example.com/v1\nkind: Widget\nmetadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}", "Waiting: waiting for its deletion to finish"},
	}
	for _, test := range tests {
		got := check(t.Context(), t, compile(t, widgetRule(test.readyIf)), test.object, health.Traits{DeclaresConditions: true})
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s gave %q, want %q", test.readyIf, got, test.want)
		}
	}
}

func TestFirstMatchWins(t *testing.T) {
	tests := []struct {
		rule    v1alpha1.ReadinessRule
		matches bool
	}{
		{v1alpha1.ReadinessRule{Group: "example.com", Kind: "Widget"}, true},
		{v1alpha1.ReadinessRule{Group: "example.com", Kind: "Widget", Version: "v1", Name: "w", Namespace: "team"}, true},
		{v1alpha1.ReadinessRule{Kind: "Widget"}, false},
		{v1alpha1.ReadinessRule{Group: "example.com", Kind: "Gadget"}, false},
		{v1alpha1.ReadinessRule{Group: "example.com", Kind: "Widget", Version: "v2"}, false},
		{v1alpha1.ReadinessRule{Group: "example.com", Kind: "Widget", Name: "other"}, false},
		{v1alpha1.ReadinessRule{Group: "example.com", Kind: "Widget", Namespace: "other"}, false},
	}
	for _, test := range tests {
		test.rule.ReadyIf = "true"
		got := check(t.Context(), t, compile(t, test.rule, widgetRule("false")), widget, health.Traits{})
		if (got == "Ready") != test.matches {
			t.Errorf("%+v gave %q", test.rule, got)
		}
	}
}

func TestShutdownIsNoFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := check(ctx, t, compile(t, widgetRule("true")), widget, health.Traits{}); !strings.HasPrefix(got, "Waiting") {
		t.Errorf("got %q", got)
	}
}

func TestCompileErrors(t *testing.T) {
	for want, rule := range map[string]v1alpha1.ReadinessRule{
		"readiness[1].readyIf: status.a >: column 11: syntax error":           widgetRule("status.a >"),
		`readiness[1].readyIf: facade.a: column 1: unknown variable "facade"`: widgetRule("facade.a"),
		"readiness[1].readyIf: 'yes': a condition must be true or false":      widgetRule("'yes'"),
		"readiness[1].readyIf: the expression is empty":                       widgetRule(""),
		"readiness[1].kind": {ReadyIf: "true"},
	} {
		if _, err := health.Compile([]v1alpha1.ReadinessRule{widgetRule("true"), rule}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
