# One more Deployment, for the facades labelled compositions.google.com/shard=example.
# Copy this for each shard, with its name in all three places, and use it beside ../default.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../manager
nameSuffix: -shard-example
labels:
- includeSelectors: true
  pairs:
    app.kubernetes.io/component: shard-example
patches:
- target:
    kind: Deployment
  patch: |-
    - op: add
      path: /spec/template/spec/containers/0/args/-
      value: --shard=example
