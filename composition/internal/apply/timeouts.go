package apply

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

// shortestTimeout is the least that an admission webhook's timeout can be.
const shortestTimeout = time.Second

// TimeoutScope is what stops when a request times out.
type TimeoutScope int

// The scopes.
const (
	// StopStage lets the other stages go on.
	StopStage TimeoutScope = iota
	// StopFacade has the timeout reported without delay.
	StopFacade
)

// StopAtTimeout returns a Set that sends no further request about a scope's children once one has
// timed out, since each would take as long. A child that needs no request is not affected.
func (s Set) StopAtTimeout(scope TimeoutScope) Set {
	s.Client = stoppingClient{Interface: s.Client, timeouts: &timeouts{scope: scope, inventory: s.Inventory}}
	return s
}

// isTimeout says whether a request failed for want of an answer. The API server reports a
// webhook's timeout as an internal error whose wording varies, so the time has to tell.
func isTimeout(err error, took time.Duration) bool {
	return apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || err != nil && !kube.Refused(err) && took >= shortestTimeout
}

// timeouts records the stages in which a request has timed out.
type timeouts struct {
	scope     TimeoutScope
	inventory *plan.Inventory
	// stopped has the stages' names as its keys. For StopFacade, the only one is empty.
	stopped sync.Map
}

// send makes a request about an object, unless its stage has stopped.
func (t *timeouts) send(ref kube.Ref, request func() (*kube.Object, error)) (*kube.Object, error) {
	stage := ""
	if t.scope == StopStage {
		stage = t.inventory.Entry(ref).Stage
	}
	if _, stopped := t.stopped.Load(stage); stopped {
		return nil, errNotSent
	}
	began := time.Now()
	reply, err := request()
	if isTimeout(err, time.Since(began)) {
		t.stopped.Store(stage, true)
	}
	return reply, err
}

// errNotSent has the form of a throttled request, which also has had no effect and is tried again.
var errNotSent error = apierrors.NewTooManyRequests("not tried yet, because the request for another object has timed out", 0)

// stoppingClient sends the requests that an apply or a removal begins with through timeouts.
type stoppingClient struct {
	kube.Interface

	timeouts *timeouts
}

func (c stoppingClient) As(namespace, account string) kube.Interface {
	return stoppingClient{Interface: c.Interface.As(namespace, account), timeouts: c.timeouts}
}

func (c stoppingClient) Get(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error) {
	return c.timeouts.send(kind.Ref(namespace, name), func() (*kube.Object, error) {
		return c.Interface.Get(ctx, kind, namespace, name)
	})
}

func (c stoppingClient) CheckUpdate(ctx context.Context, kind kube.Kind, live *kube.Object, content map[string]any) (*kube.Object, error) {
	return c.timeouts.send(live.Ref(), func() (*kube.Object, error) {
		return c.Interface.CheckUpdate(ctx, kind, live, content)
	})
}

func (c stoppingClient) Apply(ctx context.Context, kind kube.Kind, namespace, name, manager string, content map[string]any) (*kube.Object, error) {
	return c.timeouts.send(kind.Ref(namespace, name), func() (*kube.Object, error) {
		return c.Interface.Apply(ctx, kind, namespace, name, manager, content)
	})
}

func (c stoppingClient) PatchMetadata(ctx context.Context, kind kube.Kind, object *kube.Object, metadata map[string]any) (*kube.Object, error) {
	return c.timeouts.send(object.Ref(), func() (*kube.Object, error) {
		return c.Interface.PatchMetadata(ctx, kind, object, metadata)
	})
}

func (c stoppingClient) Delete(ctx context.Context, kind kube.Kind, object metav1.Object, propagation metav1.DeletionPropagation) (*kube.Object, error) {
	return c.timeouts.send(kind.Ref(object.GetNamespace(), object.GetName()), func() (*kube.Object, error) {
		return c.Interface.Delete(ctx, kind, object, propagation)
	})
}
