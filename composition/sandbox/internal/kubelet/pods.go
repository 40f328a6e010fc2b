package kubelet

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// syncPod takes a Pod one step further. The write wakes it for the next.
func (k *Kubelet) syncPod(ctx context.Context, pod *corev1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil:
		return k.finishDeletion(ctx, pod)
	case finished(pod), len(pod.Spec.SchedulingGates) > 0:
		return nil
	case pod.Spec.NodeName == "":
		return k.client.Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: nodeName},
		}, metav1.CreateOptions{})
	default:
		return k.report(ctx, pod, outcomeOf(pod))
	}
}

func (k *Kubelet) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	// A Job holds its Pods with a finalizer until they reach a final phase.
	if !finished(pod) && pod.Spec.NodeName != "" {
		return k.report(ctx, pod, killed)
	}
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 {
		return nil // Only finalizers hold it now.
	}
	return k.client.Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

func (k *Kubelet) report(ctx context.Context, pod *corev1.Pod, o outcome) error {
	updated := pod.DeepCopy()
	if updated.Status.PodIP == "" {
		n := k.addresses.Add(1)
		updated.Status.PodIP = netip.AddrFrom4([4]byte{10, 244, byte(n >> 8), byte(n)}).String()
	}
	setStatus(updated, o, metav1.Now())
	if equality.Semantic.DeepEqual(pod.Status, updated.Status) {
		return nil
	}
	_, err := k.client.Pods(pod.Namespace).UpdateStatus(ctx, updated, metav1.UpdateOptions{})
	return err
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
