# The canary. The other four facades are in regions/.
apiVersion: facade.compositions.google.com/v1
kind: Storefront
metadata:
  name: staging
  namespace: default
  labels: {ring: canary}
spec: {}
