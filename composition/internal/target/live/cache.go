package live

import (
	"context"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/tracker"
)

// ChildCache implements apply.Cache for one facade. The tracker watches children by their label.
// This also watches, by name, those from which the server strips it.
type ChildCache struct {
	*tracker.Reader

	Inventory *plan.Inventory
	// Actor returns the client that acts for the facade.
	Actor func() kube.Interface
}

// Child implements apply.Cache.
func (c ChildCache) Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	child, err := c.Reader.Child(ctx, kind, namespace, name)
	if child != nil || err != nil || !c.Inventory.Entry(kind.Ref(namespace, name)).Stripped {
		return child, err
	}
	return c.ChildByName(ctx, c.Actor(), kind, namespace, name)
}

// RecordChildWrite implements apply.Cache.
func (c ChildCache) RecordChildWrite(kind kube.Kind, child *kube.Object) {
	c.Reader.RecordChildWrite(kind, child)
	if c.Inventory.Entry(child.Ref()).Stripped {
		c.RecordChildByName(c.Actor(), child)
	}
}

// InvalidateChild implements apply.Cache.
func (c ChildCache) InvalidateChild(kind kube.Kind, ref kube.Ref) {
	c.Reader.InvalidateChild(kind, ref)
	if c.Inventory.Entry(ref).Stripped {
		c.InvalidateChildByName(ref)
	}
}
