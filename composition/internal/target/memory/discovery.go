package memory

import (
	"context"
	"slices"

	"github.com/segue-project/segue/composition/internal/kube"
)

func (c client) DiscoverGroup(ctx context.Context, group string) ([]kube.Kind, error) {
	kinds, _, err := c.DiscoverAll(ctx)
	return slices.DeleteFunc(kinds, func(kind kube.Kind) bool { return kind.Group != group }), err
}
