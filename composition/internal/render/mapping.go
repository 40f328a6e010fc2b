package render

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/limits"
)

// resolveMappings finds each object's resource and namespace, and sorts the objects into the
// order of applying. An unknown kind holds up only its own objects, because another object
// of the stage may be its CRD.
func (r *Renderer) resolveMappings(ctx context.Context, output *Output) *diag.Diagnostic {
	parsed := output.Objects
	output.Objects = nil
	seen := make(map[kube.Ref]*manifest.Object, len(parsed))
	for _, object := range parsed {
		kind, err := r.Cluster.Kind(ctx, object.Kind.GroupVersionKind)
		var hook *manifest.Hook
		if output.Release != nil {
			hook = manifest.HookOf(object)
		}
		unknown, isUnknown := errors.AsType[*kube.UnknownKindError](err)
		switch {
		case hook != nil && isUnknown:
			hook.Unmapped = unknown
			output.Hooks = append(output.Hooks, hook)
			continue
		case isUnknown:
			output.Unmapped = append(output.Unmapped, Unmapped{object, unknown})
			continue
		}
		if err != nil {
			return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
		}
		if kind.Assumed && object.Namespace != "" {
			kind.Namespaced = true
		}
		if err := object.ResolveMapping(kind, r.Program.NamespaceMode, r.Facade.GetNamespace()); err != nil {
			return diag.Terminal(diag.InvalidObject, v1alpha1.ReasonApplyFailed, err)
		}
		if hook != nil {
			output.Hooks = append(output.Hooks, hook)
			continue
		}
		if first := seen[object.Ref]; first != nil {
			if first.Policy.Mode == manifest.Shared && object.Policy.Mode == manifest.Shared {
				continue // two subcharts may bring one CRD
			}
			return diag.Terminal(diag.DuplicateObject, v1alpha1.ReasonApplyFailed, fmt.Errorf("%s is rendered twice: give each object its own name", object.Ref))
		}
		if err := r.annotateDepth(object); err != nil {
			return diag.Terminal(diag.InvalidObject, v1alpha1.ReasonEvaluateFailed, err)
		}
		seen[object.Ref] = object
		output.Objects = append(output.Objects, object)
	}
	for i, hook := range output.Hooks {
		// Hooks of different events may share a name.
		isTwin := func(other *manifest.Hook) bool { return other.Ref == hook.Ref && other.RunsAt(hook.Events...) }
		if seen[hook.Ref] != nil || slices.ContainsFunc(output.Hooks[:i], isTwin) {
			return diag.Terminal(diag.DuplicateObject, v1alpha1.ReasonApplyFailed, fmt.Errorf("%s is rendered twice, once as a hook: give each object its own name", hook.Ref))
		}
	}
	slices.SortStableFunc(output.Objects, func(a, b *manifest.Object) int {
		return int(manifest.RankOf(a.Ref) - manifest.RankOf(b.Ref))
	})
	return nil
}

// annotateDepth tells a child that is a facade how deeply it is nested, so that a
// Composition which renders its own kind comes to an end.
func (r *Renderer) annotateDepth(object *manifest.Object) error {
	if !r.Cluster.IsFacade(object.Kind) {
		return nil
	}
	if object.Ref == r.Facade.Ref() {
		return fmt.Errorf("%s is the facade itself: render another name", object.Ref)
	}
	depth, _ := strconv.Atoi(r.Facade.Annotation(v1alpha1.AnnotationDepth)) // a facade at the top has none
	depth = max(depth, 1)
	if depth >= limits.Nesting {
		return fmt.Errorf("%s is past the limit of %d nested facades: see whether a Composition renders its own kind without end", object.Ref, limits.Nesting)
	}
	object.Annotate(v1alpha1.AnnotationDepth, strconv.Itoa(depth+1))
	return nil
}
