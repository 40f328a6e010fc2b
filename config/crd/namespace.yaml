apiVersion: v1
kind: Namespace
metadata:
  name: composition-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
