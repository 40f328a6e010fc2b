apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: deployer}
spec:
  schema: {kind: Space, scope: Cluster}
  namespaceMode: explicit
  serviceAccount: {name: default, namespace: tools}
  expanders:
  - name: only
    template: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: {{ facade.metadata.name }}
      ---
      apiVersion: batch/v1
      kind: Job
      metadata:
        name: seed
        namespace: {{ facade.metadata.name }}
      spec:
        ttlSecondsAfterFinished: 60
        template:
          spec:
            restartPolicy: Never
            containers: [{name: main, image: busybox}]
