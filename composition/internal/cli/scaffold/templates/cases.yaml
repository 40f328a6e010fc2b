# Run these with segue test. Paths are relative to this file.
files:
- ../composition.yaml

cases:
# After a change that you want, segue test --update rewrites the golden file.
- name: renders a Deployment and a Service
  facade: ../facade.yaml
  golden: hello.golden.yaml

- name: runs as many Pods as the facade asks for
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Website
    metadata: {name: busy}
    spec: {image: "nginx:1.27-alpine", replicas: 3}
  assert:
  - values.deployment.busy.spec.replicas == 3
  - outputs.url == "http://busy.default.svc"

- name: needs an image
  facade:
    apiVersion: facade.compositions.google.com/v1
    kind: Website
    metadata: {name: empty}
    spec: {}
  error: "spec.image: Required value"
