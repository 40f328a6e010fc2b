package health_test

import (
	"strings"
	"testing"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/health"
)

const (
	notReady    = "Waiting: waiting for it to become ready"
	notObserved = "Waiting: waiting for its controller to observe generation 2"
	remedy      = "; if no report will come, add a readiness rule or the annotation compositions.google.com/ready-if"
	noStatus    = "Waiting: waiting for its controller to report a status" + remedy
)

type kindTest struct{ name, object, want string }

// checkKinds checks objects of kinds that do, or do not, declare status.conditions in a CRD.
func checkKinds(t *testing.T, declaresConditions bool, tests []kindTest) {
	t.Helper()
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got := check(t.Context(), t, nil, test.object, health.Traits{DeclaresConditions: declaresConditions})
			if got != test.want {
				t.Errorf("got  %q\nwant %q", got, test.want)
			}
		})
	}
}

// edited starts an object whose generation is 2.
func edited(apiVersion, kind string) string {
	return "apiVersion: " + apiVersion + "\nkind: " + kind + "\nmetadata: {name: x, namespace: team, generation: 2}\n"
}

func conditions(each ...string) string {
	return "status: {conditions: [" + strings.Join(each, ", ") + "]}"
}

func TestCrossplane(t *testing.T) {
	const (
		available = "{type: Ready, status: 'True', reason: Available}"
		creating  = "{type: Ready, status: 'False', reason: Creating, observedGeneration: 2}"
		synced    = "{type: Synced, status: 'True', reason: ReconcileSuccess, observedGeneration: 2}"
		refused   = "{type: Synced, status: 'False', reason: ReconcileError, message: 'connect failed: bad key', observedGeneration: 2}"
		paused    = "{type: Synced, status: 'False', reason: ReconcilePaused, observedGeneration: 2}"
		notSynced = "Waiting: waiting for it to be synced: ReconcileError: connect failed: bad key"
		resume    = "Waiting: waiting for it to be resumed: check the annotation crossplane.io/paused and spec.managementPolicies"
	)
	bucket := edited("s3.example.com/v1", "Bucket") + "spec: {forProvider: {region: x}}\n"
	composite := edited("example.com/v1", "XDatabase")
	checkKinds(t, true, []kindTest{
		{"new", bucket, noStatus},
		{"no conditions yet", bucket + "status: {atProvider: {}}", notReady},
		{"wrong credentials", bucket + conditions(refused), notSynced},
		{"synced alone", bucket + conditions(synced), notReady},
		{"creating", bucket + conditions(creating, synced), notReady + ": Creating"},
		{"available", bucket + conditions(available, synced), "Ready"},
		{"available, with no generations", bucket + conditions(available, "{type: Synced, status: 'True', reason: ReconcileSuccess}"), "Ready"},
		{"available, but an edit is refused", bucket + conditions(available, refused), notSynced},
		{"edit not yet seen", bucket + conditions(available, "{type: Synced, status: 'True', reason: ReconcileSuccess, observedGeneration: 1}"), notObserved},
		{"Ready keeps an old generation", bucket + conditions("{type: Ready, status: 'True', observedGeneration: 1}", synced), "Ready"},
		{"paused from the start", bucket + conditions(paused), resume},
		{"paused while available", bucket + conditions(available, paused), "Ready"},
		{"paused and then edited", bucket + conditions("{type: Ready, status: 'True', observedGeneration: 1}", paused), resume},
		{"lost track of a creation", bucket + conditions(creating, "{type: Synced, status: 'False', reason: ReconcileError, message: cannot determine creation result - see the annotation}"),
			"Failed: failed: ReconcileError: cannot determine creation result - see the annotation"},
		{"composite that is not synced", composite + conditions(refused), notSynced},
		{"composite that is available", composite + conditions(available, synced), "Ready"},
		{"no managed resource, synced alone", composite + conditions(synced), "Ready"},
		{"Synced of another project", edited("bitnami.com/v1alpha1", "SealedSecret") + conditions("{type: Synced, status: 'True'}"), "Ready"},
		{"unused ProviderConfig", edited("aws.upbound.io/v1beta1", "ProviderConfig") + "status: {}", "Ready"},
		{"new ClusterProviderConfig", edited("helm.m.crossplane.io/v1beta1", "ClusterProviderConfig"), "Ready"},
	})
	checkKinds(t, false, []kindTest{{"forProvider in a kind without conditions", bucket, "Ready"}})
}

func TestCloudOperators(t *testing.T) {
	const ackSynced = "{type: ACK.ResourceSynced, status: 'True', reason: '', message: Resource synced successfully}"
	ack := edited("rds.services.k8s.aws/v1alpha1", "DBInstance")
	google := edited("sql.cnrm.cloud.google.com/v1beta1", "SQLInstance")
	azure := edited("storage.azure.com/v1api20230101", "StorageAccount")
	checkKinds(t, true, []kindTest{
		{"ACK, new", ack, noStatus},
		{"ACK, synced", ack + conditions(ackSynced), "Ready"},
		{"ACK, synced and ready", ack + conditions(ackSynced, "{type: Ready, status: 'True'}"), "Ready"},
		{"ACK, creating", ack + conditions("{type: ACK.ResourceSynced, status: 'False', message: Resource not synced}"), "Waiting: waiting for it to be synced: Resource not synced"},
		{"ACK, terminal", ack + conditions(ackSynced, "{type: ACK.Terminal, status: 'True', message: InvalidParameterValue}"), "Failed: failed: InvalidParameterValue"},
		{"ACK, terminal with Ready", ack + conditions("{type: Ready, status: 'False', reason: ACK.Terminal}", "{type: ACK.Terminal, status: 'True', message: bad}"), "Failed: failed: bad"},
		{"ACK, errors cleared", ack + conditions(ackSynced, "{type: ACK.Terminal, status: 'False'}", "{type: ACK.Recoverable, status: 'False'}"), "Ready"},
		{"ACK, recoverable", ack + conditions("{type: ACK.Recoverable, status: 'True', message: AccessDenied}", "{type: ACK.ResourceSynced, status: Unknown}"), "Waiting: waiting for it to be synced: AccessDenied"},
		{"ACK, unresolved reference", ack + conditions("{type: ACK.ReferencesResolved, status: Unknown, message: no subnet}"), "Waiting: waiting for it to be synced: no subnet"},
		{"ACK, adopted", edited("services.k8s.aws/v1alpha1", "AdoptedResource") + conditions("{type: ACK.Adopted, status: 'True'}"), "Ready"},

		{"Config Connector, up to date", google + "status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True', reason: UpToDate}]}", "Ready"},
		{"Config Connector, edited", google + "status: {observedGeneration: 1, conditions: [{type: Ready, status: 'False', reason: ManagementConflict}]}", notObserved},
		{"Config Connector, retrying", google + conditions("{type: Ready, status: 'False', reason: UpdateFailed, message: Error 403}"), notReady + ": UpdateFailed: Error 403"},
		{"Config Connector, dependency", google + conditions("{type: Ready, status: 'False', reason: DependencyNotFound}"), notReady + ": DependencyNotFound"},
		{"Config Connector, conflict", google + conditions("{type: Ready, status: 'False', reason: ManagementConflict, message: leased}"), "Failed: failed: ManagementConflict: leased"},
		{"Config Connector, no such key", google + conditions("{type: Ready, status: 'False', reason: DependencyInvalid}"), "Failed: failed: DependencyInvalid"},
		{"Config Connector, context", edited("core.cnrm.cloud.google.com/v1beta1", "ConfigConnectorContext") + "status: {healthy: true}", "Ready"},

		{"Azure, succeeded", azure + conditions("{type: Ready, status: 'True', reason: Succeeded, observedGeneration: 2}"), "Ready"},
		{"Azure, reconciling", azure + conditions("{type: Ready, status: 'False', severity: Info, reason: Reconciling, observedGeneration: 2}"), notReady + ": Reconciling"},
		{"Azure, warning", azure + conditions("{type: Ready, status: 'False', severity: Warning, reason: WaitingForOwner, observedGeneration: 2}"), notReady + ": WaitingForOwner"},
		{"Azure, error", azure + conditions("{type: Ready, status: 'False', severity: Error, reason: AccountNameInvalid, observedGeneration: 2}"), "Failed: failed: AccountNameInvalid"},
		{"Azure, error before an edit", azure + conditions("{type: Ready, status: 'False', severity: Error, observedGeneration: 1}"), notObserved},
		{"severity in another project", widget + conditions("{type: Ready, status: 'False', severity: Error, reason: Down}"), notReady + ": Down"},
	})
}

func TestCertManager(t *testing.T) {
	const missing = "{type: Ready, status: 'False', reason: DoesNotExist, observedGeneration: 2}"
	certificate := edited("cert-manager.io/v1", "Certificate")
	request := edited("cert-manager.io/v1", "CertificateRequest")
	checkKinds(t, true, []kindTest{
		{"issuing, before Ready is written", certificate + conditions("{type: Issuing, status: 'True', reason: DoesNotExist, observedGeneration: 2}"), notReady},
		{"issuing", certificate + conditions(missing, "{type: Issuing, status: 'True', observedGeneration: 2}"), notReady + ": DoesNotExist"},
		{"valid, though its renewal failed", certificate + conditions("{type: Ready, status: 'True', observedGeneration: 2}", "{type: Issuing, status: 'False', reason: Denied}"), "Ready"},
		{"edited", certificate + conditions("{type: Ready, status: 'True', observedGeneration: 1}"), notObserved},
		{"to be retried", certificate + conditions(missing, "{type: Issuing, status: 'False', reason: Failed, message: rate limit, observedGeneration: 2}"), "Waiting: waiting for cert-manager to try again: Failed: rate limit"},
		{"denied", certificate + conditions(missing, "{type: Issuing, status: 'False', reason: Denied, observedGeneration: 2}"), "Failed: failed: Denied"},
		{"denied before an edit", certificate + conditions(missing, "{type: Issuing, status: 'False', reason: Denied, observedGeneration: 1}"), notReady + ": DoesNotExist"},
		{"issued a moment ago", certificate + conditions(missing, "{type: Issuing, status: 'False', reason: Issued, observedGeneration: 2}"), notReady + ": DoesNotExist"},
		{"approved request", request + conditions("{type: Approved, status: 'True'}"), notReady},
		{"denied request", request + conditions("{type: Denied, status: 'True', reason: Policy}"), "Failed: failed: Policy"},
		{"invalid request", request + conditions("{type: InvalidRequest, status: 'True', reason: BadCSR}"), "Failed: failed: BadCSR"},
		{"failed request", request + conditions("{type: Ready, status: 'False', reason: Failed}"), "Failed: failed: Failed"},
		{"issued request", request + conditions("{type: Ready, status: 'True', reason: Issued}"), "Ready"},
		{"Issuer without its Secret", edited("cert-manager.io/v1", "Issuer") + conditions("{type: Ready, status: 'False', reason: ErrGetKeyPair}"), notReady + ": ErrGetKeyPair"},
	})
}

func TestCloudNativePG(t *testing.T) {
	cluster := edited("postgresql.cnpg.io/v1", "Cluster")
	database := edited("postgresql.cnpg.io/v1", "Database")
	checkKinds(t, true, []kindTest{
		{"new", cluster, noStatus},
		{"no phase yet", cluster + "status: {image: 'postgresql:17'}", notReady},
		{"setting up", cluster + "status: {phase: Setting up primary, phaseReason: Creating x-1}", notReady + ": Setting up primary: Creating x-1"},
		{"healthy", cluster + "status: {phase: Cluster in healthy state, conditions: [{type: Ready, status: 'True'}, {type: ContinuousArchiving, status: 'False'}]}", "Ready"},
		{"phase ahead of Ready", cluster + "status: {phase: Applying configuration, conditions: [{type: Ready, status: 'True'}]}", notReady + ": Applying configuration"},
		{"supervised", cluster + "status: {phase: Waiting for user action, phaseReason: switch over}", "Waiting: waiting for someone to act: switch over"},
		{"unrecoverable", cluster + "status: {phase: Cluster is unrecoverable and needs manual intervention}", "Failed: failed: Cluster is unrecoverable and needs manual intervention"},
		{"invalid", cluster + "status: {phase: Invalid cluster definition, phaseReason: no size}", "Failed: failed: Invalid cluster definition: no size"},
	})
	checkKinds(t, false, []kindTest{
		{"new Database", database, noStatus},
		{"applied Database", database + "status: {applied: true, observedGeneration: 2}", "Ready"},
		{"Database without its owner", database + "status: {applied: false, message: no such role}", "Waiting: waiting for it to be applied: no such role"},
		{"Database of a replica cluster", database + "status: {message: waiting for the cluster to become primary}", "Ready"},
		{"Pooler", edited("postgresql.cnpg.io/v1", "Pooler") + "status: {instances: 1}", "Ready"},
		{"Cluster of another project", edited("example.com/v1", "Cluster") + "status: {phase: Up}", "Ready"},
	})
}

func TestArgoRollouts(t *testing.T) {
	const promote = "Waiting: waiting for someone to promote it: "
	rollout := edited("argoproj.io/v1alpha1", "Rollout")
	canary := rollout + "spec: {replicas: 2, strategy: {canary: {steps: [{setWeight: 20}, {pause: {}}, {pause: {duration: 1h}}]}}}\n"
	paused := func(reason, more string) string {
		return "status: {observedGeneration: '2', phase: Paused, message: " + reason + ", pauseConditions: [{reason: " + reason + "}], stableRS: a, currentPodHash: b, " + more + "}"
	}
	checkKinds(t, true, []kindTest{
		{"first status", canary + "status: {currentPodHash: b, conditions: [{type: Progressing, status: 'True'}]}", notObserved},
		{"healthy", canary + "status: {observedGeneration: '2', phase: Healthy}", "Ready"},
		{"edited", canary + "status: {observedGeneration: '1', phase: Healthy}", notObserved},
		{"progressing", canary + "status: {observedGeneration: '2', phase: Progressing, message: more to update}", notReady + ": more to update"},
		{"aborted", canary + "status: {observedGeneration: '2', phase: Degraded, message: RolloutAborted}", "Failed: failed: RolloutAborted"},
		{"step without a duration", canary + paused("CanaryPauseStep", "currentStepIndex: 1"), promote + "CanaryPauseStep"},
		{"step with a duration", canary + paused("CanaryPauseStep", "currentStepIndex: 2"), "Waiting: waiting for a timed pause to end: CanaryPauseStep"},
		{"step that is gone", canary + paused("CanaryPauseStep", "currentStepIndex: 3"), promote + "CanaryPauseStep"},
		{"inconclusive", canary + paused("InconclusiveAnalysisRun", "currentStepIndex: 2"), promote + "InconclusiveAnalysisRun"},
		{"just promoted", canary + "status: {observedGeneration: '2', phase: Paused, controllerPause: true}", notReady},
		{"blue-green", rollout + "spec: {strategy: {blueGreen: {autoPromotionEnabled: false, autoPromotionSeconds: 30}}}\n" + paused("BlueGreenPause", ""), promote + "BlueGreenPause"},
		{"timed blue-green", rollout + "spec: {strategy: {blueGreen: {autoPromotionSeconds: 30}}}\n" + paused("BlueGreenPause", ""), "Waiting: waiting for a timed pause to end: BlueGreenPause"},
		{"paused in an update", rollout + "spec: {paused: true}\nstatus: {observedGeneration: '2', phase: Paused, stableRS: a, currentPodHash: b, availableReplicas: 1}", "Waiting: waiting for it to be resumed: spec.paused is true"},
		{"paused with nothing to do", rollout + "spec: {paused: true}\nstatus: {observedGeneration: '2', phase: Paused, stableRS: a, currentPodHash: a, availableReplicas: 1}", "Ready"},
		{"release without phases", canary + "status: {observedGeneration: 7d4f9c}", "Ready"},
	})
}

func TestGatewayAPI(t *testing.T) {
	const (
		version   = "gateway.networking.k8s.io/v1"
		accepted  = "{type: Accepted, status: 'True', observedGeneration: 2}"
		pending   = "status: Unknown, reason: Pending, message: Waiting for controller}"
		noAnswer  = "Waiting: waiting for Gateway team/web to accept it" + remedy
		oldAccept = "{type: Accepted, status: 'True', observedGeneration: 1}"
	)
	class := edited(version, "GatewayClass")
	gateway := edited(version, "Gateway")
	checkKinds(t, true, []kindTest{
		{"new class", class + conditions("{type: Accepted, "+pending), "Waiting: waiting for it to be accepted: Pending: Waiting for controller"},
		{"accepted class", class + conditions(accepted), "Ready"},
		{"unsupported class", class + conditions("{type: Accepted, status: 'False', reason: Unsupported}"), "Failed: failed: Unsupported"},
		{"new Gateway", gateway + conditions("{type: Accepted, "+pending, "{type: Programmed, "+pending), "Waiting: waiting for it to be accepted: Pending: Waiting for controller"},
		{"no address", gateway + conditions(accepted, "{type: Programmed, status: 'False', reason: AddressNotAssigned}"), "Waiting: waiting for it to be programmed: AddressNotAssigned"},
		{"no certificate yet", gateway + conditions(accepted, "{type: Programmed, status: 'False', reason: Invalid}"), "Waiting: waiting for it to be programmed: Invalid"},
		{"programmed", gateway + conditions(accepted, "{type: Programmed, status: 'True', observedGeneration: 2}"), "Ready"},
		{"edited Gateway", gateway + conditions(accepted, "{type: Programmed, status: 'True', observedGeneration: 1}"), notObserved},
		{"unsupported address", gateway + conditions("{type: Accepted, status: 'False', reason: UnsupportedAddress}"), "Failed: failed: UnsupportedAddress"},
		{"release without Programmed", gateway + conditions("{type: Scheduled, status: 'True'}", "{type: Ready, status: 'True'}"), "Ready"},
	})

	route := edited(version, "HTTPRoute") + "spec: {parentRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: web, sectionName: https}]}\n"
	mesh := edited(version, "GRPCRoute") + "spec: {parentRefs: [{group: '', kind: Service, name: api}]}\n"
	parent := func(ref string, each ...string) string {
		return "{controllerName: example.com/c, parentRef: {" + ref + "}, conditions: [" + strings.Join(each, ", ") + "]}"
	}
	parents := func(each ...string) string { return "status: {parents: [" + strings.Join(each, ", ") + "]}" }
	refused := func(reason string) string { return "{type: Accepted, status: 'False', reason: " + reason + "}" }
	checkKinds(t, false, []kindTest{
		{"ReferenceGrant", edited("gateway.networking.k8s.io/v1beta1", "ReferenceGrant"), "Ready"},
		{"unused policy", edited(version, "BackendTLSPolicy"), "Ready"},
		{"route without parents", edited(version, "TCPRoute"), "Ready"},
		{"new route", route, noAnswer},
		{"accepted route", route + parents(parent("name: web, namespace: team", accepted, "{type: ResolvedRefs, status: 'True'}")), "Ready"},
		{"edited route", route + parents(parent("name: web", oldAccept)), notObserved},
		{"accepted by a namesake", route + parents(parent("name: web, namespace: other", accepted)), noAnswer},
		{"refused by a former parent", route + parents(parent("name: old", refused("UnsupportedValue")), parent("name: web", accepted)), "Ready"},
		{"entry of a former listener", route + parents(parent("name: web, sectionName: http", oldAccept), parent("name: web, sectionName: https", accepted)), "Ready"},
		{"one of two parents", edited(version, "HTTPRoute") + "spec: {parentRefs: [{name: a}, {name: web}]}\n" + parents(parent("name: a", accepted)), noAnswer},
		{"no listener yet", route + parents(parent("name: web", refused("NoMatchingParent"))), "Waiting: waiting for Gateway team/web to accept it: NoMatchingParent"},
		{"unsupported value", route + parents(parent("name: web", refused("UnsupportedValue"))), "Failed: refused by Gateway team/web: UnsupportedValue"},
		{"dropped rule", route + parents(parent("name: web", accepted, "{type: PartiallyInvalid, status: 'True', message: Dropped Rule 2}")), "Failed: refused in part by Gateway team/web: Dropped Rule 2"},
		{"fallen back", route + parents(parent("name: web", oldAccept, "{type: PartiallyInvalid, status: 'True', message: Fall Back, observedGeneration: 2}")), "Failed: refused in part by Gateway team/web: Fall Back"},
		{"no backend yet", route + parents(parent("name: web", accepted, "{type: ResolvedRefs, status: 'False', reason: BackendNotFound}")), "Waiting: waiting for its references to resolve: BackendNotFound"},
		{"backend of an unknown kind", route + parents(parent("name: web", accepted, "{type: ResolvedRefs, status: 'False', reason: InvalidKind}")), "Failed: refused by Gateway team/web: InvalidKind"},
		{"mesh that reports nothing", mesh, "Ready"},
		{"mesh that refuses", mesh + parents(parent("kind: Service, name: api", refused("UnsupportedValue"))), "Failed: refused by Service team/api: UnsupportedValue"},
	})
}

func TestKindsWithoutStatus(t *testing.T) {
	repository := edited("source.toolkit.fluxcd.io/v1", "HelmRepository")
	checkKinds(t, true, []kindTest{
		{"VirtualService", edited("networking.istio.io/v1", "VirtualService"), "Ready"},
		{"AuthorizationPolicy", edited("security.istio.io/v1", "AuthorizationPolicy") + "status: {observedGeneration: '1'}", "Ready"},
		{"Telemetry", edited("telemetry.istio.io/v1", "Telemetry"), "Ready"},
		{"WasmPlugin", edited("extensions.istio.io/v1alpha1", "WasmPlugin"), "Ready"},
		{"new OCI repository", repository + "spec: {type: oci}\nstatus: {observedGeneration: -1}", "Ready"},
		{"migrated OCI repository", repository + "spec: {type: oci}\nstatus: {}", "Ready"},
		{"OCI repository of an old Flux", repository + "spec: {type: oci}\n" + conditions("{type: Ready, status: 'False', reason: AuthenticationFailed}"), notReady + ": AuthenticationFailed"},
		{"HTTP repository", repository + "status: {observedGeneration: -1}", notObserved},
		{"suspended repository", repository + "spec: {suspend: true}\nstatus: {observedGeneration: -1}", notObserved + ": spec.suspend is true"},
		{"any other kind", widget, noStatus},
	})
}

func TestWorkloads(t *testing.T) {
	const (
		resume = "Waiting: waiting for it to be resumed: spec.paused is true"
		stuck  = ": its update goes on only when every Pod is ready, so delete any Pod of an earlier template that stays broken"
	)
	daemons := edited("apps/v1", "DaemonSet") + "spec: {updateStrategy: {type: OnDelete}}\n"
	set := func(spec, status string) string {
		return edited("apps/v1", "StatefulSet") + "spec: {replicas: 3, " + spec + "}\nstatus: {observedGeneration: 2, " + status + "}"
	}
	const (
		onDelete    = "updateStrategy: {type: OnDelete}"
		rolling     = "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 0}}"
		partitioned = "updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}"
		updating    = "currentRevision: a, updateRevision: b, replicas: 3, "
	)
	paused := func(status string) string {
		return edited("apps/v1", "Deployment") + "spec: {replicas: 2, paused: true, progressDeadlineSeconds: 600}\n" +
			"status: {observedGeneration: 2, conditions: [{type: Progressing, status: Unknown, reason: DeploymentPaused}], " + status + "}"
	}
	checkKinds(t, false, []kindTest{
		{"new OnDelete DaemonSet", daemons + "status: {desiredNumberScheduled: 0, numberReady: 0}", notObserved},
		{"edited OnDelete DaemonSet", daemons + "status: {observedGeneration: 2, desiredNumberScheduled: 1, currentNumberScheduled: 1, numberReady: 1, numberAvailable: 1}", "Ready"},
		{"OnDelete DaemonSet that lacks a Pod", daemons + "status: {observedGeneration: 2, desiredNumberScheduled: 2, numberReady: 1, numberAvailable: 1}", notReady + ": Available: 1/2"},
		{"broken OnDelete DaemonSet", daemons + "status: {observedGeneration: 2, desiredNumberScheduled: 1, currentNumberScheduled: 1}",
			notReady + ": Available: 0/1: with OnDelete, a Pod gets the new template only when someone deletes it"},
		{"rolling DaemonSet", edited("apps/v1", "DaemonSet") + "status: {observedGeneration: 2, desiredNumberScheduled: 1, currentNumberScheduled: 1, numberReady: 1, numberAvailable: 1}", notReady + ": Updated: 0/1"},

		{"OnDelete StatefulSet with no ready Pod", set(onDelete, "replicas: 1, updatedReplicas: 1"), notReady + ": Ready: 0/3"},
		{"edited OnDelete StatefulSet", set(onDelete, updating+"readyReplicas: 3"), "Ready"},
		{"shrinking OnDelete StatefulSet", set(onDelete, "replicas: 4, readyReplicas: 4"), notReady + ": Pending termination: 1"},
		{"broken OnDelete StatefulSet", set(onDelete, updating+"readyReplicas: 2"), notReady + ": Ready: 2/3: with OnDelete, a Pod gets the new template only when someone deletes it"},
		{"starting StatefulSet", set(rolling, "replicas: 1, updatedReplicas: 1"), notReady + ": Replicas: 1/3"},
		{"updated StatefulSet", set(rolling, "replicas: 3, readyReplicas: 3, updatedReplicas: 3"), "Ready"},
		{"reverted behind a broken Pod", set(rolling, "currentRevision: a, updateRevision: a, replicas: 3, readyReplicas: 2, updatedReplicas: 2"), notReady + ": Ready: 2/3" + stuck},
		{"corrected behind a broken Pod", set(rolling, "currentRevision: a, updateRevision: b, replicas: 1, currentReplicas: 1"), notReady + ": Replicas: 1/3" + stuck},
		{"parallel StatefulSet", set(rolling+", podManagementPolicy: Parallel", updating+"readyReplicas: 2"), notReady + ": Ready: 2/3"},
		{"on the way to its partition", set(partitioned, updating+"readyReplicas: 3"), notReady + ": updated: 0/1"},
		{"at its partition", set(partitioned, updating+"readyReplicas: 3, updatedReplicas: 1"), "Ready"},
		{"partition with a terminating Pod", set(partitioned, "currentRevision: a, updateRevision: a, replicas: 3, readyReplicas: 3, updatedReplicas: 2"), "Ready"},
		{"partition with nothing to update", set(partitioned, "currentRevision: a, updateRevision: a, replicas: 3, readyReplicas: 3, updatedReplicas: 3"), "Ready"},

		{"Deployment paused from the start", paused(""), resume},
		{"Deployment paused and edited", paused("replicas: 2, availableReplicas: 2"), resume},
		{"Deployment paused with old Pods left", paused("replicas: 3, updatedReplicas: 2, availableReplicas: 3"), resume},
		{"paused Deployment whose Pods start", paused("replicas: 2, updatedReplicas: 2, availableReplicas: 1"), notReady + ": Available: 1/2"},
		{"paused Deployment with nothing to do", paused("replicas: 2, updatedReplicas: 2, availableReplicas: 2"), "Ready"},
		{"Job created suspended", job + "spec: {suspend: true}", "Waiting: waiting for it to be resumed: spec.suspend is true"},
	})
}

func TestRulesWinOverKinds(t *testing.T) {
	for _, test := range []struct{ group, kind, body, readyIf, want string }{
		{"rds.services.k8s.aws", "DBInstance", conditions("{type: ACK.Terminal, status: 'True'}"), "true", "Ready"},
		{"networking.istio.io", "Gateway", "", "false", "Waiting: waiting until false"},
		{"source.toolkit.fluxcd.io", "HelmRepository", "spec: {type: oci}\nstatus: {observedGeneration: -1}", "true", "Ready"},
	} {
		object := edited(test.group+"/v1", test.kind) + test.body
		rules := compile(t, v1alpha1.ReadinessRule{Group: test.group, Kind: test.kind, ReadyIf: test.readyIf})
		byRule := check(t.Context(), t, rules, object, health.Traits{DeclaresConditions: true})
		byAnnotation := check(t.Context(), t, nil, object, health.Traits{DeclaresConditions: true, ReadyIf: test.readyIf})
		if byRule != test.want || byAnnotation != test.want {
			t.Errorf("%s: a rule gave %q and the annotation %q, want %q", test.kind, byRule, byAnnotation, test.want)
		}
	}
}

func TestVolumeSnapshots(t *testing.T) {
	const waits = "Waiting: waiting for the snapshot to be ready to use"
	snapshot := edited("snapshot.storage.k8s.io/v1", "VolumeSnapshot")
	checkKinds(t, false, []kindTest{
		{"new", snapshot, waits},
		{"retrying", snapshot + "status: {readyToUse: false, error: {message: no space}}", waits + ": no space"},
		{"done", snapshot + "status: {readyToUse: true}", "Ready"},
	})
}
