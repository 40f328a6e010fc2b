apiVersion: facade.compositions.google.com/v1
kind: WebApp
metadata:
  name: shop
  namespace: default
spec:
  image: nginx:1.27-alpine
  replicas: 2
  settings:
    GREETING: Welcome to the shop
