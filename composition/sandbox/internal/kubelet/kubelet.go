// Package kubelet stands in for a node's kubelet, the scheduler and a storage
// provisioner, so that workloads become healthy though nothing runs.
//
// It reports only states that a real kubelet could report, says in each that
// it is simulated, and writes only what differs from the cluster.
package kubelet

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

const (
	// domain prefixes the names that the simulated kubelet reads and writes.
	domain   = "sandbox.compositions.google.com"
	nodeName = "sandbox-stand-in"
	notice   = "Reported by the Segue sandbox's simulated kubelet: no container runs."
	workers  = 4
)

// Kubelet is the simulated kubelet of one cluster.
type Kubelet struct {
	client corev1client.CoreV1Interface
	// addresses counts the Pod addresses given out.
	addresses atomic.Uint32
}

// Register creates the Node on which every Pod will seem to run, unless it exists.
func Register(ctx context.Context, client corev1client.CoreV1Interface) (*Kubelet, error) {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName, Labels: map[string]string{
			corev1.LabelHostname:   nodeName,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: runtime.GOARCH,
		}},
		Status: corev1.NodeStatus{
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: "stand-in", ContainerRuntimeVersion: "none"},
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "StandIn", Message: notice,
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}
	if _, err := client.Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("creating the simulated Node: %w", err)
	}
	return &Kubelet{client: client}, nil
}

// Run serves Pods and volumes until ctx ends. It logs to ctx's logger.
func (k *Kubelet) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { follow(ctx, k.client, "pods", &corev1.Pod{}, k.syncPod) })
	loops.Go(func() { follow(ctx, k.client, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, k.syncClaim) })
	loops.Go(func() { follow(ctx, k.client, "persistentvolumes", &corev1.PersistentVolume{}, k.syncVolume) })
	loops.Wait()
}

// follow calls handle for each object of a resource whenever it changes, and
// again after a failure, until ctx ends.
func follow[T object](ctx context.Context, client corev1client.CoreV1Interface, resource string, example T, handle func(context.Context, T) error) {
	queue := workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[string](10*time.Millisecond, 5*time.Second))
	enqueue := func(obj any) { queue.Add(cache.MetaObjectToName(obj.(T)).String()) }
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.RESTClient(), resource, metav1.NamespaceAll, fields.Everything()),
		ObjectType:    example,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, obj any) { enqueue(obj) }},
	})
	process := func(key string) {
		defer queue.Done(key)
		obj, exists, err := store.GetByKey(key)
		if exists {
			err = handle(ctx, obj.(T))
		}
		if err == nil || apierrors.IsNotFound(err) {
			queue.Forget(key)
			return
		}
		if !apierrors.IsConflict(err) && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Will retry", "resource", resource, "object", key)
		}
		queue.AddRateLimited(key)
	}

	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for key, closed := queue.Get(); !closed; key, closed = queue.Get() {
				process(key)
			}
		})
	}
	informer.RunWithContext(ctx)
	queue.ShutDown()
	running.Wait()
}

type object interface {
	metav1.Object
	apiruntime.Object
}
