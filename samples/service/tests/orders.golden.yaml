---
# WebService default/orders, stage database
apiVersion: v1
data:
  password: (generated)
kind: Secret
metadata:
  annotations:
    compositions.google.com/apply: once
  name: orders-database
  namespace: default
---
# WebService default/orders, stage database
apiVersion: v1
kind: Service
metadata:
  name: orders-database
  namespace: default
spec:
  clusterIP: None
  ports:
  - port: 5432
  selector:
    app: orders-database
---
# WebService default/orders, stage database
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: orders-database
  namespace: default
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Delete
  selector:
    matchLabels:
      app: orders-database
  serviceName: orders-database
  template:
    metadata:
      labels:
        app: orders-database
    spec:
      containers:
      - env:
        - name: PGDATA
          value: /var/lib/postgresql/data/files
        - name: POSTGRES_PASSWORD
          valueFrom:
            secretKeyRef:
              key: password
              name: orders-database
        image: postgres:17-alpine
        name: postgres
        readinessProbe:
          exec:
            command:
            - pg_isready
            - --host
            - localhost
        volumeMounts:
        - mountPath: /var/lib/postgresql/data
          name: data
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 1Gi
---
# WebService default/orders, stage cache
apiVersion: v1
kind: Service
metadata:
  name: orders-cache
  namespace: default
spec:
  ports:
  - port: 6379
  selector:
    app: orders-cache
---
# WebService default/orders, stage cache
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders-cache
  namespace: default
spec:
  selector:
    matchLabels:
      app: orders-cache
  template:
    metadata:
      labels:
        app: orders-cache
    spec:
      containers:
      - args:
        - --maxmemory
        - 64mb
        - --save
        - ""
        image: valkey/valkey:8-alpine
        name: valkey
---
# WebService default/orders, stage migrate
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    compositions.google.com/apply: replace
  name: orders-migrate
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
        env:
        - name: PGHOST
          value: orders-database
        - name: PGPASSWORD
          valueFrom:
            secretKeyRef:
              key: password
              name: orders-database
        image: nginx:1.27-alpine
        name: migrate
      restartPolicy: Never
---
# WebService default/orders, stage app
apiVersion: v1
kind: Service
metadata:
  name: orders
  namespace: default
spec:
  ports:
  - port: 80
  selector:
    app: orders
---
# WebService default/orders, stage app
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
  namespace: default
spec:
  replicas: 6
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      containers:
      - env:
        - name: CACHE_URL
          value: redis://orders-cache:6379
        - name: PGHOST
          value: orders-database
        - name: PGPASSWORD
          valueFrom:
            secretKeyRef:
              key: password
              name: orders-database
        image: nginx:1.27-alpine
        name: server
---
# WebService default/orders, stage route
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: orders
  namespace: default
spec:
  rules:
  - host: orders.example.com
    http:
      paths:
      - backend:
          service:
            name: orders
            port:
              number: 80
        path: /
        pathType: Prefix
