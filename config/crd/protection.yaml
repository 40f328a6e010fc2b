# Refuses the deletion of a facade or a child that has the label compositions.google.com/protected.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: segue-protected
spec:
  failurePolicy: Fail
  # The defaults are written out. The field is atomic, so two tools that apply it would conflict without them.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchExpressions:
      - {key: compositions.google.com/protected, operator: Exists}
      - {key: compositions.google.com/protected, operator: NotIn, values: ["false"]}
    resourceRules:
    - apiGroups: ["*"]
      apiVersions: ["*"]
      operations: [DELETE]
      scope: "*"
      resources: ["*"]
    # Endpoints get the labels of their Service, and have no owner.
    excludeResourceRules:
    - apiGroups: [""]
      apiVersions: ["*"]
      operations: [DELETE]
      scope: "*"
      resources: [endpoints]
  validations:
  # Controllers copy labels to what they own, and have to be able to delete that.
  - expression: |-
      has(oldObject.metadata.deletionTimestamp) ||
      has(oldObject.metadata.ownerReferences) &&
      oldObject.metadata.ownerReferences.exists(owner, has(owner.controller) && owner.controller)
    reason: Forbidden
    message: it may hold data, and has the label compositions.google.com/protected
    messageExpression: |-
      'it may hold data, and has the label compositions.google.com/protected' +
      (has(oldObject.metadata.annotations) && 'compositions.google.com/protected-by' in oldObject.metadata.annotations ?
      ', which stays for as long as the protectIf of its Composition holds' : '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: segue-protected
spec:
  policyName: segue-protected
  validationActions: [Deny]
