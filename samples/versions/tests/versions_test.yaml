files:
- ../composition.yaml

cases:
- name: renders a manifest of the previous version
  facade: ../facade.yaml
  assert:
  - objects[0].spec.replicas == 2
  - objects[0].spec.template.spec.containers[0].env[0].value == "http://news.example.com"

- name: renders a field that only the current version has
  facade:
    apiVersion: facade.compositions.google.com/v2
    kind: Blog
    metadata: {name: news}
    spec: {ingress: {host: news.example.com, tls: true}}
  assert:
  - objects[0].spec.template.spec.containers[0].env[0].value == "https://news.example.com"
