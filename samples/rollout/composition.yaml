# A fleet of web servers that takes each change canaries first. docs/guides/roll-out.md walks through it.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: storefront
spec:
  version: 1.0.0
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
    progressDeadline: 5m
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
            labels:
              storefront: {{ facade.metadata.name | quote }}
          spec:
            containers:
            - name: server
              image: nginx:1.27-alpine
