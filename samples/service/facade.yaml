apiVersion: facade.compositions.google.com/v1
kind: WebService
metadata:
  name: orders
  namespace: default
spec:
  image: nginx:1.27-alpine
  replicas: 6
  host: orders.example.com
