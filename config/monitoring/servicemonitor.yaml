apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: segue
  namespace: composition-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: segue
      app.kubernetes.io/component: metrics
  endpoints:
  - port: https
    scheme: https
    authorization:
      credentials:
        name: segue-metrics-reader
        key: token
    tlsConfig:
      insecureSkipVerify: true
---
# Each Pod signs its own certificate, which Prometheus cannot check. So Prometheus does
# not send its own token, but that of an account which may read metrics and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: segue-metrics-reader
  namespace: composition-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: segue-metrics-reader
  namespace: composition-system
  annotations:
    kubernetes.io/service-account.name: segue-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: segue-metrics-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: segue-metrics-reader
subjects:
- kind: ServiceAccount
  name: segue-metrics-reader
  namespace: composition-system
