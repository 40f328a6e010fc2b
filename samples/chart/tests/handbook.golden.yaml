---
# Site default/handbook, stage chart
apiVersion: v1
data:
  index.html: <h1>The team&#39;s handbook</h1>
kind: ConfigMap
metadata:
  name: handbook-site
  namespace: default
---
# Site default/handbook, stage chart
apiVersion: v1
kind: Service
metadata:
  name: handbook-site-cache
  namespace: default
spec:
  ports:
  - port: 11211
  selector:
    app: handbook-site-cache
---
# Site default/handbook, stage chart
apiVersion: v1
kind: Service
metadata:
  name: handbook-site
  namespace: default
spec:
  ports:
  - port: 80
  selector:
    app: handbook-site
---
# Site default/handbook, stage chart
apiVersion: apps/v1
kind: Deployment
metadata:
  name: handbook-site-cache
  namespace: default
spec:
  selector:
    matchLabels:
      app: handbook-site-cache
  template:
    metadata:
      labels:
        app: handbook-site-cache
    spec:
      containers:
      - image: memcached:1.6-alpine
        name: cache
---
# Site default/handbook, stage chart
apiVersion: apps/v1
kind: Deployment
metadata:
  name: handbook-site
  namespace: default
spec:
  replicas: 3
  selector:
    matchLabels:
      app: handbook-site
  template:
    metadata:
      labels:
        app: handbook-site
    spec:
      containers:
      - image: nginx:1.27-alpine
        name: server
        volumeMounts:
        - mountPath: /usr/share/nginx/html
          name: page
      volumes:
      - configMap:
          name: handbook-site
        name: page
