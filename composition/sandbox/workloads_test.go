package sandbox_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
)

const outcome = "sandbox.compositions.google.com/outcome"

var (
	app      = metav1.ObjectMeta{Name: "app"}
	selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "app"}}
)

func podTemplate(restart corev1.RestartPolicy, asked string) corev1.PodTemplateSpec {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
		Spec: corev1.PodSpec{
			RestartPolicy: restart,
			InitContainers: []corev1.Container{
				{Name: "setup", Image: "setup"},
				{Name: "sidecar", Image: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
			},
			Containers: []corev1.Container{{Name: "main", Image: "main"}},
		},
	}
	if asked != "" {
		template.Annotations = map[string]string{outcome: asked}
	}
	return template
}

func deployment(asked string) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: app, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(2)), Selector: selector, Template: podTemplate(corev1.RestartPolicyAlways, asked),
	}}
}

func job(asked string) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: app, Spec: batchv1.JobSpec{
		BackoffLimit: new(int32(0)), Template: podTemplate(corev1.RestartPolicyNever, asked),
	}}
}

func haveCondition(kind string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", BeEquivalentTo(kind)), HaveField("Status", corev1.ConditionTrue))))
}

func (c cluster) pods(t *testing.T) func() ([]corev1.Pod, error) {
	return func() ([]corev1.Pod, error) {
		list, err := c.CoreV1().Pods(c.namespace).List(t.Context(), metav1.ListOptions{})
		return list.Items, err
	}
}

func (c cluster) removeOutcomes(t *testing.T) {
	t.Helper()
	pods, err := c.pods(t)()
	c.Expect(err).NotTo(HaveOccurred())
	for i := range pods {
		c.Expect(c.CoreV1().Pods(c.namespace).Patch(t.Context(), pods[i].Name, apitypes.MergePatchType,
			[]byte(`{"metadata":{"annotations":{"`+outcome+`":null}}}`), metav1.PatchOptions{})).NotTo(BeNil())
	}
}

func TestDeploymentBecomesAvailableAndGoesWithItsPods(t *testing.T) {
	c := newCluster(t)
	deployments := c.AppsV1().Deployments(c.namespace)
	create(t, deployments.Create, deployment(""))
	c.Eventually(get(t, deployments.Get, "app")).Should(haveCondition("Available"))
	c.Expect(c.pods(t)()).To(HaveEach(HaveField("Status.Message", ContainSubstring("simulated kubelet"))))

	c.Expect(deployments.Delete(t.Context(), "app", metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationForeground),
	})).To(Succeed())
	c.Eventually(get(t, deployments.Get, "app")).Should(BeNil())
	c.Expect(c.pods(t)()).To(BeEmpty())
}

func TestFailingDeploymentCrashLoopsUntilTheAnnotationGoes(t *testing.T) {
	c := newCluster(t)
	deployments := c.AppsV1().Deployments(c.namespace)
	create(t, deployments.Create, deployment("fail"))
	crashing := HaveField("Status.ContainerStatuses", ConsistOf(HaveField("State.Waiting.Reason", "CrashLoopBackOff")))
	c.Eventually(c.pods(t)).Should(ConsistOf(crashing, crashing))
	c.Expect(get(t, deployments.Get, "app")()).NotTo(haveCondition("Available"))

	c.removeOutcomes(t)
	c.Eventually(get(t, deployments.Get, "app")).Should(haveCondition("Available"))
}

func TestJobEndsAsAsked(t *testing.T) {
	for condition, asked := range map[string]string{"Complete": "", "Failed": "fail"} {
		t.Run(condition, func(t *testing.T) {
			c := newCluster(t)
			jobs := c.BatchV1().Jobs(c.namespace)
			create(t, jobs.Create, job(asked))
			c.Eventually(get(t, jobs.Get, "app")).Should(haveCondition(condition))
		})
	}
}

func TestPendingJobWaitsThenFinishesAndExpires(t *testing.T) {
	c := newCluster(t)
	jobs := c.BatchV1().Jobs(c.namespace)
	pending := job("pending")
	pending.Spec.TTLSecondsAfterFinished = new(int32(0))
	create(t, jobs.Create, pending)
	c.Eventually(c.pods(t)).Should(ConsistOf(And(
		HaveField("Status.Phase", corev1.PodPending), HaveField("Status.Message", ContainSubstring(outcome)))))

	c.removeOutcomes(t)
	c.Eventually(get(t, jobs.Get, "app")).Should(BeNil())
}

func TestDaemonSetRunsOnTheNode(t *testing.T) {
	c := newCluster(t)
	sets := c.AppsV1().DaemonSets(c.namespace)
	create(t, sets.Create, &appsv1.DaemonSet{ObjectMeta: app, Spec: appsv1.DaemonSetSpec{
		Selector: selector, Template: podTemplate(corev1.RestartPolicyAlways, ""),
	}})
	c.Eventually(get(t, sets.Get, "app")).Should(HaveField("Status.NumberAvailable", int32(1)))
}

func TestNamespaceDeletionTakesWorkloadsAndVolumes(t *testing.T) {
	c := newCluster(t)
	sets := c.AppsV1().StatefulSets(c.namespace)
	create(t, sets.Create, &appsv1.StatefulSet{ObjectMeta: app, Spec: appsv1.StatefulSetSpec{
		Selector: selector, Template: podTemplate(corev1.RestartPolicyAlways, ""),
		VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{
			ObjectMeta: metav1.ObjectMeta{Name: "data"},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: new("fast"),
				AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources: corev1.VolumeResourceRequirements{
					Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
				},
			},
		}},
	}})
	c.Eventually(get(t, sets.Get, "app")).Should(HaveField("Status.ReadyReplicas", int32(1)))
	getClaim := get(t, c.CoreV1().PersistentVolumeClaims(c.namespace).Get, "data-app-0")
	c.Eventually(getClaim).Should(HaveField("Status.Phase", corev1.ClaimBound))
	claim, err := getClaim()
	c.Expect(err).NotTo(HaveOccurred())

	c.Expect(c.CoreV1().Namespaces().Delete(t.Context(), c.namespace, metav1.DeleteOptions{})).To(Succeed())
	c.Eventually(get(t, c.CoreV1().Namespaces().Get, c.namespace)).Should(BeNil())
	c.Eventually(get(t, c.CoreV1().PersistentVolumes().Get, claim.Spec.VolumeName)).Should(BeNil())
}
