files:
- ../composition.yaml

cases:
- name: renders the sample
  facade: ../facade.yaml
  observed: [observed.yaml]
  golden: shop.golden.yaml
  assert:
  - outputs.url == "http://10.96.0.10:80"

- name: has no disruption budget for one replica
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: WebApp
    metadata: {name: shop}
    spec: {image: "nginx:1.27-alpine", replicas: 1}
  observed: [observed.yaml]
  assert:
  - stages.serve.map(o, o.kind) == ["Service", "Deployment"]

- name: keeps the first password
  facade: ../facade.yaml
  observed:
  - observed.yaml
  - {apiVersion: v1, kind: Secret, metadata: {name: shop-database}, stringData: {DATABASE_PASSWORD: first}}
  assert:
  - string(base64.decode(values.secret["shop-database"].data.DATABASE_PASSWORD)) == "first"

- name: would wait for a migration that is running
  facade: ../facade.yaml
  observed:
  - observed.yaml
  - {apiVersion: batch/v1, kind: Job, metadata: {name: shop-migrate}, status: {active: 1}}
  assert:
  - unready.exists(message, message.startsWith("Job default/shop-migrate"))

- name: publishes nothing before the Service has an address
  facade: ../facade.yaml
  error: waiting for Service "shop" to have .spec.clusterIP
