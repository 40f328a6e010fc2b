package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/kube"
)

var (
	podKind         = schema.GroupKind{Kind: "Pod"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	jobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	rolloutKind     = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}

	workloadKinds = []schema.GroupKind{podKind, deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, jobKind, rolloutKind}

	podResource        = kube.Kind{GroupVersionKind: podKind.WithVersion("v1"), Resource: "pods", Namespaced: true}
	replicaSetResource = kube.Kind{GroupVersionKind: replicaSetKind.WithVersion("v1"), Resource: "replicasets", Namespaced: true}
	eventResource      = kube.Kind{GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Event"), Resource: "events", Namespaced: true}
)

// Finder finds the causes of workloads. It lists a namespace's Events at most once, so use a
// new one for each look at the cluster.
type Finder struct {
	cluster  *cluster.Cluster
	warnings map[string][]corev1.Event
	// Unread says what could not be read, once for each kind and namespace.
	Unread []string
}

// NewFinder returns a Finder. It makes no request.
func NewFinder(c *cluster.Cluster) *Finder {
	return &Finder{cluster: c.WatchingIfPermitted(), warnings: map[string][]corev1.Event{}}
}

// Causes returns why an object's Pods are not ready, or nothing if it is not a workload.
// manifest is the text of its stage in the Plan.
func (f *Finder) Causes(ctx context.Context, kind kube.Kind, namespace, name, manifest string) []Cause {
	known := slices.Contains(workloadKinds, kind.GroupKind())
	custom := strings.Contains(kind.Group, ".") && !strings.HasSuffix(kind.Group, ".k8s.io")
	if !kind.Namespaced || !known && !custom {
		return nil
	}
	workload, err := f.cluster.Object(ctx, kind, namespace, name)
	// Most custom kinds have no Pods, so failing to read one is not worth a line.
	if err != nil && known {
		f.recordUnread(err, "get", kind, namespace)
	}
	if workload == nil {
		return nil
	}
	o := observation{workload: workload, manifest: manifest, warnings: func() []corev1.Event { return f.warningsIn(ctx, namespace) }}
	if kind.GroupKind() == podKind {
		o.pods = make([]corev1.Pod, 1)
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(workload.Object, &o.pods[0]); err != nil {
			f.recordUnread(err, "get", kind, namespace)
			return nil
		}
		return o.causes()
	}

	selector := selectorOf(workload)
	if selector == nil {
		return nil
	}
	matching := client.MatchingLabelsSelector{Selector: selector}
	if kind.GroupKind() == deploymentKind || custom {
		var sets appsv1.ReplicaSetList
		o.replicaSetsUnknown = !f.list(ctx, replicaSetResource, namespace, &sets, matching)
		o.replicaSets = sets.Items
	}
	var pods corev1.PodList
	if !f.list(ctx, podResource, namespace, &pods, matching) {
		// Without the Pods, there is no telling whether an event is out of date.
		o.warnings = func() []corev1.Event { return nil }
	}
	o.pods = pods.Items
	return o.causes()
}

// selectorOf returns the selector of a workload's Pods, or nil if it has none. A custom kind
// may have only the one that its scale subresource uses, as text in its status.
func selectorOf(workload *kube.Object) labels.Selector {
	fields, _, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	var declared metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &declared); err == nil {
		selector, err := metav1.LabelSelectorAsSelector(&declared)
		if err == nil && !selector.Empty() {
			return selector
		}
	}
	for _, field := range []string{"selector", "labelSelector"} {
		text, _, _ := unstructured.NestedString(workload.Object, "status", field)
		selector, err := labels.Parse(text)
		if err == nil && !selector.Empty() {
			return selector
		}
	}
	return nil
}

func (f *Finder) warningsIn(ctx context.Context, namespace string) []corev1.Event {
	_, read := f.warnings[namespace]
	if !read {
		var events corev1.EventList
		f.list(ctx, eventResource, namespace, &events, client.MatchingFields{"type": corev1.EventTypeWarning})
		f.warnings[namespace] = events.Items
	}
	return f.warnings[namespace]
}

// list says whether it could list the objects.
func (f *Finder) list(ctx context.Context, kind kube.Kind, namespace string, into client.ObjectList, selector client.ListOption) bool {
	err := f.cluster.List(ctx, kind, namespace, into, selector)
	if err != nil {
		f.recordUnread(err, "list", kind, namespace)
	}
	return err == nil
}

func (f *Finder) recordUnread(err error, verb string, kind kube.Kind, namespace string) {
	message := err.Error()
	if apierrors.IsForbidden(err) {
		message = fmt.Sprintf("you may not %s %ss in the namespace %s", verb, kind.Kind, namespace)
	}
	if !slices.Contains(f.Unread, message) {
		f.Unread = append(f.Unread, message)
	}
}
