# These need the expander: start it with go run ./samples/grpc
files:
- ../composition.yaml
- ../expanderversion.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  golden: ledger.golden.yaml
  assert:
  - outputs.quorum == 2

- name: refuses an even number of members
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Ensemble
    metadata: {name: ledger}
    spec: {members: 4}
  error: must be an odd number
