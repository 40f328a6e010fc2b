package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/limits"
)

// place finds each object's kind and namespace. An unknown kind holds up only its
// own objects, because another object of the stage may be its CRD.
func (p *pass) place(ctx context.Context, render *render) *Halt {
	objects := render.objects
	render.objects = nil
	seen := make(map[kube.Ref]*manifest.Object, len(objects))
	for _, object := range objects {
		kind, err := p.cluster.Kind(ctx, object.Kind.GroupVersionKind)
		if kube.IsUnknownKind(err) {
			render.unplaced = append(render.unplaced, unplaced{object, err})
			continue
		} else if err != nil {
			return Failure(v1alpha1.ReasonApplyFailed, err)
		}
		kind.Namespaced = kind.Namespaced || kind.Assumed && object.Namespace != ""
		if err := object.ResolveMapping(kind, p.mode, p.Facade.GetNamespace()); err != nil {
			return fault(v1alpha1.ReasonApplyFailed, err)
		}
		if first := seen[object.Ref]; first != nil && first.Policy.Mode == manifest.Shared && object.Policy.Mode == manifest.Shared {
			continue // two subcharts may bring one CRD
		} else if first != nil {
			return fault(v1alpha1.ReasonApplyFailed, fmt.Errorf("%s is rendered twice: give each object its own name", object.Ref))
		}
		if err := p.nest(object); err != nil {
			return fault(v1alpha1.ReasonEvaluateFailed, err)
		}
		seen[object.Ref] = object
		render.objects = append(render.objects, object)
	}
	slices.SortStableFunc(render.objects, func(a, b *manifest.Object) int {
		return int(manifest.RankOf(a.Ref) - manifest.RankOf(b.Ref))
	})
	return nil
}

// nest tells a child that is a facade how deep it is, so that a Composition which
// renders its own kind comes to an end.
func (p *pass) nest(object *manifest.Object) error {
	if !p.cluster.IsFacade(object.Kind) {
		return nil
	}
	if object.Ref == p.Facade.Ref() {
		return fmt.Errorf("%s is the facade itself: render another name", object.Ref)
	}
	depth, _ := strconv.Atoi(p.Facade.Annotation(v1alpha1.AnnotationDepth)) // a facade at the top has none
	if depth = max(depth, 1); depth >= limits.Nesting {
		return fmt.Errorf("%s is past the limit of %d nested facades: see whether a Composition renders its own kind without end", object.Ref, limits.Nesting)
	}
	object.Annotate(v1alpha1.AnnotationDepth, strconv.Itoa(depth+1))
	return nil
}
