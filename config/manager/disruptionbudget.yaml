apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: segue
  namespace: composition-system
  labels:
    app.kubernetes.io/name: segue
    app.kubernetes.io/component: controller
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: segue
      app.kubernetes.io/component: controller
