files:
- ../composition.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  golden: orders.golden.yaml
  assert:
  - outputs.url == "http://orders.example.com"

- name: gives the app the values of both branches
  facade: ../facade.yaml
  assert:
  - values.deployment.orders.spec.template.spec.containers[0].env[0].value == "redis://orders-cache:6379"
  - values.deployment.orders.spec.template.spec.containers[0].env[1].value == "orders-database"

- name: is internal without a host
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: WebService
    metadata: {name: orders}
    spec: {image: "nginx:1.27-alpine"}
  assert:
  - '!objects.exists(o, o.kind == "Ingress")'
  - outputs.url == "http://orders.default.svc"

- name: is unready while the cache is down
  facade: ../facade.yaml
  observed:
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: orders-cache}, status: {replicas: 1, updatedReplicas: 1}}
  assert:
  - size(unready) == 1 && unready[0].startsWith("Deployment default/orders-cache")
