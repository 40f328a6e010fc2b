# Neither Secret is in the files, so no server is asked.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App, spec: {kind: string | default=ConfigMap}}
  expanders:
  - name: chart
    type: helm
    template: 'source: {url: "oci://registry.example.com/site", version: 1.0.0, secretRef: {name: pull, namespace: charts}}'
  - name: peers
    type: peers
    configref: {name: settings}
  - name: computed
    template: |
      apiVersion: v1
      kind: {{ facade.spec.kind }}
      metadata: {name: a}
---
apiVersion: composition.google.com/v1alpha1
kind: ExpanderVersion
metadata: {name: composition-peers, namespace: composition-system}
spec:
  type: grpc
  validVersions: [v1.0.0]
  endpoint: peers.example.com:8443
  tls: {secretName: peers}
  config: {group: example.com, version: v1, kind: PeerSetting}
---
{apiVersion: example.com/v1, kind: PeerSetting, metadata: {name: settings}}
