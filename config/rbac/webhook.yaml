# The Secret with the conversion webhook's certificate authority. RBAC cannot limit create to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: segue-webhook
  namespace: composition-system
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [segue-webhook]
  verbs: [get, update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: segue-webhook
  namespace: composition-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: segue-webhook
subjects:
- kind: ServiceAccount
  name: segue
  namespace: composition-system
