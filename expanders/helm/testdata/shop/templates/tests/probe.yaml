apiVersion: v1
kind: ServiceAccount
metadata:
  name: probe
  annotations: {helm.sh/hook: test}
