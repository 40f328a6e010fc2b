# What the specs' Compositions need beyond the controller's default permissions. On an
# existing cluster, the suite applies this when it starts and deletes it when it ends.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: segue-end-to-end
  labels:
    compositions.google.com/aggregate-to-controller: "true"
rules:
- apiGroups: [facade.compositions.google.com, example.com]
  resources: ["*"]
  verbs: &manage [get, list, watch, create, patch, update, delete]
# Each spec has its own group for them.
- apiGroups: ["*"]
  resources: [widgets]
  verbs: *manage
- apiGroups: [""]
  resources: [configmaps, limitranges, namespaces, resourcequotas, secrets, serviceaccounts, services]
  verbs: *manage
# Before a Namespace is deleted.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: *manage
- apiGroups: [apps]
  resources: [deployments]
  verbs: *manage
- apiGroups: [batch]
  resources: [jobs]
  verbs: *manage
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: *manage
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, rolebindings]
  verbs: *manage
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles]
  resourceNames: [admin, edit, view]
  verbs: [bind]
- apiGroups: [""]
  resources: [serviceaccounts]
  resourceNames: [deployer]
  verbs: [impersonate]
