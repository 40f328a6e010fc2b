# A stage of its own type, served over gRPC, beside a built-in one.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: ensemble
spec:
  description: Ensemble is the discovery settings of a clustered service.
  schema:
    kind: Ensemble
    spec:
      members: integer | default=3 minimum=1 description="How many members vote."
  expanders:
  - name: peers
    type: peers
    template: |
      port: 7000

  - name: service
    type: jinja2
    template: |
      apiVersion: v1
      kind: Service
      metadata:
        name: {{ facade.metadata.name }}
      spec:
        clusterIP: None
        selector: {app: {{ facade.metadata.name | quote }}}
        ports: [{name: peer, port: 7000}]
  outputs:
    quorum: "${int(stages.peers[0].data.quorum)}"
