# What is kept or shared is never deleted, and a CRD is looked into first.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App}
  expanders:
  - name: only
    template: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {compositions.google.com/apply: shared}}}
      ---
      {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, annotations: {compositions.google.com/on-delete: keep}}}
      ---
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: mice.example.com}
      spec: {group: example.com, scope: Namespaced, names: {kind: Mouse, plural: mice}, versions: [{name: v1, served: true, storage: true}]}
      ---
      apiVersion: gateway.networking.k8s.io/v1
      kind: Gateway
      metadata:
        name: a
        ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: a, uid: a, blockOwnerDeletion: true}]
