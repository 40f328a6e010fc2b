---
# WebApp default/shop, stage config
apiVersion: v1
data:
  DATABASE_PASSWORD: (generated)
kind: Secret
metadata:
  annotations:
    compositions.google.com/apply: once
  name: shop-database
  namespace: default
---
# WebApp default/shop, stage config
apiVersion: v1
data:
  GREETING: Welcome to the shop
kind: ConfigMap
metadata:
  name: shop-settings
  namespace: default
---
# WebApp default/shop, stage migrate
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    compositions.google.com/apply: replace
  name: shop-migrate
  namespace: default
spec:
  backoffLimit: 2
  template:
    spec:
      containers:
      - command:
        - sh
        - -c
        - echo the database is up to date
        envFrom:
        - configMapRef:
            name: shop-settings
        - secretRef:
            name: shop-database
        image: nginx:1.27-alpine
        name: migrate
      restartPolicy: Never
---
# WebApp default/shop, stage serve
apiVersion: v1
kind: Service
metadata:
  name: shop
  namespace: default
spec:
  ports:
  - port: 80
  selector:
    app: shop
---
# WebApp default/shop, stage serve
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      annotations:
        settings: '{"GREETING":"Welcome to the shop"}'
      labels:
        app: shop
    spec:
      containers:
      - envFrom:
        - configMapRef:
            name: shop-settings
        - secretRef:
            name: shop-database
        image: nginx:1.27-alpine
        name: server
        ports:
        - containerPort: 80
---
# WebApp default/shop, stage serve
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
  namespace: default
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: shop
---
# WebApp default/shop, stage publish
apiVersion: v1
data:
  migratedBy: shop-migrate
  url: http://10.96.0.10:80
kind: ConfigMap
metadata:
  name: shop-endpoint
  namespace: default
