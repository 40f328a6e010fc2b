package manifest

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/kube"
)

// Rank is a kind's position in the apply order of a stage. Kinds that others need come
// first.
type Rank int

// The ranks, in the order of applying.
const (
	rankNamespace Rank = iota
	rankCRD
	rankQuota
	rankServiceAccount
	rankSecret
	rankConfigMap
	rankStorage
	rankRole
	rankBinding
	rankService
	rankWorkload
	rankOther
	rankWebhook
)

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

var ranks = map[schema.GroupKind]Rank{
	kube.Namespaces.GroupKind():                                  rankNamespace,
	kube.CRDs.GroupKind():                                        rankCRD,
	{Kind: "ResourceQuota"}:                                      rankQuota,
	{Kind: "LimitRange"}:                                         rankQuota,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}:          rankQuota,
	{Kind: "ServiceAccount"}:                                     rankServiceAccount,
	{Kind: "Secret"}:                                             rankSecret,
	{Kind: "ConfigMap"}:                                          rankConfigMap,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:              rankStorage,
	{Kind: "PersistentVolume"}:                                   rankStorage,
	{Kind: "PersistentVolumeClaim"}:                              rankStorage,
	{Group: rbac, Kind: "ClusterRole"}:                           rankRole,
	{Group: rbac, Kind: "Role"}:                                  rankRole,
	{Group: rbac, Kind: "ClusterRoleBinding"}:                    rankBinding,
	{Group: rbac, Kind: "RoleBinding"}:                           rankBinding,
	{Kind: "Service"}:                                            rankService,
	{Kind: "Pod"}:                                                rankWorkload,
	{Kind: "ReplicationController"}:                              rankWorkload,
	{Group: "apps", Kind: "DaemonSet"}:                           rankWorkload,
	{Group: "apps", Kind: "Deployment"}:                          rankWorkload,
	{Group: "apps", Kind: "ReplicaSet"}:                          rankWorkload,
	{Group: "apps", Kind: "StatefulSet"}:                         rankWorkload,
	{Group: "batch", Kind: "CronJob"}:                            rankWorkload,
	{Group: "batch", Kind: "Job"}:                                rankWorkload,
	{Group: admission, Kind: "MutatingWebhookConfiguration"}:     rankWebhook,
	{Group: admission, Kind: "ValidatingWebhookConfiguration"}:   rankWebhook,
	{Group: admission, Kind: "MutatingAdmissionPolicyBinding"}:   rankWebhook,
	{Group: admission, Kind: "ValidatingAdmissionPolicyBinding"}: rankWebhook,
}

// RankOf returns the rank of an object's kind.
func RankOf(ref kube.Ref) Rank {
	if rank, ok := ranks[ref.GroupKind()]; ok {
		return rank
	}
	return rankOther
}

// RunsPods says whether objects of this rank own Pods.
func (r Rank) RunsPods() bool { return r == rankWorkload }

// HoldsObjects says whether deleting an object of this rank deletes others in it.
func (r Rank) HoldsObjects() bool { return r == rankNamespace || r == rankCRD }

// RunsOnce says whether creating an object of a kind again would run it again.
func RunsOnce(kind schema.GroupKind) bool {
	return kind == kube.Jobs.GroupKind() || kind == schema.GroupKind{Kind: "Pod"}
}

// Compare orders objects by rank, then by identity.
func Compare(a, b kube.Ref) int {
	return cmp.Or(cmp.Compare(RankOf(a), RankOf(b)), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
