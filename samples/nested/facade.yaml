apiVersion: facade.compositions.google.com/v1
kind: Shop
metadata:
  name: books
  namespace: default
spec:
  busy: true
