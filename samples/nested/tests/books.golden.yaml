---
# Shop default/books, stage cache
apiVersion: facade.compositions.google.com/v1
kind: Cache
metadata:
  annotations:
    compositions.google.com/depth: "2"
  name: books
  namespace: default
spec:
  megabytes: 512
---
# Cache default/books, stage server
apiVersion: v1
kind: Service
metadata:
  name: books-cache
  namespace: default
spec:
  ports:
  - port: 6379
  selector:
    app: books-cache
---
# Cache default/books, stage server
apiVersion: apps/v1
kind: Deployment
metadata:
  name: books-cache
  namespace: default
spec:
  selector:
    matchLabels:
      app: books-cache
  template:
    metadata:
      labels:
        app: books-cache
    spec:
      containers:
      - args:
        - --maxmemory
        - 512mb
        - --save
        - ""
        image: valkey/valkey:8-alpine
        name: valkey
---
# Shop default/books, stage server
apiVersion: apps/v1
kind: Deployment
metadata:
  name: books
  namespace: default
spec:
  selector:
    matchLabels:
      app: books
  template:
    metadata:
      labels:
        app: books
    spec:
      containers:
      - env:
        - name: CACHE_ADDRESS
          value: books-cache.default.svc:6379
        image: nginx:1.27-alpine
        name: server
