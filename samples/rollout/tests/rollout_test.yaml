files:
- ../composition.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  golden: staging.golden.yaml
