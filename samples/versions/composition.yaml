# The Composition of v1/ after one edit: size is now replicas, and host is now an object.
# Manifests of both versions apply, and kubectl scale works.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: blog
spec:
  schema:
    kind: Blog
    apiVersion: v2
    spec:
      replicas: integer | default=1
      ingress:
        host: string | required=true
        tls: boolean | default=false
    validation:
    - has(self.ingress)
    status:
      replicas: integer
      selector: string
    scale:
      specReplicasPath: .spec.replicas
      statusReplicasPath: .status.replicas
      labelSelectorPath: .status.selector
    previousVersions:
    - name: v1
      deprecated: true
      spec:
        size: integer | default=1
        host: string | required=true
      conversions:
      - {from: spec.size, to: spec.replicas}
      - from: spec.host
        to: spec.ingress
        up: "{'host': self}"
        down: self.host
  outputs:
    replicas: ${values.deployment[facade.metadata.name].?status.?replicas.orValue(0)}
    selector: blog=${facade.metadata.name}
  expanders:
  - name: web
    template: |
      {%- set name = facade.metadata.name %}
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ name }}
      spec:
        replicas: {{ facade.spec.replicas }}
        selector:
          matchLabels: {blog: {{ name | quote }}}
        template:
          metadata:
            labels: {blog: {{ name | quote }}}
          spec:
            containers:
            - name: web
              image: nginx:1.27-alpine
              env:
              - name: SITE_URL
                value: {{ (("https://" if facade.spec.ingress.tls else "http://") ~ facade.spec.ingress.host) | quote }}
