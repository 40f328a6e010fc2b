package rollout

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
)

const canaryWave = "waves: [{name: c, selector: {matchLabels: {ring: c}}, soak: 5m}]\n"

// world is a fleet that moves from the revision "old" to "new". The first letter of a
// facade's name is its ring.
type world struct {
	Moment

	policy  *Policy
	current v1alpha1.CompositionRevision
	plans   map[string]*v1alpha1.Plan
	edited  map[string]time.Time
}

func compile(t *testing.T, text string) (*Policy, error) {
	t.Helper()
	var spec v1alpha1.Rollout
	if err := yaml.UnmarshalStrict([]byte(text), &spec); err != nil {
		t.Fatal(err)
	}
	return Compile(spec)
}

func newWorld(t *testing.T, spec string, facades ...string) *world {
	t.Helper()
	policy, err := compile(t, spec)
	if err != nil {
		t.Fatal(err)
	}
	w := &world{policy: policy, Moment: Moment{Now: time.Unix(1e9, 0)}, plans: map[string]*v1alpha1.Plan{}, edited: map[string]time.Time{}}
	w.current.Name, w.current.Rollout = "new", Begin(v1alpha1.RolloutState{}, 2, 2, w.Moment)
	for _, name := range facades {
		w.plans[name] = &v1alpha1.Plan{Revision: &v1alpha1.PlanRevision{Desired: "old"}}
	}
	return w
}

func (w *world) advance() Result {
	var fleet []Facade
	for name, plan := range w.plans {
		fleet = append(fleet, Facade{FacadeName: v1alpha1.FacadeName{Name: name}, Labels: labels.Set{"ring": name[:1]}, Edited: w.edited[name], Plan: plan})
	}
	result := w.policy.Advance(&w.current, fleet, w.Moment)
	w.current.Rollout = result.State
	return result
}

// reconcile writes what a facade's reconcile on the new revision would, if it ended in a state.
func (w *world) reconcile(name, state string) {
	plan := w.plans[name]
	if plan.Revision.Desired != "new" {
		plan.Revision = &v1alpha1.PlanRevision{Desired: "new", From: "old", Sequence: w.current.Rollout.Sequence, WasUnready: plan.Revision.WasUnready}
		plan.Status.InstalledRevision = "old"
	}
	ready, status := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Message: state}, &plan.Status
	status.DesiredRevision, status.Transient, status.Conditions = "new", state == "stumbles", nil
	if status.UnreadySince == nil {
		status.UnreadySince = new(stamp(w.Now))
	}
	switch state {
	case "ready":
		ready.Status, status.UnreadySince, status.InstalledRevision = metav1.ConditionTrue, nil, "new"
	case "asks":
		ready.Reason, status.UnreadySince = v1alpha1.ReasonWaitingForApproval, nil
	case "fails", "stumbles":
		status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionError, Status: metav1.ConditionTrue}}
	}
	status.Conditions = append(status.Conditions, ready)
}

// happen takes an event: a time that passes, a word, or facade:state.
func (w *world) happen(event string) {
	name, state, _ := strings.Cut(event, ":")
	period, err := time.ParseDuration(event)
	switch {
	case err == nil:
		w.Now = w.Now.Add(period)
	case event == "restart":
		w.Up = w.Now
	case event == "pause":
		w.Paused = !w.Paused
	case event == "resume":
		w.Resume += "+"
	case state == "sick":
		w.plans[name].Revision.WasUnready = true
	case state == "lost":
		w.plans[name] = nil
	case state == "mute":
		w.plans[name].Revision = &v1alpha1.PlanRevision{Desired: "new", From: "old", Sequence: w.current.Rollout.Sequence}
	case state == "reverts":
		w.plans[name].Revision.From, w.plans[name].Status.InstalledRevision = "new", "new"
	case state == "edited":
		w.edited[name] = w.Now
	case state == "gone":
		delete(w.plans, name)
	case state == "returns":
		w.plans[name] = &v1alpha1.Plan{Revision: &v1alpha1.PlanRevision{Desired: "old"}}
	default:
		w.reconcile(name, state)
	}
}

func TestAdvance(t *testing.T) {
	const (
		up       = "c1:ready c2:ready, "
		rollback = "onFailure: Rollback"
		flapped  = up + "4m c1:waits, 4m c1:ready, 4m c1:waits, 2m c1:ready, 2m "
	)
	// A step follows each comma. The outcome is the phase, the wave, who is admitted,
	// who has failed, and when to look again.
	for name, test := range map[string]struct{ spec, events, want string }{
		"the canaries go first":              {"", "", "Progressing c [c1 c2] [] 10m0s"},
		"a share is rounded up":              {"maxInProgress: 21%", "", "Progressing c [c1 c2] [] 10m0s"},
		"one at a time":                      {"maxInProgress: 1", "c1:waits, 1m", "Progressing c [] [] 9m0s"},
		"then the next":                      {"maxInProgress: 1", "c1:ready", "Progressing c [c2] [] 10m0s"},
		"a soak":                             {"", up + "4m", "Soaking c [] [] 1m0s"},
		"the rest follows it":                {"maxInProgress: 2", up + "5m", "Progressing rest [r1 r2] [] 10m0s"},
		"a relapse starts the soak again":    {"", up + "4m c1:waits, c1:ready, 4m", "Soaking c [] [] 1m0s"},
		"so does a pause":                    {"", up + "pause, 1h, pause", "Soaking c [] [] 5m0s"},
		"a restart lets Plans catch up":      {"", up + "1h restart", "Soaking c [] [] 1m0s"},
		"also before a deadline":             {"", "c1:ready c2:waits, 1h restart", "Progressing c [] [] 1m0s"},
		"the end":                            {"", up + "5m, r1:ready r2:ready r3:ready", "Complete  [] [] 0s"},
		"a late canary is taken along":       {"maxInProgress: 2", up + "5m, c3:returns r1:ready", "Progressing rest [r2 c3] [] 10m0s"},
		"paused":                             {"paused: true", "1h", "Paused c [] [] 0s"},
		"an error halts":                     {"", "c1:ready c2:fails", "Halted c [] [c2:fails] 0s"},
		"an accident does not":               {"", "c1:ready c2:stumbles", "Progressing c [] [] 10m0s"},
		"the deadline does":                  {"", "c1:ready c2:waits, 10m", "Halted c [] [c2:not Ready within 10m0s: waits] 0s"},
		"whose late start then tells more":   {"", "c1:ready, 10m, c2:fails", "Halted c [] [c2:fails] 0s"},
		"also for one that never begins":     {"", "c1:ready, 10m", "Halted c [c2] [c2:it has not begun to move within 10m0s] 0s"},
		"an Approval has no deadline":        {"", "c1:ready c2:asks, 1h", "Progressing c [] [] 0s"},
		"a failure that is allowed":          {"maxFailures: 1", "c1:ready c2:fails", "Soaking c [] [c2:fails] 5m0s"},
		"one that was sick before":           {"", "c2:sick c1:ready c2:fails", "Soaking c [] [] 5m0s"},
		"a cure lifts the halt":              {"", "c1:ready c2:fails, c2:ready", "Soaking c [] [] 5m0s"},
		"a deletion does not":                {"", "c1:ready c2:fails, c2:gone, 1h", "Halted c [] [c2:fails] 0s"},
		"a resumption gives more time":       {"", "c1:ready c2:waits, 10m, resume", "Progressing c [] [] 10m0s"},
		"and excuses no error":               {"", "c1:ready c2:fails, resume", "Halted c [] [c2:fails] 0s"},
		"a rollback withdraws admissions":    {rollback, "c1:fails", "RolledBack c [] [c1:fails] 0s"},
		"a cure does not undo it":            {rollback, "c1:fails, c1:ready, 1h", "RolledBack c [] [c1:fails] 0s"},
		"a resumption starts from the top":   {rollback, up + "5m, r1:fails, c1:returns c2:returns r1:returns, resume", "Progressing c [c1 c2] [] 10m0s"},
		"a pause does not use the deadline":  {rollback, "pause, 1h, pause", "Progressing c [c1 c2] [] 10m0s"},
		"a quick resumption forgets nothing": {rollback, "c1:fails c2:fails, resume", "RolledBack c [] [c1:fails c2:fails] 0s"},
		"no excuse once it has been Ready":   {"", "c1:sick c1:ready c2:ready, c1:fails", "Halted c [] [c1:fails] 0s"},
		"a soak outlasts its facades":        {"", up + "c1:gone c2:gone 1m", "Soaking c [] [] 4m0s"},
		"a paused Composition is not moved":  {rollback, "pause c1:ready c2:fails", "Paused c [] [c2:fails] 0s"},

		"a sick one does not halt an undo":   {"", "c2:sick c1:ready c2:fails c2:reverts", "Soaking c [] [] 5m0s"},
		"a later lost Plan holds no soak up": {"maxInProgress: 1", "r1:lost c1:ready, c2:ready", "Soaking c [] [] 5m0s"},
		"nor does a later one on its way":    {"", "r1:mute " + up, "Soaking c [] [] 5m0s"},
		"a lost Plan has a deadline":         {"", "c1:ready c2:lost, 10m", "Halted c [c2] [c2:not Ready within 10m0s: its Plan is lost] 0s"},
		"so has one without a status":        {"", "c1:ready c2:mute, 10m", "Halted c [c2] [c2:not Ready within 10m0s: its Plan has no status for the revision] 0s"},
		"one that flaps fails":               {"", flapped + "c1:waits", "Halted c [] [c1:keeps losing Ready: waits] 10m0s"},
		"but not before its time":            {"", up + "4m c1:waits, 4m c1:ready, 4m c1:waits", "Progressing c [] [] 3m0s"},
		"nor after a resumption":             {"", flapped + "c1:waits, resume", "Progressing c [] [] 10m0s"},
		"nor after an edit":                  {"", flapped + "c1:edited c1:waits", "Progressing c [] [] 10m0s"},
		"nor after a halt":                   {"", up + "c1:fails, 1h c1:ready, c2:waits", "Progressing c [] [] 10m0s"},
		"nor after a pause":                  {"", flapped + "pause, pause, c1:waits", "Progressing c [] [] 10m0s"},
		"nor after an Approval":              {"", up + "c1:asks, 1h c1:waits", "Progressing c [] [] 10m0s"},
		"nor in the next wave":               {"", flapped + "3m, c1:waits", "Progressing rest [r1 r2 r3] [] 10m0s"},
		"a halt does not use the deadline":   {"", "c1:fails, 1h", "Halted c [c2] [c1:fails] 0s"},
		"which starts again after it":        {"", "c1:fails, 1h c1:ready, 1m", "Progressing c [c2] [] 9m0s"},
	} {
		w := newWorld(t, canaryWave+test.spec, "c1", "c2", "r1", "r2", "r3")
		result := w.advance()
		for events := range strings.SplitSeq(test.events, ",") {
			for event := range strings.FieldsSeq(events) {
				w.happen(event)
			}
			result = w.advance()
		}
		var admitted, failures []string
		for _, admission := range result.State.Admitted {
			admitted = append(admitted, admission.Name)
		}
		for _, failure := range result.Status.Failures {
			failures = append(failures, failure.Name+":"+failure.Message)
		}
		if got := fmt.Sprintf("%s %s %v %v %s", result.Status.Phase, result.Status.Wave, admitted, failures, result.After); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAWaitWithNoDeadlineIsNamed(t *testing.T) {
	for event, want := range map[string]string{"c1:lost": "c1 (its Plan is lost)", "c1:mute": "c1 (its Plan has no status for the revision)"} {
		w := newWorld(t, canaryWave, "c1", "r1")
		if w.happen(event); !strings.HasSuffix(w.advance().Message, "it waits for "+want) {
			t.Errorf("%s: got %q", event, w.advance().Message)
		}
	}
}

func TestAnEmptyWavePassesWithAWarning(t *testing.T) {
	const warning = `wave "c" has no facade`
	w := newWorld(t, canaryWave, "r1")
	if got := w.advance(); got.Status.Wave != lastWave || len(got.Empty) != 1 || !strings.Contains(got.Message, warning) {
		t.Errorf("as it passes: got %+v", got)
	}
	w.happen("r1:ready")
	if got := w.advance(); got.Status.Phase != v1alpha1.RolloutComplete || len(got.Empty) > 0 || !strings.Contains(got.Message, warning) {
		t.Errorf("at the end: got %+v", got)
	}
	if got := newWorld(t, canaryWave).advance(); len(got.Empty) > 0 || strings.Contains(got.Message, warning) {
		t.Errorf("with no fleet: got %+v", got)
	}
}

func TestCompileRefuses(t *testing.T) {
	for spec, want := range map[string]string{
		"waves: [{name: rest}]":         `rollout.waves[0].name: "rest" is taken`,
		"waves: [{name: a}, {name: a}]": `rollout.waves[1].name: "a" is taken`,
		"waves: [{name: a, selector: {matchExpressions: [{key: a, operator: Is}]}}]": "rollout.waves[0].selector: ",
	} {
		if _, err := compile(t, spec); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}
