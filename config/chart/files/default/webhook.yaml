# The conversion webhook, for facade kinds with several versions. Every replica of every shard serves it.
apiVersion: v1
kind: Service
metadata:
  name: segue-webhook
  namespace: composition-system
  labels:
    app.kubernetes.io/component: webhook
spec:
  selector:
    app.kubernetes.io/name: segue
  ports:
  - name: https
    port: 443
    targetPort: webhook
