apiVersion: facade.compositions.google.com/v1
kind: Postgres
metadata:
  name: billing
  namespace: default
spec:
  server: billing-db
