---
# Postgres default/billing, stage server
apiVersion: v1
data:
  password: (generated)
kind: Secret
metadata:
  annotations:
    compositions.google.com/apply: once
  labels:
    compositions.google.com/protected: "false"
  name: billing-db
  namespace: default
---
# Postgres default/billing, stage server
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  labels:
    compositions.google.com/protected: "false"
  name: billing-db
  namespace: default
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
---
# Postgres default/billing, stage server
apiVersion: v1
kind: Service
metadata:
  name: billing-db
  namespace: default
spec:
  ports:
  - port: 5432
  selector:
    postgres: billing-db
---
# Postgres default/billing, stage server
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: billing-db
  namespace: default
spec:
  selector:
    matchLabels:
      postgres: billing-db
  serviceName: billing-db
  template:
    metadata:
      labels:
        postgres: billing-db
    spec:
      containers:
      - env:
        - name: PGDATA
          value: /data/postgres
        - name: POSTGRES_PASSWORD
          valueFrom:
            secretKeyRef:
              key: password
              name: billing-db
        image: postgres:17-alpine
        name: postgres
        readinessProbe:
          exec:
            command:
            - pg_isready
            - --host
            - localhost
        volumeMounts:
        - mountPath: /data
          name: data
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: billing-db
