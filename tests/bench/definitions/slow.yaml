# A render that runs into its time limit.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: slow
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: Slow
    spec:
      count: integer | required=true
  expanders:
  - name: loop
    type: gotemplate
    template: "{{ range .facade.spec.count }}{{ end }}"
