files:
- ../composition.yaml

cases:
- name: renders the sample, and the Cache in it
  facade: ../facade.yaml
  golden: books.golden.yaml

- name: gives a quiet shop a small cache, and its address
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Shop
    metadata: {name: maps, namespace: outlet}
  assert:
  - values.deployment["maps-cache"].spec.template.spec.containers[0].args[1] == "64mb"
  - values.deployment.maps.spec.template.spec.containers[0].env[0].value == "maps-cache.outlet.svc:6379"

- name: refuses a cache that is too small
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Cache
    metadata: {name: tiny}
    spec: {megabytes: 1}
  error: should be greater than or equal to 16
