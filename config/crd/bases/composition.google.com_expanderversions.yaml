---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: expanderversions.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: ExpanderVersion
    listKind: ExpanderVersionList
    plural: expanderversions
    singular: expanderversion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.versionMap.latest
      name: Latest
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ExpanderVersion registers a gRPC expander. The one named composition-<type> in
          the namespace composition-system serves the stages of that type.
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
            description: Spec says where the expander is, and how to reach it.
            properties:
              config:
                description: Config is the kind of the objects that a stage's configref
                  names.
                properties:
                  group:
                    description: Group is the API group, empty for the core group.
                    type: string
                  kind:
                    description: Kind is the kind.
                    type: string
                  version:
                    description: Version is the API version, by default the one that
                      the server prefers.
                    type: string
                required:
                - kind
                type: object
              endpoint:
                description: |-
                  Endpoint is the host and port that serve every version. With it, this
                  expander also replaces a built-in one of the same type.
                maxLength: 260
                pattern: ^([A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9A-Fa-f:.]+\]):[1-9][0-9]{0,4}$
                type: string
              image:
                description: Image records the expander's image, for information.
                  Segue does not run it.
                type: string
              imageRegistry:
                description: ImageRegistry records where the image is kept, for information.
                type: string
              tls:
                description: TLS, if set, encrypts the calls and verifies the expander's
                  certificate.
                properties:
                  secretName:
                    description: |-
                      SecretName names a Secret in the same namespace. Its ca.crt, if present,
                      replaces the system's certificate authorities. Its tls.crt and tls.key, if
                      present, are Segue's client certificate. Changes to it take effect at once.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  serverName:
                    description: |-
                      ServerName is the name that the expander's certificate must have. By
                      default it is the host of the address.
                    maxLength: 253
                    type: string
                type: object
              type:
                default: job
                description: |-
                  Type must be set to grpc. The default, job, is that of KCC Compositions, and
                  is refused in the status.
                enum:
                - job
                - grpc
                type: string
              validVersions:
                description: |-
                  ValidVersions lists the versions that a stage may ask for, besides latest,
                  which is the highest. Without an endpoint there must be one at least, and
                  v1.2.3 is reached at composition-<type>-v1-2-3:8443.
                items:
                  minLength: 1
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: Status gives the address of each version.
            properties:
              conditions:
                description: |-
                  Conditions are Ready and, while there is an error, Error. They describe this object and
                  its Secret. Whether the expander answers shows on the Compositions and facades that use
                  it.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: lastTransitionTime must have the form 2006-01-02T15:04:05Z
                    rule: self.lastTransitionTime.getFullYear() > 0
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              versionMap:
                additionalProperties:
                  type: string
                description: VersionMap gives the address of each version, and of
                  latest.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
