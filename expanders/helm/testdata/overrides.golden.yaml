---
# Source: shop/charts/metrics/templates/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: books-metrics

---
# Source: shop/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: books-shop
  namespace: team
  labels:
    team: books
    tier: front
data:
  release: Helm 1 true false
  chart: shop-1.2.3-4.5
  template: shop/templates/settings.yaml
  greeting: "Welcome to books"
  replicas: "3"
  many: "true"
  single: "false"
  ratio: float64 0.5
  bytes: float64 2e+06 2000000
  decoded: float64
  imported: "null"
  exported: 30s
  subcharts: base metrics pages
  kubernetes: v1.34.3 true
  lookup: "{}"
  shop.conf: |
    open = true
  visits: "1"
  last: |
    no line break follows
---
# Source: shop/charts/pages/templates/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: books-pages
  labels: {"region":"south","zone":"a"}
spec:
  ports: [{"port":6379,"protocol":"UDP"}]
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

