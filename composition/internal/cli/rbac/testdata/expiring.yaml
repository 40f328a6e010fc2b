# One Job, which has a TTL only in a variant.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App, spec: {tidy: boolean | default=false}}
  serviceAccount: {name: deployer}
  expanders:
  - name: only
    template: |
      apiVersion: batch/v1
      kind: Job
      metadata: {name: seed}
      spec:
        backoffLimit: 1
      {% if facade.spec.tidy %}
        ttlSecondsAfterFinished: 60
      {% endif %}
---
{apiVersion: facade.compositions.google.com/v1, kind: App, metadata: {name: shop}, spec: {}}
