package memory

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/segue-project/segue/composition/internal/kube"
)

// client implements kube.Interface for one user. It makes the requests that kube.Client
// makes, which documents each method.
type client struct {
	cluster *Cluster
	user    string
	dryRun  bool
}

func (c client) As(namespace, account string) kube.Interface {
	c.user = serviceaccount.MakeUsername(namespace, account)
	return c
}

func (c client) DryRun() kube.Interface {
	c.dryRun = true
	return c
}

func (c client) User() string { return c.user }

// send runs a request between its hooks.
func send[T any](ctx context.Context, c client, request Request, serve func() (T, error)) (T, error) {
	var none T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	request.User = c.user
	c.cluster.requestLock.Lock()
	defer c.cluster.requestLock.Unlock()
	if c.cluster.Before != nil {
		if err := c.cluster.Before(request); err != nil {
			return none, err
		}
	}
	reply, err := serve()
	if c.cluster.After != nil {
		err = c.cluster.After(request, err)
	}
	if err != nil {
		return none, err
	}
	return reply, nil
}

func (c client) DiscoverAll(ctx context.Context) ([]kube.Kind, map[string]error, error) {
	kinds, err := send(ctx, c, Request{Verb: Discover}, func() ([]kube.Kind, error) {
		seen := map[schema.GroupKind]bool{}
		return slices.DeleteFunc(c.cluster.servedKinds(), func(kind kube.Kind) bool {
			again := seen[kind.GroupKind()]
			seen[kind.GroupKind()] = true
			return again
		}), nil
	})
	return kinds, nil, err
}

func (c client) DiscoverGroup(ctx context.Context, group string) ([]kube.Kind, error) {
	kinds, _, err := c.DiscoverAll(ctx)
	return slices.DeleteFunc(kinds, func(kind kube.Kind) bool { return kind.Group != group }), err
}

func (c client) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	object, _, err := c.GetWithFields(ctx, kind, namespace, name)
	return object, err
}

func (c client) GetWithFields(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, []metav1.ManagedFieldsEntry, error) {
	ref := RefOf(kind, namespace, name)
	found, err := send(ctx, c, Request{Verb: Get, Ref: ref}, func() (record, error) { return c.cluster.record(ref), nil })
	return found.object, slices.Clone(found.fields), err
}

func (c client) Find(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	ref := RefOf(kind, namespace, name)
	return send(ctx, c, Request{Verb: List, Ref: ref}, func() (*kube.Object, error) { return c.cluster.Object(ref), nil })
}

func (c client) ListObjects(ctx context.Context, kind kube.Kind, namespace, selector string) ([]*kube.Object, error) {
	return send(ctx, c, Request{Verb: List, Ref: RefOf(kind, namespace, ""), Selector: selector}, func() ([]*kube.Object, error) {
		parsed, err := labels.Parse(selector)
		if err != nil {
			return nil, err
		}
		return c.cluster.Select(ctx, kind, namespace, parsed)
	})
}

func (c client) Visit(ctx context.Context, kind kube.Kind, namespace, selector string, visit func(*kube.Object) bool) error {
	objects, err := c.ListObjects(ctx, kind, namespace, selector)
	for _, object := range objects {
		partial := kube.NewObject(map[string]any{"metadata": object.DeepCopy().Object["metadata"]})
		partial.SetGroupVersionKind(kind.GroupVersionKind)
		partial.Managers = object.Managers
		if !visit(partial) {
			break
		}
	}
	return err
}

func (c client) CheckCreate(ctx context.Context, kind kube.Kind, namespace string, content map[string]any) error {
	next, err := normalize(content)
	if err != nil {
		return err
	}
	request := Request{Verb: Create, Ref: RefOf(kind, namespace, next.GetName()), DryRun: true, Body: content}
	_, err = send(ctx, c, request, func() (*kube.Object, error) { return c.cluster.update(record{}, next, kube.UserAgent, true) })
	return err
}

func (c client) CheckUpdate(ctx context.Context, _ kube.Kind, live *kube.Object, content map[string]any) (*kube.Object, error) {
	next, err := normalize(content)
	if err != nil {
		return nil, err
	}
	request := Request{Verb: Update, Ref: live.Ref(), DryRun: true, Body: content}
	return send(ctx, c, request, func() (*kube.Object, error) {
		current, err := c.cluster.existing(request)
		if err != nil {
			return nil, err
		}
		return c.cluster.update(current, next, kube.UserAgent, true)
	})
}

func (c client) Post(ctx context.Context, kind kube.Kind, namespace, manager string, content map[string]any) (*kube.Object, error) {
	next, err := normalize(content)
	if err != nil {
		return nil, err
	}
	request := Request{Verb: Create, Ref: RefOf(kind, namespace, next.GetName()), DryRun: c.dryRun, Body: content}
	return send(ctx, c, request, func() (*kube.Object, error) {
		if c.cluster.Object(request.Ref) != nil {
			return nil, apierrors.NewAlreadyExists(kind.GroupVersionResource().GroupResource(), next.GetName())
		}
		return c.cluster.update(record{}, next, manager, c.dryRun)
	})
}

func (c client) Update(ctx context.Context, _ kube.Kind, live *kube.Object, manager string, content map[string]any) (*kube.Object, error) {
	next, err := normalize(content)
	if err != nil {
		return nil, err
	}
	request := Request{Verb: Update, Ref: live.Ref(), DryRun: c.dryRun, Body: content, UID: live.GetUID(), ResourceVersion: live.GetResourceVersion()}
	return send(ctx, c, request, func() (*kube.Object, error) {
		current, err := c.cluster.existing(request)
		if err != nil {
			return nil, err
		}
		labels, annotations := next.GetLabels(), next.GetAnnotations()
		next.Object["metadata"] = current.whole().Object["metadata"]
		next.SetLabels(labels)
		next.SetAnnotations(annotations)
		return c.cluster.update(current, next, manager, c.dryRun)
	})
}

func (c client) Apply(ctx context.Context, kind kube.Kind, namespace, name, manager string, content map[string]any) (*kube.Object, error) {
	applied, err := normalize(content)
	if err != nil {
		return nil, err
	}
	request := Request{
		Verb: Apply, Ref: RefOf(kind, namespace, name), DryRun: c.dryRun, Body: content,
		UID: applied.GetUID(), ResourceVersion: applied.GetResourceVersion(),
	}
	return send(ctx, c, request, func() (*kube.Object, error) { return c.cluster.apply(request, applied, manager) })
}

func (c client) PatchMetadata(ctx context.Context, _ kube.Kind, object *kube.Object, metadata map[string]any) (*kube.Object, error) {
	patch, err := normalize(map[string]any{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	if c.dryRun {
		patched := kube.NewObject(kube.Merge(object.Object, patch.Object))
		patched.Managers = object.Managers
		return patched, nil
	}
	request := Request{Verb: Patch, Ref: object.Ref(), ResourceVersion: object.GetResourceVersion(), Body: patch.Object}
	return send(ctx, c, request, func() (*kube.Object, error) {
		current, err := c.cluster.existing(request)
		if err != nil {
			return nil, err
		}
		next := current.whole()
		next.Object = kube.Merge(next.Object, patch.Object)
		return c.cluster.update(current, next, kube.UserAgent, false)
	})
}

func (c client) RemoveFinalizer(ctx context.Context, kind kube.Kind, object metav1.Object, finalizer string) error {
	if !slices.Contains(object.GetFinalizers(), finalizer) {
		return nil
	}
	request := Request{Verb: Patch, Ref: RefOf(kind, object.GetNamespace(), object.GetName()), UID: object.GetUID()}
	_, err := send(ctx, c, request, func() (*kube.Object, error) {
		current := c.cluster.record(request.Ref)
		if current.object == nil {
			return nil, nil
		}
		finalizers := current.object.GetFinalizers()
		index := slices.Index(finalizers, finalizer)
		if current.object.GetUID() != request.UID || index != slices.Index(object.GetFinalizers(), finalizer) {
			return nil, kube.Stale(errors.New("the object or its finalizers have changed"))
		}
		next := current.whole()
		next.SetFinalizers(slices.Delete(finalizers, index, index+1))
		return c.cluster.update(current, next, kube.UserAgent, false)
	})
	return err
}

func (c client) Delete(ctx context.Context, kind kube.Kind, object metav1.Object, propagation metav1.DeletionPropagation) (*kube.Object, error) {
	if c.dryRun {
		return nil, nil
	}
	request := Request{
		Verb: Delete, Ref: RefOf(kind, object.GetNamespace(), object.GetName()), Propagation: propagation,
		UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
	}
	left, err := send(ctx, c, request, func() (*kube.Object, error) { return c.cluster.delete(request) })
	if kube.IsAbsent(err) {
		return nil, nil
	}
	return left, err
}
