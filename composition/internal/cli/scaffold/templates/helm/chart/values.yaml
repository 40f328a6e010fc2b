image: nginx:1.27-alpine
replicaCount: 1
# The labels of the Pods. Without any, they are labelled with the release's name.
labels: {}
