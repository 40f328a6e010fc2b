files:
- ../composition.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  golden: billing.golden.yaml

- name: names no child after the facade, so that it can be renamed
  facade: ../facade.yaml
  assert:
  - objects.all(o, o.metadata.name == "billing-db")

- name: dumps the server to a volume that is kept
  facade: ../facade.yaml
  deleting: true
  observed:
  - {apiVersion: facade.compositions.google.com/v1, kind: Postgres, metadata: {name: billing, uid: 6f1c2a9e-0d4b}}
  assert:
  - objects.map(o, o.kind) == ["PersistentVolumeClaim", "Job"]
  - objects[0].metadata.annotations["compositions.google.com/on-delete"] == "keep"
  - '"billing-db" in objects[1].spec.template.spec.containers[0].command'
