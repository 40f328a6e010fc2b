package memory

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-base/version"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
)

func defaultKinds() []kube.Kind {
	const (
		namespaced, clusterScoped = true, false
		rbac                      = "rbac.authorization.k8s.io/v1"
	)
	kind := func(apiVersion, name, resource string, namespaced bool) kube.Kind {
		return kube.Kind{GroupVersionKind: schema.FromAPIVersionAndKind(apiVersion, name), Resource: resource, Namespaced: namespaced}
	}
	return []kube.Kind{
		kube.Namespaces, kube.Secrets, kube.ServiceAccounts, kube.Jobs, kube.CRDs,
		kind("v1", "ConfigMap", "configmaps", namespaced),
		kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced),
		kind("v1", "Pod", "pods", namespaced),
		kind("v1", "Service", "services", namespaced),
		kind("apps/v1", "Deployment", "deployments", namespaced),
		kind("apps/v1", "StatefulSet", "statefulsets", namespaced),
		kind(rbac, "Role", "roles", namespaced),
		kind(rbac, "RoleBinding", "rolebindings", namespaced),
		kind(rbac, "ClusterRole", "clusterroles", clusterScoped),
		kind(rbac, "ClusterRoleBinding", "clusterrolebindings", clusterScoped),
		plan.Kind, kube.Compositions, kube.Revisions, kube.Approvals, kube.Contexts,
	}
}

// AddKinds serves more kinds. The first version of a kind is its preferred one.
func (c *Cluster) AddKinds(kinds ...kube.Kind) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.kinds = append(c.kinds, kinds...)
}

// RemoveKind stops serving a kind at any version. Its objects stay stored.
func (c *Cluster) RemoveKind(removed schema.GroupKind) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.kinds = slices.DeleteFunc(c.kinds, func(kind kube.Kind) bool { return kind.GroupKind() == removed })
}

func (c *Cluster) servedKinds() []kube.Kind {
	c.lock.Lock()
	defer c.lock.Unlock()
	return slices.Clone(c.kinds)
}

// Kind finds a kind, at the preferred version if none is given. It returns a
// *kube.UnknownKindError if the cluster does not serve it.
func (c *Cluster) Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error) {
	if c.LookUpKind != nil {
		return c.LookUpKind(ctx, gvk)
	}
	unknown := &kube.UnknownKindError{Kind: gvk}
	for _, kind := range c.servedKinds() {
		if kind.GroupKind() != gvk.GroupKind() {
			continue
		}
		if gvk.Version == "" || gvk.Version == kind.Version {
			return kind, nil
		}
		unknown.Served = append(unknown.Served, kind.Version)
	}
	return kube.Kind{}, unknown
}

// KindRemoved implements apply.Cache. A kind is removed if it is not served and has no objects.
func (c *Cluster) KindRemoved(ctx context.Context, kind schema.GroupKind) (bool, error) {
	_, err := c.Kind(ctx, kind.WithVersion(""))
	if kube.IsUnknownKind(err) {
		return len(c.ofKind(kind, "")) == 0, nil
	}
	return false, err
}

// Version implements expanders.Cluster with the version of Kubernetes that Segue is built for.
func (c *Cluster) Version(context.Context) (string, error) {
	return "v" + version.DefaultKubeBinaryVersion + ".0", nil
}

// APIs implements expanders.Cluster with the registered kinds.
func (c *Cluster) APIs(context.Context) ([]string, error) {
	var apis []string
	for _, kind := range c.servedKinds() {
		apis = append(apis, kind.GroupVersion().String(), kind.GroupVersion().String()+"/"+kind.Kind)
	}
	slices.Sort(apis)
	return slices.Compact(apis), nil
}
