apiVersion: v1
kind: ServiceAccount
metadata:
  name: segue
  namespace: composition-system
