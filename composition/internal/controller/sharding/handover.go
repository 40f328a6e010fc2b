package sharding

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/controller/facade"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/shard"
)

// Handover moves Plans from one shard to another.
type Handover struct {
	// Shard is the one that this process serves.
	Shard  shard.Name
	Client kube.Interface
	Plans  *store.Plans
}

// move gives a Plan to the shard that the stored facade names, and says whether that is
// another. The Plan of a facade that is gone goes to this process's shard.
func (h Handover) move(ctx context.Context, s *facade.Scope) (moved bool, err error) {
	to := h.Shard
	if s.KindExists() {
		stored, err := h.Client.Get(ctx, s.Kind, s.Request.Ref.Namespace, s.Request.Ref.Name)
		if err != nil {
			return false, fmt.Errorf("reading the facade's shard: %w", err)
		}
		if stored != nil {
			to = shard.Of(stored)
		}
	}
	from := shard.Of(s.Plan)
	if to == from {
		return false, nil
	}
	next := s.Plan.DeepCopy()
	delete(next.Labels, v1alpha1.LabelShard)
	if to != shard.Default {
		metav1.SetMetaDataLabel(&next.ObjectMeta, v1alpha1.LabelShard, string(to))
	}
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, v1alpha1.AnnotationMoved, "true")
	if err := h.Plans.Patch(ctx, s.Request.Reader, s.Plan, next); err != nil {
		return false, err
	}
	log.FromContext(ctx).Info("Handed the facade over", "from", string(from), "to", string(to))
	return true, nil
}
