# A bad release: its Pods never become ready, since the probe asks for a page that is not
# there. The sandbox runs no probes, so an annotation holds them back there.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: storefront
spec:
  version: 1.2.0
  description: Storefront is the web server of one region.
  schema:
    kind: Storefront
    spec:
      replicas: integer | default=1 minimum=1 description="How many Pods serve."
  rollout:
    waves:
    - name: canary
      selector:
        matchLabels: {ring: canary}
      soak: 5s
    maxInProgress: 2
    progressDeadline: 10s # short, so that the halt comes soon
    onFailure: Halt
  expanders:
  - name: serve
    type: jinja2
    template: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: storefront-{{ facade.metadata.name }}
      spec:
        replicas: {{ facade.spec.replicas }}
        selector:
          matchLabels:
            storefront: {{ facade.metadata.name | quote }}
        template:
          metadata:
            annotations:
              sandbox.compositions.google.com/outcome: pending
            labels:
              storefront: {{ facade.metadata.name | quote }}
          spec:
            containers:
            - name: server
              image: nginx:1.29-alpine
              readinessProbe:
                httpGet: {path: /healthz, port: 80}
