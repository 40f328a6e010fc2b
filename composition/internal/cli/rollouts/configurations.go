package rollouts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

// configuration pairs a configuration object as a revision stores it with the live object.
type configuration struct {
	stored *unstructured.Unstructured
	// live is nil if the object has been deleted.
	live *kube.Object
	// expander is the type of the stage that names it.
	expander string
}

func (c configuration) ref() kube.Ref { return kube.RefOf(c.stored) }

// editedSince returns the configurations of a revision whose live objects differ.
func (f *Fleet) editedSince(ctx context.Context, r *v1alpha1.CompositionRevision) (edited []configuration, err error) {
	for _, stage := range revision.AllStages(r.Spec.Content) {
		at := slices.IndexFunc(r.Spec.Resolved, func(s v1alpha1.ResolvedStage) bool { return s.Name == stage.Name && s.Configuration != nil })
		if at < 0 {
			continue
		}
		c := configuration{stored: &unstructured.Unstructured{}, expander: stage.Type}
		if err := c.stored.UnmarshalJSON(r.Spec.Resolved[at].Configuration.Raw); err != nil {
			return nil, fmt.Errorf("reading the configuration of stage %q in the revision %s: %w", stage.Name, r.Name, err)
		}
		kind, err := kindOf(f.cluster, c.stored.GroupVersionKind())
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", c.ref(), err)
		}
		c.live, err = f.cluster.Object(ctx, kind, c.stored.GetNamespace(), c.stored.GetName())
		if err != nil {
			return nil, err
		}
		differs := c.live == nil || kube.Digest(body(c.live.Object)) != kube.Digest(body(c.stored.Object))
		if differs && !slices.ContainsFunc(edited, func(other configuration) bool { return other.ref() == c.ref() }) {
			edited = append(edited, c)
		}
	}
	return edited, nil
}

// body is the part of a configuration that counts for a revision.
func body(object map[string]any) map[string]any {
	object = maps.Clone(object)
	delete(object, "metadata")
	delete(object, "status")
	return object
}

// usedBy says whether another Composition's spec may refer to the configuration. Two types
// of expander may share a configuration kind, so a reference with the same name counts
// unless the stages have different built-in types.
func (c configuration) usedBy(other v1alpha1.Composition) bool {
	builtIn := func(name string) bool { _, err := builtin.Expander(name, registration.Latest); return err == nil }
	return slices.ContainsFunc(revision.AllStages(other.Spec.Content), func(stage v1alpha1.Stage) bool {
		ref := stage.ConfigRef
		return ref != nil && ref.Name == c.stored.GetName() && cmp.Or(ref.Namespace, v1alpha1.SystemNamespace) == c.stored.GetNamespace() &&
			(stage.Type == c.expander || !builtIn(stage.Type) || !builtIn(c.expander))
	})
}

// restore writes the stored content back, unless the object has changed since it
// was read. Its metadata stays.
func (c configuration) restore(ctx context.Context, writer client.Writer) (err error) {
	next := c.stored.DeepCopy()
	if c.live == nil {
		err = writer.Create(ctx, next)
	} else {
		live := c.live.DeepCopy().Object
		next.Object["metadata"] = live["metadata"]
		if live["status"] != nil {
			next.Object["status"] = live["status"]
		}
		err = writer.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("writing %s back: %w", c.ref(), err)
	}
	return nil
}
