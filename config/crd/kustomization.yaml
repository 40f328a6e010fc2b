apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# What holds the users' data. Helm, Argo CD and Flux leave it in place when Segue is removed.
commonAnnotations:
  argocd.argoproj.io/sync-options: Prune=false,Delete=false
  helm.sh/resource-policy: keep
  kustomize.toolkit.fluxcd.io/prune: disabled
resources:
- bases/composition.google.com_approvals.yaml
- bases/composition.google.com_celconfigurations.yaml
- bases/composition.google.com_compositionrevisions.yaml
- bases/composition.google.com_compositions.yaml
- bases/composition.google.com_contexts.yaml
- bases/composition.google.com_expanderversions.yaml
- bases/composition.google.com_facades.yaml
- bases/composition.google.com_getterconfigurations.yaml
- bases/composition.google.com_helmconfigurations.yaml
- bases/composition.google.com_jinja2configurations.yaml
- bases/composition.google.com_plans.yaml
- namespace.yaml
- guard.yaml
- protection.yaml
