---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: jinja2configurations.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: Jinja2Configuration
    listKind: Jinja2ConfigurationList
    plural: jinja2configurations
    singular: jinja2configuration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Jinja2Configuration holds a template that jinja2 stages can refer
          to.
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
            description: Spec holds the template.
            properties:
              template:
                description: Template renders to a stream of YAML objects.
                type: string
            required:
            - template
            type: object
          status:
            description: 'Status is empty: errors show on the Compositions that use
              the template.'
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
