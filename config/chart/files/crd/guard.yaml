# Deleting a CRD deletes its objects, and the namespace holds the Plans of cluster-scoped
# facades. `segue uninstall` removes this guard once it has found no facade and no Plan.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: segue-guard
spec:
  # An error in the guard must not block the deletion of other people's CRDs.
  failurePolicy: Ignore
  # The defaults are written out. The field is atomic, so two tools that apply it would conflict without them.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [DELETE]
      scope: "*"
      resources: [namespaces]
      resourceNames: [composition-system]
    - apiGroups: [apiextensions.k8s.io]
      apiVersions: [v1]
      operations: [DELETE]
      scope: "*"
      resources: [customresourcedefinitions]
  validations:
  - expression: |-
      oldObject.metadata.name != 'composition-system' &&
      !oldObject.metadata.name.matches('^[a-z0-9]+[.]composition[.]google[.]com$')
    reason: Forbidden
    message: >-
      facades may depend on this. Do not repeat the deletion: run `segue uninstall`,
      which checks for facades first, or install Segue again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: segue-guard
spec:
  policyName: segue-guard
  validationActions: [Deny]
