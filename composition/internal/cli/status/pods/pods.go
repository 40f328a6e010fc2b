// Package pods finds out why a workload is not ready, from its Pods, ReplicaSets and Events.
//
// It reads with the user's permissions, and what it cannot read does not fail the command.
// It uses only Pods that the workload controls. It never repeats text that a container, a
// container runtime, a probe or an admission webhook wrote, because that may hold a Secret's
// value: messages.go picks out the parts that are known to be safe.
package pods

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Cause is one reason for which Pods are not ready, or do not exist.
type Cause struct {
	// Reason is Kubernetes's word for it where there is one, such as CrashLoopBackOff.
	Reason    string `json:"reason"`
	Message   string `json:"message,omitempty"`
	Container string `json:"container,omitempty"`
	// Restarts is the container's highest count among the Pods.
	Restarts int32 `json:"restarts,omitempty"`
	// Pods names those that have this cause. It is empty if a Pod could not be created.
	Pods []string `json:"pods,omitempty"`
}

const reasonFailedCreate = "FailedCreate"

// observation is what has been read about one workload.
type observation struct {
	workload *kube.Object
	// replicaSets and pods match the workload's selector. They may belong to others.
	replicaSets []appsv1.ReplicaSet
	pods        []corev1.Pod
	// replicaSetsUnknown says that the ReplicaSets could not be listed.
	replicaSetsUnknown bool
	// warnings lists the namespace's Warning events. It is called only if they are needed.
	warnings func() []corev1.Event
	// manifest is the text of the workload's stage in the Plan, with Secret values redacted.
	manifest string
}

// causes returns the workload's distinct causes, those with the most Pods first.
func (o observation) causes() []Cause {
	var active, failed, terminating []*corev1.Pod
	for i := range o.pods {
		pod := &o.pods[i]
		switch {
		case !o.controls(pod):
		case pod.DeletionTimestamp != nil:
			terminating = append(terminating, pod)
		case pod.Status.Phase == corev1.PodFailed:
			failed = append(failed, pod)
		case pod.Status.Phase != corev1.PodSucceeded:
			active = append(active, pod)
		}
	}
	refusals := o.refusals(active, slices.Concat(active, failed))
	// A Job's failed Pods are its attempts. Those of other workloads, such as evicted ones,
	// stay around long after they have been replaced.
	relevant := active
	if o.workload.Ref().GroupKind() == jobKind || len(active)+len(refusals) == 0 {
		relevant = slices.Concat(active, failed)
	}
	var causes []Cause
	for _, pod := range relevant {
		for _, cause := range o.causesOfPod(pod) {
			cause.Pods = []string{pod.Name}
			causes = append(causes, cause)
		}
	}
	if len(causes)+len(refusals) == 0 {
		for _, pod := range terminating {
			causes = append(causes, Cause{Reason: "Terminating", Message: listed("waiting for its finalizers: ", pod.Finalizers), Pods: []string{pod.Name}})
		}
	}
	return append(group(refusals), group(causes)...)
}

// controls says whether the Pod is the workload, or is controlled by it, directly or through
// a ReplicaSet.
func (o observation) controls(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case pod.UID == o.workload.GetUID():
		return true
	case owner == nil:
		return false
	case owner.UID == o.workload.GetUID():
		return true
	case o.replicaSetsUnknown:
		// A ReplicaSet is named after its Deployment or Rollout and the hash of its template.
		hash := cmp.Or(pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey], pod.Labels["rollouts-pod-template-hash"])
		return owner.Kind == replicaSetKind.Kind && owner.Name == o.workload.GetName()+"-"+hash
	}
	return slices.ContainsFunc(o.replicaSets, func(set appsv1.ReplicaSet) bool {
		return set.UID == owner.UID && metav1.IsControlledBy(&set, o.workload)
	})
}

// refusals returns the causes for which the API server does not let Pods be created.
// created is the workload's Pods, and active is those of them that have not finished.
func (o observation) refusals(active, created []*corev1.Pod) []Cause {
	var messages []string
	conditions, _, _ := unstructured.NestedSlice(o.workload.Object, "status", "conditions")
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if condition["type"] == string(appsv1.ReplicaSetReplicaFailure) && condition["status"] == "True" && condition["reason"] == reasonFailedCreate {
			message, _ := condition["message"].(string)
			messages = append(messages, message)
		}
	}
	for _, set := range o.replicaSets {
		for _, condition := range set.Status.Conditions {
			refused := condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue && condition.Reason == reasonFailedCreate
			if refused && metav1.IsControlledBy(&set, o.workload) {
				messages = append(messages, condition.Message)
			}
		}
	}
	if int64(len(active)) < o.podsCreatedDirectly() {
		// An event outlives its cause. A Pod that is newer shows that the refusals have ended.
		event := latest(o.warnings(), o.workload.GetUID(), func(e corev1.Event) bool { return e.Reason == reasonFailedCreate })
		if event != nil && !slices.ContainsFunc(created, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(lastSeen(*event)) }) {
			messages = append(messages, event.Message)
		}
	}
	var causes []Cause
	for _, message := range messages {
		causes = append(causes, Cause{Reason: reasonFailedCreate, Message: explainRefusal(message)})
	}
	return causes
}

// podsCreatedDirectly returns how many active Pods the workload's own controller wants, if
// that reports a refusal only in an event. For the other kinds it returns 0.
func (o observation) podsCreatedDirectly() int64 {
	number := func(fallback int64, path ...string) int64 {
		value, found, _ := unstructured.NestedInt64(o.workload.Object, path...)
		if !found {
			return fallback
		}
		return value
	}
	switch o.workload.Ref().GroupKind() {
	case podKind, deploymentKind, replicaSetKind, rolloutKind:
		return 0
	case daemonSetKind:
		// The controller may not have written a status while it fails to create Pods.
		return max(1, number(0, "status", "desiredNumberScheduled"))
	case jobKind:
		parallelism := number(1, "spec", "parallelism")
		return min(parallelism, number(parallelism, "spec", "completions")-number(0, "status", "succeeded"))
	default:
		return number(1, "spec", "replicas")
	}
}

// group merges the causes that differ only in their Pods and their restarts.
func group(causes []Cause) []Cause {
	var groups []Cause
	for _, cause := range causes {
		at := slices.IndexFunc(groups, func(g Cause) bool { return g.Reason == cause.Reason && g.Message == cause.Message })
		if at < 0 {
			groups = append(groups, cause)
			continue
		}
		groups[at].Pods = append(groups[at].Pods, cause.Pods...)
		groups[at].Restarts = max(groups[at].Restarts, cause.Restarts)
	}
	slices.SortStableFunc(groups, func(a, b Cause) int { return len(b.Pods) - len(a.Pods) })
	return groups
}

// listed returns a heading and its items, or nothing if there are no items.
func listed(heading string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return heading + strings.Join(items, ", ")
}
