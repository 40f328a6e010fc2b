files:
- ../composition.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  golden: handbook.golden.yaml

- name: is small and has no cache unless asked
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Site
    metadata: {name: notes}
    spec: {title: Q & A}
  assert:
  - objects.all(o, o.metadata.name == "notes-site")
  - values.deployment["notes-site"].spec.replicas == 1
  - values.configmap["notes-site"].data["index.html"] == "<h1>Q &amp; A</h1>"

- name: refuses an unknown size
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Site
    metadata: {name: notes}
    spec: {title: Notes, size: huge}
  error: 'spec.size: Unsupported value: "huge"'
