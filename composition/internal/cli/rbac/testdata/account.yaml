# The account acts, and Segue only watches.
apiVersion: composition.google.com/v1alpha1
kind: Composition
metadata: {name: app}
spec:
  schema: {kind: App}
  serviceAccount: {name: deployer}
  expanders:
  - name: read
    type: getter
    template: 'valuesFrom: [{name: token, resourceRef: {kind: Secret}}]'
  - name: only
    template: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
      ---
      {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: view}}
