---
# Tenant payments, stage space
apiVersion: v1
kind: Namespace
metadata:
  name: team-payments
---
# Tenant payments, stage space
apiVersion: v1
kind: ResourceQuota
metadata:
  name: tenant
  namespace: team-payments
spec:
  hard:
    requests.cpu: "8"
    requests.memory: 16Gi
---
# Tenant payments, stage access
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: admin-lead@example.com
  namespace: team-payments
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: admin
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: lead@example.com
---
# Tenant payments, stage access
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: view-auditor@example.com
  namespace: team-payments
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- apiGroup: rbac.authorization.k8s.io
  kind: User
  name: auditor@example.com
