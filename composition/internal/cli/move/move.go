// Package move previews and begins the hand-over of children from one facade to another.
//
// It writes only the two annotations, and only to the facades as they were previewed. The controller
// does the rest, so a move that is interrupted goes on by itself.
package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/cli/diff"
	"github.com/segue-project/segue/composition/internal/cli/diff/report"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
	"github.com/segue-project/segue/composition/internal/cli/terminal"
	"github.com/segue-project/segue/composition/internal/family"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Side is one of the two facades.
type Side struct {
	Kind kube.Kind
	Ref  kube.Ref

	live *kube.Object
	// annotations is the merge patch of those that it is to get and to lose.
	annotations map[string]any
}

// Move is a hand-over that has been previewed.
type Move struct {
	from, to Side
	report   *report.Report
	// moving lists the objects that would move, and staying the giver's other children.
	moving, staying []kube.Ref
}

// Prepare finds out what would move. It writes nothing.
func Prepare(ctx context.Context, c *cluster.Cluster, from, to Side) (*Move, error) {
	switch {
	case from.Ref == to.Ref:
		return nil, errors.New("both names are of one facade: name another to move its children to")
	case from.Kind.Namespaced != to.Kind.Namespaced:
		return nil, errors.New("one of the two kinds is cluster-scoped, and children move only within a namespace or between cluster-scoped facades")
	}
	from.annotations = map[string]any{v1alpha1.AnnotationHandOverTo: family.PeerName(to.Ref)}
	to.annotations = map[string]any{v1alpha1.AnnotationTakeFrom: family.PeerName(from.Ref)}
	var documents []files.Document
	for _, side := range []*Side{&from, &to} {
		var err error
		side.live, err = c.Object(ctx, side.Kind, side.Ref.Namespace, side.Ref.Name)
		if err != nil {
			return nil, err
		} else if side.live == nil {
			return nil, fmt.Errorf("there is no %s: both facades must exist, so check the name and -n, or create it", side.Ref)
		}
	}
	if family.Agree(to.live, from.live) {
		// This is a move back, which would otherwise form a circle.
		from.annotations[v1alpha1.AnnotationTakeFrom], to.annotations[v1alpha1.AnnotationHandOverTo] = nil, nil
	} else if family.HandsOver(to.live) || to.live.Deleting() {
		return nil, fmt.Errorf("%s takes nothing, since it is being deleted or has the annotation %s", to.Ref, v1alpha1.AnnotationHandOverTo)
	}
	for _, side := range []Side{from, to} {
		document, err := side.edited()
		if err != nil {
			return nil, err
		}
		documents = append(documents, document...)
	}

	m := &Move{from: from, to: to}
	differ, problems, err := diff.Prepare(ctx, c.Config, c.Namespace, documents)
	if differ == nil {
		return nil, cmp.Or(err, errors.New(offline.Format(problems.Errors()...)))
	}
	m.report, err = differ.Run(ctx, func() {})
	if err != nil {
		return nil, err
	}
	return m, m.sortChildren(ctx, c)
}

// edited returns the facade as a file would have it after the move. An annotation that is to go is empty there.
func (s Side) edited() ([]files.Document, error) {
	annotations := map[string]any{}
	for key, value := range s.annotations {
		annotations[key], _ = value.(string)
	}
	text, err := json.Marshal(kube.Merge(s.live.Object, map[string]any{"metadata": map[string]any{"annotations": annotations}}))
	if err != nil {
		return nil, err
	}
	return files.Parse(s.Ref.String(), text)
}

func (m *Move) sortChildren(ctx context.Context, c *cluster.Cluster) error {
	for _, facade := range m.report.Facades {
		facade.Edit = nil // that is only the annotation
		for _, change := range facade.Changes {
			if change.Action == report.Move {
				m.moving = append(m.moving, kube.Ref(change.Ref))
			}
		}
	}
	given, err := inventoryOf(ctx, c, m.from)
	if given == nil {
		return err
	}
	for _, entry := range given.All() {
		if !slices.Contains(m.moving, entry.Ref) {
			m.staying = append(m.staying, entry.Ref)
		}
	}
	return nil
}

// inventoryOf returns nil if a facade has no Plan yet.
func inventoryOf(ctx context.Context, c *cluster.Cluster, side Side) (*plan.Inventory, error) {
	stored, err := c.Plan(ctx, side.Kind, side.Ref)
	if stored == nil || stored.Inventory == nil {
		return nil, err
	}
	return plan.Open(stored), nil
}

// Text shows what would move and change, and then what would stay.
func (m *Move) Text(style terminal.Style) string {
	text := m.report.Text(style)
	for _, warning := range m.lostProtections() {
		text += "\n" + style.Alarm(warning) + "\n"
	}
	switch {
	case m.report.Failed():
		return text // it is not known what would stay
	case len(m.staying) == 0:
		return text + fmt.Sprintf("\nNo child stays with %s.\n", m.from.Ref)
	}
	text += "\n" + style.Alarm(fmt.Sprintf("These stay with %s, and go when that is deleted. No onDelete stage runs for them:", m.from.Ref)) + "\n"
	var lines strings.Builder
	for _, ref := range m.staying {
		lines.WriteString("  " + terminal.Line(ref.String()) + "\n")
	}
	return text + lines.String()
}

// lostProtections tells of what guards the giver, and would not guard the children once they have moved.
func (m *Move) lostProtections() (warnings []string) {
	if manifest.Protected(m.from.live) && !manifest.Protected(m.to.live) {
		warnings = append(warnings, fmt.Sprintf("%s is protected from deletion, and %s is not.", m.from.Ref, m.to.Ref))
	}
	if m.from.live.Annotation(v1alpha1.AnnotationHasReaders) != "" {
		warnings = append(warnings, fmt.Sprintf("Other facades have read %s with protect. They hold the deletion of %s only once they read that.", m.from.Ref, m.to.Ref))
	}
	return warnings
}

// Check says why the move is not to be made, or returns nil.
func (m *Move) Check() error {
	fails := slices.ContainsFunc(m.report.Facades, func(f *report.Facade) bool { return f.Failure != nil })
	paused := slices.ContainsFunc(m.report.Facades, func(f *report.Facade) bool { return f.Held == report.Paused })
	unknown := slices.ContainsFunc(m.report.Facades, func(f *report.Facade) bool { return len(f.Unknown) > 0 })
	switch {
	case fails || m.report.Failed() || paused:
		return fmt.Errorf("%s would not get through its stages, for the reason above; nothing is changed", m.to.Ref)
	case len(m.moving) == 0 && !unknown && !family.Agree(m.from.live, m.to.live):
		return fmt.Errorf("%s renders no child of %s: an object moves only if both give it the same kind and name; nothing is changed", m.to.Ref, m.from.Ref)
	}
	return nil
}

// Begin sets the annotations. The giver is first, so that nothing moves unless it has stopped.
func (m *Move) Begin(ctx context.Context, c *cluster.Cluster) error {
	for _, side := range []Side{m.from, m.to} {
		metadata := map[string]any{"uid": side.live.GetUID(), "annotations": side.annotations}
		patch, err := json.Marshal(map[string]any{"metadata": metadata})
		if err != nil {
			return err
		}
		now, err := c.Object(ctx, side.Kind, side.Ref.Namespace, side.Ref.Name)
		if err == nil && (now == nil || now.GetGeneration() != side.live.GetGeneration()) {
			err = errors.New("it has changed since the preview")
		}
		if err == nil {
			err = c.Client.Patch(ctx, side.live.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
		}
		if err != nil {
			return fmt.Errorf("annotating %s: %w; nothing has moved, so run the command again", side.Ref, err)
		}
	}
	return nil
}

// Wait returns what to tell the user, once the taker has all that it renders.
func (m *Move) Wait(ctx context.Context, c *cluster.Cluster) (outcome string, err error) {
	var last string
	err = c.Until(ctx, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
		given, err := c.Plan(ctx, m.from.Kind, m.from.Ref)
		if err != nil {
			return false, err
		} else if given == nil {
			// A facade that was being deleted goes as soon as the move is done.
			outcome = fmt.Sprintf("%s is gone.", m.from.Ref)
			return m.from.live.Deleting(), nil
		}
		if ready := meta.FindStatusCondition(given.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
			last = ready.Message
		}
		if given.Inventory == nil || given.Inventory.HandOver == nil {
			return false, nil
		}
		relations := plan.Open(given).Relations()
		outcome = fmt.Sprintf("%s has taken all that it renders. Deleting %s now deletes only what has stayed.", m.to.Ref, m.from.Ref)
		return relations.HandingOverTo == m.to.Ref && relations.HandedOver, nil
	})
	if err != nil {
		return "", fmt.Errorf("%w; the move goes on, and %s says: %s", err, m.from.Ref, last)
	}
	return outcome, nil
}
