package rollouts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/crdschema"
	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// answerTimeout is how long an undo waits for the controller to act on each write.
	answerTimeout = 30 * time.Second
	// placeholder is the name and type of a stage that no expander serves. A spec
	// that has it is not valid, and so makes no revision.
	placeholder = "undo-in-progress"
)

var errNoAnswer = fmt.Errorf("the controller has not answered within %s: check that it runs", answerTimeout)

// undo is the state of one call of Undo.
type undo struct {
	*Fleet

	target *v1alpha1.CompositionRevision
	edited []configuration
	out    io.Writer
	// generation is the Composition's generation after the last write. Any other means that
	// someone else has edited it.
	generation int64
}

// Undo writes a revision back into the Composition and its configurations, and
// waits until it is the current one. An empty name stands for the previous one.
func (f *Fleet) Undo(ctx context.Context, name string, out io.Writer) (err error) {
	u := &undo{Fleet: f, out: out, generation: f.Composition.Generation}
	if name == "" {
		u.target, err = f.previous(ctx)
	} else {
		u.target, err = f.find(name)
	}
	if err != nil {
		return err
	}
	if then, now := crdschema.VersionOf(u.target.Spec.Content), crdschema.VersionOf(f.Composition.Spec.Content); then != now && then != "" && now != "" {
		return fmt.Errorf("the revision %s reads facades in %s, and they are in %s now, so it cannot be written back: correct the Composition, "+
			"or return a facade to that revision with the annotation %s: %s; nothing is changed", u.target.Name, then, now, v1alpha1.AnnotationRevision, u.target.Name)
	}
	u.edited, err = f.editedSince(ctx, u.target)
	if err != nil {
		return err
	}
	writes := len(u.edited)
	if !f.hasContentOf(u.target) {
		writes++
	}
	if writes == 0 {
		fmt.Fprintf(out, "The Composition %s has the content of %s already.\n", f.Composition.Name, Label(u.target))
		return nil
	}
	if err := u.check(ctx); err != nil {
		return fmt.Errorf("%w; nothing is changed", err)
	}

	fmt.Fprintf(out, "Returning %s to the revision %s.\n", f.Composition.Name, Label(u.target))
	if writes > 1 {
		// Ctrl-C must not leave it half done.
		uninterruptible, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*answerTimeout)
		defer cancel()
		err = u.writeUnderPause(uninterruptible)
	} else if err = u.write(ctx, f.Composition.Spec.Paused); err == nil {
		err = u.awaitTarget(ctx, len(u.edited) == 0)
	}
	if err != nil {
		return err
	}
	spec := f.Composition.Spec
	switch {
	case spec.Paused:
		fmt.Fprintln(out, "It is the current revision.", stillPaused)
	case spec.Rollout != nil && spec.Rollout.Paused:
		fmt.Fprintln(out, "It is the current revision. The rollout is paused, so no facade moves until you resume it.")
	default:
		fmt.Fprintln(out, "It is the current revision, and facades are moving to it.")
	}
	return nil
}

// check dry-runs every write, so that an undo that would be refused changes nothing.
func (u *undo) check(ctx context.Context) error {
	dryRun := client.NewDryRunClient(u.cluster.Client)
	if len(u.edited) > 0 {
		others, err := u.cluster.Compositions(ctx)
		if err != nil {
			return err
		}
		for _, c := range u.edited {
			at := slices.IndexFunc(others, func(other v1alpha1.Composition) bool { return other.Name != u.Composition.Name && c.usedBy(other) })
			if at >= 0 {
				return fmt.Errorf("%s has changed since the revision %s, and writing it back would also change the Composition %s: give that one a copy under another name first",
					c.ref(), u.target.Name, others[at].Name)
			}
			if err := c.restore(ctx, dryRun); err != nil {
				return err
			}
		}
	}
	_, err := u.setSpec(ctx, dryRun, u.target.Spec.Content, u.Composition.Spec.Paused)
	return err
}

// write restores the configurations, and then the spec.
func (u *undo) write(ctx context.Context, paused bool) (err error) {
	for _, c := range u.edited {
		if err := c.restore(ctx, u.cluster.Client); err != nil {
			return err
		}
		fmt.Fprintf(u.out, "Wrote %s back.\n", c.ref())
	}
	return u.step(ctx, u.target.Spec.Content, paused)
}

// writeUnderPause makes an undo that needs more than one write. It first adds the
// placeholder stage, so that the states in between make no revision that a later undo
// could pick. It also pauses the Composition, so that no facade acts on such a state even
// if the controller sees the writes in another order.
func (u *undo) writeUnderPause(ctx context.Context) error {
	before := u.Composition.Spec
	held := before.Content
	if !slices.ContainsFunc(held.Expanders, func(stage v1alpha1.Stage) bool { return stage.Name == placeholder }) {
		held.Expanders = append(slices.Clone(held.Expanders), v1alpha1.Stage{Name: placeholder, Type: placeholder})
	}
	if err := u.step(ctx, held, true); err != nil {
		return err
	}
	if err := u.await(ctx, func(*Fleet) (bool, error) { return true, nil }); err != nil {
		backErr := u.step(ctx, before.Content, before.Paused)
		if backErr != nil {
			return u.incomplete(errors.Join(err, backErr))
		}
		return fmt.Errorf("%w; nothing is changed", err)
	}
	fmt.Fprintln(u.out, "Paused all facades while the spec and its configurations do not match.")

	err := u.write(ctx, true)
	if err == nil {
		err = u.awaitTarget(ctx, false)
	}
	// After a BreakingChange it is safe to unpause: the refused spec has made no revision.
	if refusal, ok := errors.AsType[refusedError](err); err != nil && (!ok || refusal.reason != v1alpha1.ReasonBreakingChange) {
		return u.incomplete(err)
	}
	if !before.Paused {
		if err := u.step(ctx, u.target.Spec.Content, false); err != nil {
			return u.incomplete(err)
		}
		fmt.Fprintln(u.out, "Unpaused them.")
	}
	return err
}

func (u *undo) incomplete(err error) error {
	return fmt.Errorf("%w; the undo is not complete, and spec.paused keeps all facades as they are: "+
		"fix the cause, run the undo again with --to-revision %s, and then remove spec.paused", err, u.target.Name)
}

func (u *undo) step(ctx context.Context, content v1alpha1.Content, paused bool) error {
	generation, err := u.setSpec(ctx, u.cluster.Client, content, paused)
	if err == nil {
		u.generation = generation
	}
	return err
}

// setSpec replaces the content, and leaves the other fields as their author wrote
// them. It returns the new generation.
func (u *undo) setSpec(ctx context.Context, writer client.Writer, content v1alpha1.Content, paused bool) (generation int64, err error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&content)
	if err != nil {
		return 0, err
	}
	// The controller's status updates cause conflicts too. They leave the generation alone, so
	// retry.
	backoff := retry.DefaultRetry
	backoff.Steps = 20
	err = retry.OnError(backoff, apierrors.IsConflict, func() error {
		live, err := u.cluster.Object(ctx, kube.Compositions, "", u.Composition.Name)
		if err != nil {
			return err
		} else if live == nil || live.GetUID() != u.Composition.UID || live.GetGeneration() != u.generation {
			return errors.New("someone else has changed it meanwhile")
		}
		var typed v1alpha1.Composition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &typed); err != nil {
			return err
		}
		replaced, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&typed.Spec.Content)
		if err != nil {
			return err
		}
		spec, _, _ := unstructured.NestedMap(live.Object, "spec") // the CRD requires one
		maps.DeleteFunc(spec, func(key string, _ any) bool { return replaced[key] != nil || key == "paused" && typed.Spec.Paused })
		maps.Copy(spec, fields)
		if paused {
			spec["paused"] = true
		}
		live.Object["spec"] = spec
		err = writer.Update(ctx, live.Unstructured)
		generation = live.GetGeneration()
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("editing the Composition %s: %w", u.Composition.Name, err)
	}
	return generation, nil
}

// refusedError says that the controller does not accept the restored spec.
type refusedError struct{ reason, message string }

func (e refusedError) Error() string {
	return fmt.Sprintf("the revision is written back, but the controller refuses it, and facades stay where they are: %s: %s", e.reason, e.message)
}

// awaitTarget waits until the target is the current revision. certain says that the
// controller has seen every write. Without that, an Error condition may describe an
// earlier state, so it is returned only after the timeout.
func (u *undo) awaitTarget(ctx context.Context, certain bool) error {
	var refusal error
	err := u.await(ctx, func(now *Fleet) (bool, error) {
		condition := now.specError()
		if condition == nil {
			refusal = nil
			return now.Composition.Status.CurrentRevision == u.target.Name, nil
		}
		refusal = refusedError{condition.Reason, condition.Message}
		if certain || condition.Reason == v1alpha1.ReasonBreakingChange {
			return false, refusal
		}
		return false, nil
	})
	if errors.Is(err, errNoAnswer) && refusal != nil {
		return refusal
	}
	return err
}

// await waits until the status describes the last write, and done agrees.
func (u *undo) await(ctx context.Context, done func(*Fleet) (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
	defer cancel()
	return u.cluster.Until(ctx, func(ctx context.Context, c *cluster.Cluster) (bool, error) {
		now, err := Read(ctx, c, u.Composition.Name)
		switch {
		case err != nil:
			return false, err
		case now.Composition.Generation != u.generation:
			return false, fmt.Errorf("someone else has changed the Composition %s meanwhile", u.Composition.Name)
		case !now.observed():
			return false, nil
		}
		return done(now)
	})
}
