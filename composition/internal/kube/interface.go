package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Interface is an API server, as far as Segue reads and writes objects of any kind.
// Client implements it with requests, and documents each method.
type Interface interface {
	As(namespace, account string) Interface
	DryRun() Interface
	User() string

	DiscoverAll(ctx context.Context) (kinds []Kind, failed map[string]error, err error)
	DiscoverGroup(ctx context.Context, group string) ([]Kind, error)
	Get(ctx context.Context, kind Kind, namespace, name string) (*Object, error)
	Find(ctx context.Context, kind Kind, namespace, name string) (*Object, error)
	GetWithFields(ctx context.Context, kind Kind, namespace, name string) (*Object, []metav1.ManagedFieldsEntry, error)
	Visit(ctx context.Context, kind Kind, namespace, selector string, visit func(*Object) bool) error
	ListObjects(ctx context.Context, kind Kind, namespace, selector string) ([]*Object, error)

	CheckCreate(ctx context.Context, kind Kind, namespace string, content map[string]any) error
	CheckUpdate(ctx context.Context, kind Kind, live *Object, content map[string]any) (*Object, error)

	Apply(ctx context.Context, kind Kind, namespace, name, manager string, content map[string]any) (*Object, error)
	Post(ctx context.Context, kind Kind, namespace, manager string, content map[string]any) (*Object, error)
	Update(ctx context.Context, kind Kind, live *Object, manager string, content map[string]any) (*Object, error)
	PatchMetadata(ctx context.Context, kind Kind, object *Object, metadata map[string]any) (*Object, error)
	RemoveFinalizer(ctx context.Context, kind Kind, object metav1.Object, finalizer string) error
	Delete(ctx context.Context, kind Kind, object metav1.Object, propagation metav1.DeletionPropagation) (*Object, error)
}
