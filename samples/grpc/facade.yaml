apiVersion: facade.compositions.google.com/v1
kind: Ensemble
metadata:
  name: ledger
  namespace: default
spec:
  members: 3
