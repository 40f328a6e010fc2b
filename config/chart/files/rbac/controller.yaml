# All the permissions that the controller has across the cluster. Kubernetes fills in
# the rules from the ClusterRoles that carry the label, so none are given here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: segue-controller
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      compositions.google.com/aggregate-to-controller: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: segue-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: segue-controller
subjects:
- kind: ServiceAccount
  name: segue
  namespace: composition-system
---
# What Segue needs before there is any Composition. `segue rbac` prints the rest.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: segue-core
  labels:
    compositions.google.com/aggregate-to-controller: "true"
rules:
- apiGroups: [composition.google.com]
  resources:
  - approvals
  - celconfigurations
  - contexts
  - expanderversions
  - facades
  - getterconfigurations
  - helmconfigurations
  - jinja2configurations
  verbs: [get, list, watch]
# The patch is for the finalizer.
- apiGroups: [composition.google.com]
  resources: [compositions]
  verbs: [get, list, watch, patch]
- apiGroups: [composition.google.com]
  resources: [compositionrevisions, plans]
  verbs: [get, list, watch, create, update, patch, delete]
- apiGroups: [composition.google.com]
  resources: [approvals/status, compositions/status, expanderversions/status, facades/status, plans/status]
  verbs: [update, patch]
# Segue makes the CRDs of facade kinds, and never deletes one.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, create, update]
# To record that no facade is stored in an old version any more.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions/status]
  verbs: [update]
# A change to one means that kinds have come or gone.
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [list, watch]
# To tell that a namespace is being deleted.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
# To check who asks for /metrics.
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
