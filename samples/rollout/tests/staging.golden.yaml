---
# Storefront default/staging, stage serve
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront-staging
  namespace: default
spec:
  replicas: 1
  selector:
    matchLabels:
      storefront: staging
  template:
    metadata:
      labels:
        storefront: staging
    spec:
      containers:
      - image: nginx:1.27-alpine
        name: server
