# Leader election: one Lease for the default process, and one for each shard.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: segue-leases
  namespace: composition-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: segue-leases
  namespace: composition-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: segue-leases
subjects:
- kind: ServiceAccount
  name: segue
  namespace: composition-system
