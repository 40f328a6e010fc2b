package rollouts

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
)

// Pause lets no more facades move.
func (f *Fleet) Pause(ctx context.Context, out io.Writer) error {
	name, rollout := f.Composition.Name, f.Composition.Spec.Rollout
	if rollout != nil && rollout.Paused {
		fmt.Fprintf(out, "The rollout of %s is paused already.\n", name)
		return nil
	}
	if err := f.merge(ctx, map[string]any{"spec": map[string]any{"rollout": map[string]any{"paused": true}}}); err != nil {
		return err
	}
	fmt.Fprintf(out, "Paused the rollout of %s: no more facades move, and all keep running.\n", name)
	if rollout == nil {
		fmt.Fprintln(out, "It had no spec.rollout, and now has one with the defaults. That holds back the next revision, not the current one.")
	}
	return nil
}

// Resume ends a pause and lifts a halt, and says which it has done.
func (f *Fleet) Resume(ctx context.Context, out io.Writer, now time.Time) error {
	name, rollout := f.Composition.Name, f.Composition.Spec.Rollout
	patch := map[string]any{}
	var done []string
	if rollout != nil && rollout.Paused {
		patch["spec"] = map[string]any{"rollout": map[string]any{"paused": nil}}
		done = append(done, fmt.Sprintf("Unpaused the rollout of %s.", name))
	}
	current := f.Catalog.Current()
	if f.halted() {
		patch["metadata"] = map[string]any{"annotations": map[string]any{v1alpha1.AnnotationResume: now.UTC().Format(time.RFC3339Nano)}}
		if current.Rollout.Phase == v1alpha1.RolloutHalted {
			done = append(done, fmt.Sprintf("Lifted the halt of %s: its failures (%d) are forgotten, and facades that still fail will halt it again.", current.Name, len(current.Rollout.Failures)))
		} else {
			done = append(done, fmt.Sprintf("Restarted the rollout of %s, which was rolled back, from its first wave.", current.Name))
		}
	}
	if len(patch) == 0 {
		done = append(done, fmt.Sprintf("The rollout of %s is neither paused nor halted.", name))
	} else if err := f.merge(ctx, patch); err != nil {
		return err
	}
	if f.Composition.Spec.Paused {
		done = append(done, stillPaused)
	}
	for _, line := range done {
		fmt.Fprintln(out, line)
	}
	return nil
}

const stillPaused = "The Composition's spec.paused is set, so no facade acts until you remove it."

func (f *Fleet) merge(ctx context.Context, patch map[string]any) error {
	body, _ := json.Marshal(patch) // plain maps always encode
	if err := f.cluster.Client.Patch(ctx, f.Composition.DeepCopy(), client.RawPatch(types.MergePatchType, body)); err != nil {
		return fmt.Errorf("editing the Composition %s: %w", f.Composition.Name, err)
	}
	return nil
}
