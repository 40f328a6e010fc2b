---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: approvals.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: Approval
    listKind: ApprovalList
    plural: approvals
    singular: approval
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.plan
      name: Plan
      type: string
    - jsonPath: .spec.digest
      name: Digest
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Approval approves, once, the pending changes of a Plan in its namespace. Whoever may
          create one may approve.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec names the changes.
            properties:
              digest:
                description: Digest is the Plan's status.pendingApproval.digest.
                maxLength: 128
                minLength: 1
                type: string
              plan:
                description: Plan is the name of the Plan.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - digest
            - plan
            type: object
            x-kubernetes-validations:
            - message: 'an Approval is immutable: create another'
              rule: self == oldSelf
          status:
            description: Status says what has become of the Approval.
            properties:
              phase:
                description: Phase is Used, or NoMatch if the Plan has no pending
                  changes with that digest.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
