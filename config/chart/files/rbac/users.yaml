# App teams read, and no more: whoever writes a Plan can make Segue delete, an
# Approval is someone else's consent, and a Context holds the platform team's settings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: segue-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [composition.google.com]
  resources: [approvals, contexts, plans]
  verbs: [get, list, watch]
---
# Bound to nobody. Bind it to those who may run `segue approve`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: segue-approver
rules:
- apiGroups: [composition.google.com]
  resources: [plans]
  verbs: [get, list, watch]
- apiGroups: [composition.google.com]
  resources: [approvals]
  verbs: [get, list, watch, create, delete]
