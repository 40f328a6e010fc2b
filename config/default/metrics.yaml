# Selects the Pods of every shard.
apiVersion: v1
kind: Service
metadata:
  name: segue-metrics
  namespace: composition-system
  labels:
    app.kubernetes.io/component: metrics
spec:
  selector:
    app.kubernetes.io/name: segue
  ports:
  - name: https
    port: 8443
    targetPort: metrics
---
# Bind it to whoever scrapes.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: segue-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
