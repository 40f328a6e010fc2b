package health

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/segue-project/segue/api/v1alpha1"
)

// kindCheck is the built-in check for some kinds.
type kindCheck struct {
	// group is an API group. A leading "*" stands for any prefix.
	group string
	// kinds is empty for every kind of the group.
	kinds []string
	// when, if set, narrows the match by the object's content.
	when func(*unstructured.Unstructured, Traits) bool

	// static says that no controller reports on the object, so its status means nothing.
	static bool
	// check judges an object that is not static.
	check func(*unstructured.Unstructured) Verdict
}

// kindChecks holds every built-in check. The first row that matches an object decides,
// and an object that matches none is judged by the conventions. docs/reference/readiness.md
// describes each row and names its source.
var kindChecks = []kindCheck{
	{group: "", kinds: []string{"Pod"}, check: checkPod},
	{group: "batch", kinds: []string{"Job"}, check: checkJob},
	{group: "apps", kinds: []string{"Deployment"}, check: checkDeployment},
	{group: "apps", kinds: []string{"StatefulSet"}, check: checkStatefulSet},
	{group: "apps", kinds: []string{"DaemonSet"}, check: checkDaemonSet},
	{group: "argoproj.io", kinds: []string{"Rollout"}, check: checkArgoRollout},

	{group: gatewayGroup, kinds: []string{"GatewayClass", "Gateway", "ListenerSet"}, check: checkGateway},
	{group: gatewayGroup, kinds: []string{"HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"}, check: checkRoute},

	{group: "snapshot.storage.k8s.io", kinds: []string{"VolumeSnapshot"}, check: checkVolumeSnapshot},

	{group: "cert-manager.io", kinds: []string{"Certificate"}, check: checkCertificate},
	{group: "cert-manager.io", kinds: []string{"CertificateRequest"}, check: checkCertificateRequest},
	{group: "postgresql.cnpg.io", kinds: []string{"Cluster"}, check: checkPostgresCluster},
	{group: "postgresql.cnpg.io", kinds: []string{"Database", "Publication", "Subscription"}, check: checkPostgresObject},

	{group: "networking.istio.io", static: true},
	{group: "security.istio.io", static: true},
	{group: "telemetry.istio.io", static: true},
	{group: "extensions.istio.io", static: true},
	{group: "source.toolkit.fluxcd.io", kinds: []string{"HelmRepository"}, when: isStaticHelmRepository, static: true},
	{group: "*.crossplane.io", kinds: []string{"ProviderConfig", "ClusterProviderConfig"}, when: hasNoConditions, static: true},
	{group: "*.upbound.io", kinds: []string{"ProviderConfig", "ClusterProviderConfig"}, when: hasNoConditions, static: true},

	{group: "*", when: isCrossplane, check: checkCrossplane},
	{group: "*services.k8s.aws", check: checkACK},
	{group: "*.cnrm.cloud.google.com", check: checkConfigConnector},
	{group: "*.azure.com", check: checkAzure},
}

// noReportRemedy ends the message for an object whose controller has said nothing.
const noReportRemedy = "; if no report will come, add a readiness rule or the annotation " + v1alpha1.AnnotationReadyIf

func findKind(object *unstructured.Unstructured, traits Traits) kindCheck {
	gvk := object.GroupVersionKind()
	for _, row := range kindChecks {
		suffix, wildcard := strings.CutPrefix(row.group, "*")
		inGroup := gvk.Group == row.group || wildcard && strings.HasSuffix(gvk.Group, suffix)
		if inGroup && (len(row.kinds) == 0 || slices.Contains(row.kinds, gvk.Kind)) && (row.when == nil || row.when(object, traits)) {
			return row
		}
	}
	return kindCheck{check: checkConventions}
}

func (k kindCheck) judge(object *unstructured.Unstructured, traits Traits) Verdict {
	switch {
	case k.static:
		return Verdict{State: Ready}
	case traits.DeclaresConditions && len(statusOf(object)) == 0:
		return noStatus()
	default:
		return k.check(object)
	}
}

func noStatus() Verdict {
	return waiting("waiting for its controller to report a status" + noReportRemedy)
}

// isStaticHelmRepository leaves out an OCI repository with conditions, which old releases
// of Flux write.
func isStaticHelmRepository(repository *unstructured.Unstructured, traits Traits) bool {
	return specOf(repository).text("type") == "oci" && hasNoConditions(repository, traits)
}

func hasNoConditions(object *unstructured.Unstructured, _ Traits) bool {
	return len(statusOf(object).list("conditions")) == 0
}
