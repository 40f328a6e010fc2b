# The Composition before the edit.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: blog
spec:
  schema:
    kind: Blog
    spec:
      size: integer | default=1
      host: string | required=true
  expanders:
  - name: web
    template: |
      {%- set name = facade.metadata.name %}
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: {{ name }}
      spec:
        replicas: {{ facade.spec.size }}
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
                value: {{ ("http://" ~ facade.spec.host) | quote }}
