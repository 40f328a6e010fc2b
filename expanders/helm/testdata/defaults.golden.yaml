---
# Source: shop/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: books-shop
  namespace: team
  labels:
    legacy: "yes"
    tier: front
data:
  release: Helm 1 true false
  chart: shop-1.2.3-4.5
  template: shop/templates/settings.yaml
  greeting: "Welcome to books"
  replicas: "1"
  many: "false"
  single: "true"
  ratio: float64 0.5
  bytes: float64 2e+06 2000000
  decoded: float64
  imported: "{\"port\":7000,\"protocol\":\"TCP\"}"
  exported: none
  subcharts: base sessions
  kubernetes: v1.34.3 true
  lookup: "{}"
  shop.conf: |
    open = true
  visits: "1"
  last: |
    no line break follows
---
# Source: shop/charts/sessions/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: books-sessions
  labels: {"region":"north","zone":"a"}
spec:
  ports: [{"port":7000,"protocol":"TCP"}]
---
# Source: shop/templates/hooks.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: pre-install
  annotations: {helm.sh/hook: "pre-install"}
---
# Source: shop/templates/hooks.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: post-upgrade-post-rollback
  annotations: {helm.sh/hook: "post-upgrade,post-rollback"}

