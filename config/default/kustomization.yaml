apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
- pairs:
    app.kubernetes.io/name: segue
resources:
- ../crd
- ../rbac
- ../manager
- serviceaccount.yaml
- metrics.yaml
- webhook.yaml
