# One stage of many ConfigMaps, all of which change with the release.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: app
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: App
    spec:
      objects: integer | required=true
  expanders:
  - name: parts
    type: jinja2
    template: |
      {% for i in range(1, facade.spec.objects) %}
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-{{ i }}
      data:
        release: RELEASE
      ---
      {% endfor %}
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-endpoint
        labels:
          bench.example.com/endpoint: "true"
      data:
        release: RELEASE
