package rollouts

import (
	"context"
	"fmt"
	"path"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/revision/rollout"
)

// The phases that a Progress may have beside those of a rollout.
const (
	// Waiting means that the controller has yet to answer the last edit.
	Waiting v1alpha1.RolloutPhase = "Waiting"
	// Invalid means that the spec has made no revision.
	Invalid v1alpha1.RolloutPhase = "Invalid"
	// Failed means that facades have failed, or are left behind, with no rollout to halt.
	Failed v1alpha1.RolloutPhase = "Failed"
)

const shownFailures = 5

// Progress is how far a Composition's spec has come.
type Progress struct {
	v1alpha1.RolloutStatus

	Heading, Message string
	// OutsideWaves counts the facades that are in no wave.
	OutsideWaves int32
}

// stopped says whether the spec will get no further by itself.
func (p Progress) stopped() bool {
	return p.Phase == v1alpha1.RolloutHalted || p.Phase == v1alpha1.RolloutRolledBack || p.Phase == Invalid || p.Phase == Failed
}

// Progress works out the state of the rollout. A Composition without spec.rollout counts
// as one wave.
func (f *Fleet) Progress(ctx context.Context) (Progress, error) {
	status, current := f.Composition.Status, f.Catalog.Current()
	p := Progress{Heading: "Composition " + f.Composition.Name}
	p.Phase, p.Message = Waiting, "the controller has yet to act on the last change"
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	invalid := f.specError()
	switch {
	case invalid != nil:
		p.Phase, p.Message = Invalid, invalid.Reason+": "+invalid.Message
		return p, nil
	case !f.observed() || ready == nil:
		return p, nil
	case !meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady):
		p.Message = ready.Message
		return p, nil
	case current == nil || current.Name != status.CurrentRevision || status.Facades == nil:
		return p, nil
	}
	// Editing a configuration does not change the Composition's generation, so compare the
	// configurations to tell whether the status is current.
	if edited, err := f.editedSince(ctx, current); len(edited) > 0 {
		return p, nil
	} else if err != nil && !apierrors.IsForbidden(err) {
		return p, err
	}

	if f.Composition.Spec.Rollout == nil {
		members, err := f.members(ctx)
		if err != nil {
			return p, err
		}
		f.countWithoutRollout(&p, members)
	} else {
		rolledOut := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionRolledOut)
		if status.Rollout == nil || rolledOut == nil || status.Rollout.Phase != current.Rollout.Phase || f.resuming() {
			return p, nil
		}
		p.RolloutStatus, p.Message, p.OutsideWaves = *status.Rollout, rolledOut.Message, status.Facades.Total
		for _, wave := range p.Waves {
			p.OutsideWaves -= wave.Total
		}
		if rolledOut.Reason == v1alpha1.ReasonRevisionUnavailable {
			p.Phase = Failed
		}
	}
	p.Heading += ", revision " + Label(current)
	return p, nil
}

// resuming says whether the controller has yet to see a new resume annotation.
func (f *Fleet) resuming() bool {
	asked := f.Composition.Annotations[v1alpha1.AnnotationResume]
	return f.halted() && asked != "" && asked != f.Catalog.Current().Rollout.Resumed
}

func (f *Fleet) halted() bool {
	current := f.Catalog.Current()
	return current != nil && f.Composition.Spec.Rollout != nil &&
		(current.Rollout.Phase == v1alpha1.RolloutHalted || current.Rollout.Phase == v1alpha1.RolloutRolledBack)
}

// countWithoutRollout fills in p for a Composition whose facades all move at once. It
// cannot use the counts in the Composition's status, which include facades that will never
// move.
func (f *Fleet) countWithoutRollout(p *Progress, members []member) {
	current, wave := f.Catalog.Current(), v1alpha1.WaveStatus{Name: "all"}
	fail := func(m member, cause string) {
		wave.Failed++
		if wave.Failed <= shownFailures {
			p.Failures = append(p.Failures, v1alpha1.FacadeFailure{FacadeName: m.standing.FacadeName, Message: cause})
		}
	}
	for _, m := range members {
		choice := f.Catalog.Choose(m.standing)
		if pipeline.PauseOf(m.facade) != "" || m.facade.Deleting() || !choice.Follows && !choice.Stranded {
			p.OutsideWaves++
			continue
		}
		wave.Total++
		switch {
		case choice.Stranded:
			fail(m, choice.Problem.Error())
		case m.plan == nil || !plan.Describes(m.plan, m.facade) || m.plan.Status.DesiredRevision != current.Name:
		case meta.IsStatusConditionTrue(m.plan.Status.Conditions, v1alpha1.ConditionReady):
			wave.Updated++
		case !rollout.Broken(m.plan):
			wave.InProgress++
		case rollout.Excused(m.plan) && current.Rollout.Sequence > 1: // the first revision has no earlier one to blame
			wave.Excused++
		default:
			fail(m, meta.FindStatusCondition(m.plan.Status.Conditions, v1alpha1.ConditionError).Message)
		}
	}
	p.Waves = []v1alpha1.WaveStatus{wave}
	switch {
	case wave.Updated+wave.Excused == wave.Total:
		p.Phase, p.Message = v1alpha1.RolloutComplete, fmt.Sprintf("the revision %s is rolled out", current.Name)
	case f.Composition.Spec.Paused:
		p.Phase, p.Message = v1alpha1.RolloutPaused, "spec.paused stops every facade"
	case wave.Failed > 0:
		p.Phase, p.Message = Failed, fmt.Sprintf("%d failed on the revision %s; without spec.rollout, that stops no other facade", wave.Failed, current.Name)
	default:
		p.Phase, p.Message = v1alpha1.RolloutProgressing, "all facades are moving at once, since there is no spec.rollout"
	}
}

// Text draws a bar for each wave, the phase and the first failures.
func (p Progress) Text(style terminal.Style) string {
	var rows [][]string
	for _, wave := range p.Waves {
		counts := []string{fmt.Sprintf("%d/%d updated", wave.Updated, wave.Total)}
		if wave.InProgress > 0 {
			counts = append(counts, fmt.Sprintf("%d in progress", wave.InProgress))
		}
		if wave.Failed > 0 {
			counts = append(counts, style.Red(fmt.Sprintf("%d failed", wave.Failed)))
		}
		if wave.Excused > 0 {
			counts = append(counts, fmt.Sprintf("%d excused", wave.Excused))
		}
		marker := "  "
		if wave.Name == p.Wave {
			marker = "> "
		}
		rows = append(rows, []string{marker + terminal.Line(wave.Name), terminal.Bar(int(wave.Updated+wave.Excused), int(wave.Total)), strings.Join(counts, ", ")})
	}
	text := style.Bold(p.Heading) + "\n" + terminal.Table(rows)
	if p.OutsideWaves > 0 {
		text += fmt.Sprintf("  %d in no wave: new, paused, being deleted, or selecting a revision\n", p.OutsideWaves)
	}

	paint, message := style.Yellow, p.Message
	if p.stopped() {
		paint = style.Alarm
	} else if p.Phase == v1alpha1.RolloutComplete {
		paint = style.Green
	}
	var failures string
	for _, failure := range p.Failures {
		name := path.Join(failure.Namespace, failure.Name)
		message, _, _ = strings.Cut(message, "; "+name+": ") // the failure gets its own line below
		failures += "  " + terminal.Line(name+": "+failure.Message) + "\n"
	}
	return text + paint(string(p.Phase)) + ": " + terminal.Harmless(message) + "\n" + failures
}
