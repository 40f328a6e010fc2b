files:
- ../composition.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  golden: payments.golden.yaml

- name: gives a team without members a quota and no access
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Tenant
    metadata: {name: research}
  assert:
  - values.resourcequota.tenant.spec.hard["requests.cpu"] == "4"
  - size(stages.access) == 0
  - outputs["namespace"] == "team-research"

- name: refuses more cores than memory
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Tenant
    metadata: {name: research}
    spec: {cpu: 16, memoryGi: 8}
  error: self.memoryGi >= self.cpu
