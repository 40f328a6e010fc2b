# What the stage "locate" reads from the cluster.
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  clusterIP: 10.96.0.10
