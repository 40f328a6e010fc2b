package revision

import (
	"fmt"
	"strings"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

type move = v1alpha1.PlanRevision

func on(revision string) Standing {
	return Standing{Move: move{Desired: revision}, Installed: revision}
}

func TestChoose(t *testing.T) {
	var (
		done       = history("1.0.0", "1.1.0", "2.0.0", "1.0.1", "2.1.0-rc.1")
		moving     = history("1.0.0", "1.1.0", "1.2.0 Progressing")
		rolledBack = history("1.0.0", "1.1.0", "1.2.0 RolledBack")
		admitted   = Standing{FacadeName: v1alpha1.FacadeName{Name: "admitted"}, Move: move{Desired: "1.1.0"}, Installed: "1.1.0"}
		moved      = Standing{Move: move{Desired: "1.2.0", From: "1.0.0", Sequence: 3}, Installed: "1.2.0"}
		// The rollout of 1.1.1 has been given up for an earlier or a later version.
		undoing    = history("1.1.1 Superseded", "1.1.0 Progressing")
		justUndone = history("1.1.1 Halted", "1.1.0 Progressing")
		undone     = history("1.1.1 Superseded", "1.1.0")
		overtaken  = history("1.1.0", "1.1.1 Superseded", "2.0.0")
		stuck      = Standing{FacadeName: admitted.FacadeName, Move: move{Desired: "1.1.1", From: "1.1.0", Sequence: 1}, Installed: "1.1.0"}
		twice      = Standing{Move: move{Desired: "1.1.2", From: "1.1.1", Sequence: 4}, Installed: "1.1.1"}
		twiceBad   = history("1.1.0", "2.0.0", "1.1.1 Superseded", "1.1.2 RolledBack")
	)
	undoing[1].Rollout.Completed, justUndone[1].Rollout.Completed = 1, 1
	for name, test := range map[string]struct {
		revisions               []*v1alpha1.CompositionRevision
		standing                Standing
		pin, version, downgrade string
		want, problem           string
		sequence                int64
		follows, stranded       bool
	}{
		"none at all":                    {},
		"a complete rollout takes all":   {revisions: done, standing: on("1.0.0"), want: "2.1.0-rc.1", follows: true},
		"a new one starts on the stable": {revisions: moving, want: "1.1.0", follows: true},
		"it waits for its turn":          {revisions: moving, standing: on("1.0.0"), want: "1.0.0", follows: true},
		"it is admitted":                 {revisions: moving, standing: admitted, want: "1.2.0", sequence: 3, follows: true},
		"it has moved":                   {revisions: moving, standing: moved, want: "1.2.0", sequence: 3, follows: true},
		"a rollback returns it":          {revisions: rolledBack, standing: moved, want: "1.0.0", follows: true},
		"a rollback to a lost revision":  {revisions: rolledBack[1:], standing: moved, want: "1.1.0", follows: true},
		"never back to another rollback": {revisions: history("1.1.0", "1.0.0 RolledBack", "1.2.0 RolledBack"), standing: moved, want: "1.1.0", follows: true},
		"a pin beats an admission":       {revisions: moving, standing: admitted, pin: "1.0.0", version: "^1", want: "1.0.0"},
		"an unknown pin":                 {revisions: moving, standing: admitted, pin: "x", want: "1.1.0", problem: "there are 1.2.0, 1.1.0, 1.0.0"},
		"an unknown pin on a new one":    {revisions: moving, pin: "x", problem: `no revision "x"`},
		"the highest, not the newest":    {revisions: done, version: "^1", want: "1.1.0"},
		"no pre-release unasked":         {revisions: done, version: "^2", want: "2.0.0"},
		"a pre-release by name":          {revisions: done, version: "^2.1.0-0", want: "2.1.0-rc.1", follows: true},
		"a match waits for its turn":     {revisions: moving, standing: on("1.1.0"), version: "^1", want: "1.1.0", follows: true},
		"a match is admitted":            {revisions: moving, standing: admitted, version: "^1", want: "1.2.0", sequence: 3, follows: true},
		"an admission that is no match":  {revisions: moving, standing: admitted, version: "~1.1", want: "1.1.0"},
		"a match is rolled back":         {revisions: rolledBack[1:], standing: moved, version: "^1", want: "1.1.0", follows: true},
		"no match":                       {revisions: done, standing: on("1.0.0"), version: "^3", want: "1.0.0", problem: "there are 2.1.0-rc.1, 2.0.0, 1.1.0, 1.0.1, 1.0.0"},
		"no constraint":                  {revisions: done, standing: on("1.0.0"), version: "newest", want: "1.0.0", problem: "is not a constraint"},
		"a downgrade":                    {revisions: done, standing: on("2.0.0"), version: "^1", downgrade: "please", want: "2.0.0", problem: "below the installed 2.0.0"},
		"an allowed downgrade":           {revisions: done, standing: on("2.0.0"), version: "^1", downgrade: "true", want: "1.1.0"},

		"never back to a halted one":  {revisions: twiceBad, standing: twice, want: "2.0.0", follows: true},
		"nor out of a constraint":     {revisions: twiceBad, standing: twice, version: "~1.1", want: "1.1.0", follows: true},
		"but back to the only match":  {revisions: twiceBad[1:], standing: twice, version: "~1.1", want: "1.1.1", follows: true},
		"an undo counts it at once":   {revisions: justUndone, standing: on("1.1.1"), version: "~1.1", downgrade: "true", want: "1.1.1", follows: true},
		"an undo admits a match":      {revisions: undoing, standing: stuck, version: "~1.1", want: "1.1.0", sequence: 2, follows: true},
		"which waits for its turn":    {revisions: undoing, standing: on("1.1.1"), version: "~1.1", downgrade: "true", want: "1.1.1", follows: true},
		"an undo that is a downgrade": {revisions: undone, standing: on("1.1.1"), version: "~1.1", want: "1.1.1", problem: "selects 1.1.0, which is below the installed 1.1.1", stranded: true},
		"and is allowed":              {revisions: undone, standing: on("1.1.1"), version: "~1.1", downgrade: "true", want: "1.1.0", follows: true},
		"an undo with no other match": {revisions: undone, standing: on("1.1.1"), version: "1.1.1", want: "1.1.1"},
		"a higher version is no undo": {revisions: overtaken, standing: on("1.1.1"), version: "~1.1", want: "1.1.1"},
		"but the way back is open":    {revisions: overtaken, standing: on("1.1.1"), version: "~1.1", downgrade: "true", want: "1.1.0"},
	} {
		test.standing.Annotations = map[string]string{
			v1alpha1.AnnotationRevision: test.pin, v1alpha1.AnnotationVersion: test.version, v1alpha1.AnnotationAllowDowngrade: test.downgrade,
		}
		got := gated(test.revisions).Choose(test.standing)
		if got.Name() != test.want || got.Sequence != test.sequence || got.Follows != test.follows || got.Stranded != test.stranded {
			t.Errorf("%s: got %q, sequence %d, follows %t, stranded %t", name, got.Name(), got.Sequence, got.Follows, got.Stranded)
		}
		if (got.Problem == nil) != (test.problem == "") || !strings.Contains(fmt.Sprint(got.Problem), test.problem) {
			t.Errorf("%s: got the problem %v, want %q", name, got.Problem, test.problem)
		}
	}
}

func TestWithoutARolloutAllMoveAtOnce(t *testing.T) {
	if got := NewCatalog(&v1alpha1.Composition{}, "", history("a", "b")).Choose(on("a")); got.Name() != "b" {
		t.Errorf("got %q", got.Name())
	}
}

func TestMoveTo(t *testing.T) {
	choice := Choice{Revision: history("c")[0], Sequence: 3}
	for name, test := range map[string]struct {
		from           Standing
		ready, excused bool
	}{
		"from health":                  {from: on("a"), ready: true},
		"from sickness":                {from: on("a"), excused: true},
		"broken by an unfinished move": {from: Standing{Move: move{Desired: "b"}, Installed: "a"}},
		"sick before that move":        {from: Standing{Move: move{Desired: "b", WasUnready: true}, Installed: "a"}, excused: true},
		"broken by this move":          {from: Standing{Move: move{Desired: "c", From: "a"}, Installed: "a"}},
		"installed already":            {from: Standing{Move: move{Desired: "c", From: "a"}, Installed: "c"}, ready: true},
	} {
		if got := test.from.MoveTo(choice, test.ready); got != (move{Desired: "c", From: "a", Sequence: 3, WasUnready: test.excused}) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhatARolloutHasBrokenIsNoExcuse(t *testing.T) {
	catalog := gated(history("old", "good", "bad Superseded", "next Progressing"))
	for name, test := range map[string]struct {
		last    move
		excused bool
	}{
		"broken in the soak":             {last: move{Desired: "bad", From: "good", Sequence: 3}},
		"cured, and then broken":         {last: move{Desired: "bad", From: "good", Sequence: 3, WasUnready: true}},
		"broken, having come early":      {last: move{Desired: "bad", From: "good"}},
		"rolled back, not yet recovered": {last: move{Desired: "good", From: "good"}},
		"undone, not yet recovered":      {last: move{Desired: "good", From: "good", Sequence: 3}},
		"sick before the rollback":       {last: move{Desired: "good", From: "good", WasUnready: true}, excused: true},
		"sick since a complete rollout":  {last: move{Desired: "good", From: "old", Sequence: 2}, excused: true},
		"sick since a complete undo":     {last: move{Desired: "good", From: "good", Sequence: 2}, excused: true},
	} {
		s := Standing{FacadeName: v1alpha1.FacadeName{Name: "admitted"}, Move: test.last, Installed: test.last.Desired}
		if got := s.MoveTo(catalog.Choose(s), false); got.Desired != "next" || got.WasUnready != test.excused {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAPauseOrAHaltHoldsAnAdmissionBack(t *testing.T) {
	for _, test := range []struct {
		phase            v1alpha1.RolloutPhase
		failed, on, want string
	}{
		{v1alpha1.RolloutPaused, "admitted", "old", "old"},
		{v1alpha1.RolloutHalted, "other", "old", "old"},
		{v1alpha1.RolloutHalted, "other", "new", "new"},
		{v1alpha1.RolloutHalted, "admitted", "old", "new"},
	} {
		all, s := history("old", "new Progressing"), on(test.on)
		s.Name, all[1].Rollout.Phase = "admitted", test.phase
		all[1].Rollout.Failures = []v1alpha1.FacadeFailure{{FacadeName: v1alpha1.FacadeName{Name: test.failed}}}
		if got := gated(all).Choose(s).Name(); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestStandingOf(t *testing.T) {
	facade := kube.NewObject(map[string]any{"status": map[string]any{"composition": map[string]any{"desiredRevision": "y", "installedRevision": "x"}}})
	toB := &move{Desired: "b", From: "a"}
	for name, test := range map[string]struct {
		plan               *v1alpha1.Plan
		desired, installed string
	}{
		"a lost Plan":            {nil, "y", "x"},
		"a rebuilt Plan":         {&v1alpha1.Plan{}, "y", "x"},
		"a restored Plan":        {&v1alpha1.Plan{Revision: toB}, "b", "a"},
		"a status that is older": {&v1alpha1.Plan{Revision: toB, Status: v1alpha1.PlanStatus{DesiredRevision: "z", InstalledRevision: "z"}}, "b", "a"},
		"a finished move":        {&v1alpha1.Plan{Revision: toB, Status: v1alpha1.PlanStatus{DesiredRevision: "b", InstalledRevision: "b"}}, "b", "b"},
	} {
		if got := StandingOf(facade, test.plan); got.Move.Desired != test.desired || got.Installed != test.installed {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAfterFailedDeletion(t *testing.T) {
	pinned := func(to string) Standing {
		standing := on("1.0.0")
		standing.Annotations = map[string]string{v1alpha1.AnnotationRevision: to}
		return standing
	}
	for name, test := range map[string]struct {
		revisions []*v1alpha1.CompositionRevision
		standing  Standing
		want      string
	}{
		"there is no other":            {history("1.0.0"), on("1.0.0"), ""},
		"a newer one, before its turn": {history("1.0.0", "1.1.0 Progressing"), on("1.0.0"), "1.1.0"},
		"none that was rolled back":    {history("1.0.0", "1.1.0 RolledBack"), on("1.0.0"), ""},
		"a pin holds it":               {history("1.0.0", "1.1.0"), pinned("1.0.0"), ""},
		"a new pin moves it":           {history("0.9.0", "1.0.0"), pinned("0.9.0"), "0.9.0"},
	} {
		got := ""
		if next := NewCatalog(&v1alpha1.Composition{Spec: v1alpha1.CompositionSpec{Operation: v1alpha1.Operation{Rollout: &v1alpha1.Rollout{}}}}, "", test.revisions).AfterFailedDeletion(test.standing); next != nil {
			got = next.Name
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
