package apply

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/segue-project/segue/composition/internal/kube"
)

// sendCreate creates a child, and fails if an object has its name.
func (c child) sendCreate(ctx context.Context) (*kube.Object, error) {
	created, err := c.send(ctx, createOnly(c.desired.Content()))
	if !refusesResourceVersion(err) {
		return created, err
	}
	created, err = c.set.Actor().Post(ctx, c.kind(), c.ref().Namespace, c.owner.updater(), c.desired.Content())
	c.recordWrite(created, err)
	if err != nil {
		return nil, err
	}
	return c.finishWrite(ctx, created)
}

// createOnly names a resource version that no object has, so that an apply can only create.
func createOnly(content map[string]any) map[string]any {
	return withMetadata(content, "resourceVersion", "1")
}

// refusesResourceVersion says whether a server has objected to the resource version of a new
// object, as some aggregated APIs do, each with a code and a spelling of its own. A plain create
// is the way then: an apply without the resource version would take over an existing object.
func refusesResourceVersion(err error) bool {
	if err == nil || alreadyExists(err) {
		return false
	}
	return strings.Contains(strings.NewReplacer(" ", "", "_", "").Replace(strings.ToLower(err.Error())), "resourceversion")
}

// alreadyExists says whether a write that could only create has met an object.
func alreadyExists(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
