# Eight independent stages of one ConfigMap each. Without the lines of dependsOn, they are a
# chain. graph.go sets the annotation that makes a child healthy, and removes its finalizer.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata:
  name: app
spec:
  schema:
    group: bench.example.com
    apiVersion: v1alpha1
    kind: App
    spec:
      objects: integer | required=true
  readiness:
  - {group: "", kind: ConfigMap, readyIf: '"bench.example.com/healthy" in metadata.annotations'}
  expanders:
  - name: part-1
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-1", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-2
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-2", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-3
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-3", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-4
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-4", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-5
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-5", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-6
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-6", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-7
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-7", finalizers: [bench.example.com/slow]}
      data: {release: RELEASE}
  - name: part-8
    dependsOn: []
    template: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: "{{ facade.metadata.name }}-endpoint", finalizers: [bench.example.com/slow],
        labels: {bench.example.com/endpoint: "true"}}
      data: {release: RELEASE}
