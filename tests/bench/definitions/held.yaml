# ConfigMaps that a webhook does not answer for.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: held
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: Held
    spec:
      count: integer | required=true
  expanders:
  - name: parts
    type: jinja2
    template: |
      {% for i in range(facade.spec.count) %}
      ---
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: {{ facade.metadata.name }}-{{ i }}
        labels:
          example.com/webhook: held
      {% endfor %}
