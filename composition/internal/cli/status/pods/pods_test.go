package pods

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
)

// In every case, hunter2 stands for a Secret's value.

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	NewWithT(t).Expect(yaml.Unmarshal([]byte(text), &value)).To(Succeed(), text)
	return value
}

func workload(t *testing.T, apiVersion, kind, rest string) *kube.Object {
	t.Helper()
	return kube.NewObject(decode[map[string]any](t, fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: web, uid: w}, %s}", apiVersion, kind, rest)))
}

func warnings(t *testing.T, events string) func() []corev1.Event {
	t.Helper()
	return func() []corev1.Event { return decode[[]corev1.Event](t, "["+events+"]") }
}

func lines(causes []Cause) (all []string) {
	for _, c := range causes {
		all = append(all, fmt.Sprintf("%v %s: %s (%d)", c.Pods, c.Reason, c.Message, c.Restarts))
	}
	return all
}

func TestTheCauseOfOnePod(t *testing.T) {
	const (
		plain   = "nodeName: node, restartPolicy: Always, containers: [{name: app, image: 'shop:2'}]"
		probed  = "nodeName: node, containers: [{name: app, startupProbe: {}, readinessProbe: {}, livenessProbe: {}}]"
		oom     = "lastState: {terminated: {exitCode: 137, reason: OOMKilled, message: hunter2, startedAt: '2030-01-01T00:05:00Z'}}, restartCount: 5"
		running = "state: {running: {startedAt: '2030-01-01T00:05:00Z'}}"
	)
	app := func(status string) string { return "phase: Running, containerStatuses: [{name: app, " + status + "}]" }
	waiting := func(reason, message string) string {
		return fmt.Sprintf("phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: %s, message: %q}}}]", reason, message)
	}
	event := func(reason, minute, message string) string {
		return fmt.Sprintf("{involvedObject: {uid: w, fieldPath: 'spec.containers{app}'}, reason: %s, lastTimestamp: '2030-01-01T00:%s:00Z', message: %q},", reason, minute, message)
	}
	for name, tc := range map[string]struct{ spec, status, events, want string }{
		"ready":     {plain, "conditions: [{type: Ready, status: 'True'}], " + app("ready: true, "+running+", "+oom), "", ""},
		"succeeded": {plain, "phase: Succeeded", "", ""},
		"a crash loop": {plain, app("state: {waiting: {reason: CrashLoopBackOff, message: 'back-off 5m0s restarting failed container=app'}}, " + oom), "",
			"CrashLoopBackOff: container app: last exited with code 137 (OOMKilled) (5)"},
		"a crash just now": {plain, app("state: {terminated: {exitCode: 2, reason: Error, message: hunter2}}, restartCount: 1"), "",
			"Error: container app: exited with code 2 (1)"},
		"a server that exits with 0": {plain, app("state: {terminated: {exitCode: 0, reason: Completed}}"), "", "Completed: container app: exited with code 0 (0)"},
		"a liveness probe": {probed, app("state: {waiting: {reason: CrashLoopBackOff}}, " + oom), event("Unhealthy", "06", "Liveness probe failed: hunter2"),
			"CrashLoopBackOff: container app: last exited with code 137 (OOMKilled), its liveness probe fails (5)"},
		"a readiness probe": {probed, app("started: true, " + running), event("Unhealthy", "06", "Readiness probe failed: HTTP probe failed with statuscode: 503"),
			"NotReady: container app: its readiness probe fails (HTTP status 503) (0)"},
		"a probe of an earlier run": {probed, app("started: true, " + running), event("Unhealthy", "04", "Readiness probe failed: hunter2"),
			"NotReady: container app: its readiness probe has not passed (0)"},
		"a startup probe": {probed, app("started: false, " + running), event("Unhealthy", "06", `Startup probe failed: Get "http://10.1.0.4/?hunter2": dial tcp 10.1.0.4:80: connect: connection refused`),
			"NotReady: container app: its startup probe fails (connection refused) (0)"},
		"an image that does not exist": {plain, waiting("ErrImagePull", `rpc error: code = NotFound desc = failed to pull and unpack image "shop:2": shop:2: not found`), "",
			"ErrImagePull: container app: cannot pull the image shop:2, the registry does not have it (0)"},
		"an image that the Plan redacts": {"containers: [{name: app, image: 'shop:hunter2'}]", waiting("ImagePullBackOff", `Back-off pulling image "shop:hunter2"`), "",
			"ImagePullBackOff: container app: cannot pull its image (0)"},
		"a missing Secret": {plain, waiting("CreateContainerConfigError", `secret "login" not found`), "",
			"CreateContainerConfigError: container app: the Secret login does not exist (0)"},
		"a missing key": {plain, waiting("CreateContainerConfigError", "couldn't find key url in ConfigMap shop/settings"), "",
			"CreateContainerConfigError: container app: the ConfigMap settings has no key url (0)"},
		"a runtime's message": {plain, waiting("RunContainerError", `failed to create containerd task: invalid environment variable "KEY=hunter2"`), "",
			"RunContainerError: container app: kubectl describe pod has the message (0)"},
		"a missing ConfigMap in a volume": {plain, waiting("ContainerCreating", ""),
			event("FailedMount", "01", `MountVolume.SetUp failed for volume "config" : configmap "settings" not found`) +
				event("FailedMount", "02", "Unable to attach or mount volumes: unmounted volumes=[config]: timed out waiting for the condition"),
			"FailedMount: the ConfigMap settings does not exist (0)"},
		"a mount's output": {plain, waiting("ContainerCreating", ""), event("FailedMount", "01", `MountVolume.SetUp failed for volume "share" : mount failed: -o password=hunter2`),
			"FailedMount: the volume share cannot be mounted: kubectl describe pod has the message (0)"},
		"being created": {plain, waiting("ContainerCreating", ""), "", "ContainerCreating:  (0)"},
		"an init container": {plain + ", initContainers: [{name: fetch}, {name: migrate}]",
			waiting("PodInitializing", "") + `, initContainerStatuses: [{name: fetch, ready: true, state: {terminated: {exitCode: 0}}},
  {name: migrate, restartCount: 3, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1, reason: Error}}}]`, "",
			"CrashLoopBackOff: init container migrate: last exited with code 1 (Error) (3)"},
		"unschedulable": {"", `phase: Pending, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable,
  message: '0/3 nodes are available: 3 Insufficient cpu. preemption: 0/3 nodes are available: 3 No preemption victims found for incoming pod.'}]`, "",
			"Unschedulable: 0/3 nodes are available: 3 Insufficient cpu. (0)"},
		"a scheduling gate": {"schedulingGates: [{name: example.com/hold}]", "phase: Pending", "", "SchedulingGated: waiting for its scheduling gates: example.com/hold (0)"},
		"a readiness gate": {plain + ", readinessGates: [{conditionType: example.com/lb}]", app("ready: true, " + running), "",
			"ReadinessGatesNotReady: waiting for its readiness gates: example.com/lb (0)"},
		"evicted": {plain, "phase: Failed, reason: Evicted, message: 'The node was low on resource: memory. Threshold quantity: 100Mi.'", "", "Evicted: the Node was low on memory (0)"},
	} {
		pod := decode[corev1.Pod](t, "{metadata: {name: web, uid: w}, spec: {"+tc.spec+"}, status: {"+tc.status+"}}")
		o := observation{workload: workload(t, "v1", "Pod", ""), pods: []corev1.Pod{pod}, warnings: warnings(t, tc.events), manifest: "image: shop:2"}
		var want []string
		if tc.want != "" {
			want = []string{"[web] " + tc.want}
		}
		NewWithT(t).Expect(lines(o.causes())).To(Equal(want), name)
	}
}

func TestTheCausesOfAWorkload(t *testing.T) {
	const (
		quota   = `pods \"web-x\" is forbidden: exceeded quota: small, requested: pods=1, used: pods=1, limited: pods=1`
		refused = "[] FailedCreate: exceeded quota: small, requested: pods=1, used: pods=1, limited: pods=1 (0)"
		failure = `status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: "` + quota + `"}]}`
		event   = `{involvedObject: {uid: w}, reason: FailedCreate, lastTimestamp: '2030-01-01T00:05:00Z', message: "Error creating: ` + quota + `"}`
		ready   = "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}"
		evicted = "status: {phase: Failed, reason: Evicted}"
	)
	crashing := func(restarts int) string {
		return fmt.Sprintf("spec: {containers: [{name: app}]}, status: {containerStatuses: [{name: app, restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}}]}", restarts)
	}
	// An object's UID is its name.
	owned := func(name, owner, metadata, rest string) string {
		return fmt.Sprintf("{metadata: {name: %s, uid: %[1]s, ownerReferences: [{kind: ReplicaSet, name: %s, uid: %[2]s, controller: true}], %s}, %s},", name, owner, metadata, rest)
	}
	deployment, statefulSet := workload(t, "apps/v1", "Deployment", ""), workload(t, "apps/v1", "StatefulSet", "spec: {replicas: 2}")
	sets := owned("web-1", "w", "", "") + owned("other-1", "other", "", failure)
	for name, tc := range map[string]struct {
		workload           *kube.Object
		sets, pods, events string
		setsUnknown        bool
		want               []string
	}{
		"equal causes are grouped, and others' Pods are left out": {
			workload: deployment, sets: sets,
			pods: owned("a", "web-1", "", crashing(2)) + owned("b", "web-1", "", crashing(7)) + owned("c", "web-1", "", ready) +
				owned("d", "web-1", "", evicted) + owned("e", "other-1", "", crashing(9)) + "{metadata: {name: bare}, " + crashing(9) + "}",
			want: []string{"[a b] CrashLoopBackOff: container app (7)"},
		},
		"ReplicaSets that cannot be listed": {
			workload: deployment, setsUnknown: true,
			pods: owned("a", "web-1", "labels: {pod-template-hash: '1'}", crashing(1)) + owned("b", "web-admin-1", "labels: {pod-template-hash: '1'}", crashing(1)),
			want: []string{"[a] CrashLoopBackOff: container app (1)"},
		},
		"a Pod that does not go": {
			workload: deployment, sets: sets, pods: owned("a", "web-1", "deletionTimestamp: '2030-01-01T00:00:00Z', finalizers: [example.com/hold]", ready),
			want: []string{"[a] Terminating: waiting for its finalizers: example.com/hold (0)"},
		},
		"a refusal on a Deployment and its ReplicaSet": {workload: workload(t, "apps/v1", "Deployment", failure), sets: owned("web-1", "w", "", failure), want: []string{refused}},
		"a refusal below a Rollout":                    {workload: workload(t, "argoproj.io/v1alpha1", "Rollout", ""), sets: owned("web-1", "w", "", failure), want: []string{refused}},
		"a refusal in an event":                        {workload: statefulSet, pods: owned("a", "w", "", ready), events: event, want: []string{refused}},
		"a DaemonSet without a status":                 {workload: workload(t, "apps/v1", "DaemonSet", ""), events: event, want: []string{refused}},
		"an event, but every Pod exists":               {workload: statefulSet, pods: owned("a", "w", "", ready) + owned("b", "w", "", ready), events: event},
		"an event, but a Pod is newer":                 {workload: statefulSet, pods: owned("a", "w", "creationTimestamp: '2030-01-01T00:06:00Z'", ready), events: event},
		"a Job's failed attempts": {
			workload: workload(t, "batch/v1", "Job", ""), pods: owned("a", "w", "", evicted) + owned("b", "w", "", ready), want: []string{"[a] Evicted:  (0)"},
		},
	} {
		o := observation{workload: tc.workload, replicaSetsUnknown: tc.setsUnknown, warnings: warnings(t, tc.events)}
		NewWithT(t).Expect(yaml.Unmarshal([]byte("["+tc.sets+"]"), &o.replicaSets)).To(Succeed())
		o.pods = decode[[]corev1.Pod](t, "["+tc.pods+"]")
		NewWithT(t).Expect(lines(o.causes())).To(Equal(tc.want), name)
	}
}

func TestARefusalShowsOnlyWhatCannotHoldASecret(t *testing.T) {
	for message, want := range map[string]string{
		`create Pod db-0 in StatefulSet db failed error: pods "db-0" is forbidden: failed quota: small: must specify cpu for: app`:                             "failed quota: small: must specify cpu for: app",
		`create Claim d-db-0 for Pod db-0 in StatefulSet db failed error: persistentvolumeclaims "d-db-0" is forbidden: exceeded quota: disks`:                 "exceeded quota: disks",
		`(combined from similar events): Error creating: pods "a-x" is forbidden: maximum cpu usage per Container is 1, but limit is 2`:                        "a LimitRange refuses it: maximum cpu usage per Container is 1, but limit is 2",
		`pods "a-x" is forbidden: violates PodSecurity "restricted:latest": seccompProfile (pod must not set "hunter2")`:                                       `it violates PodSecurity "restricted:latest": kubectl describe lists the fields`,
		`Error creating: pods "a-" is forbidden: error looking up service account shop/runner: serviceaccount "runner" not found`:                              "the ServiceAccount runner does not exist",
		`admission webhook "check.example.com" denied the request: exceeded quota: hunter2`:                                                                    "the admission webhook check.example.com denies it: kubectl describe has its message",
		`pods "a-x" is forbidden: ValidatingAdmissionPolicy 'env' with binding 'all' denied request: hunter2`:                                                  "the ValidatingAdmissionPolicy env denies it: kubectl describe has its message",
		`Error creating: Pod "a-x" is invalid: spec.containers[0].env[1].name: Invalid value: "hunter2": a valid environment variable name must consist of...`: "its field spec.containers[0].env[1].name is not valid",
		`Error creating: hunter2`: seeWorkload,
	} {
		NewWithT(t).Expect(explainRefusal(message)).To(Equal(want))
	}
}

func TestSelectorOf(t *testing.T) {
	for fields, want := range map[string]string{
		"spec: {selector: {matchLabels: {a: b}, matchExpressions: [{key: c, operator: Exists}]}}": "a=b,c",
		"status: {selector: 'a=b'}": "a=b",
		"spec: {selector: {}}":      "<nil>",
		"spec: {selector: all}":     "<nil>",
		"spec: {}":                  "<nil>",
	} {
		NewWithT(t).Expect(fmt.Sprint(selectorOf(workload(t, "example.com/v1", "Set", fields)))).To(Equal(want), fields)
	}
}
