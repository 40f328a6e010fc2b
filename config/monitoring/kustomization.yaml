# Use it beside ../default. It needs the CRDs of the Prometheus Operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/name: segue
resources:
- servicemonitor.yaml
- alerts.yaml
configMapGenerator:
- name: segue-dashboard
  namespace: composition-system
  files:
  - segue.json=dashboard.json
  options:
    disableNameSuffixHash: true
    labels:
      grafana_dashboard: "1"
