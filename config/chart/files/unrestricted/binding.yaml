# With this, whoever writes a Composition is an administrator of the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: segue-unrestricted
  labels:
    app.kubernetes.io/name: segue
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cluster-admin
subjects:
- kind: ServiceAccount
  name: segue
  namespace: composition-system
