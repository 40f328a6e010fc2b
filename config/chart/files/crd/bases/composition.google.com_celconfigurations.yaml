---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: celconfigurations.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: CELConfiguration
    listKind: CELConfigurationList
    plural: celconfigurations
    singular: celconfiguration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resources[0].name
      name: First Resource
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: CELConfiguration holds objects with CEL expressions that cel
          stages can refer to.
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
            description: Spec holds the objects to render.
            properties:
              resources:
                description: Resources are rendered in order.
                items:
                  description: CELResource renders one object, or one for each item
                    of a list or map.
                  properties:
                    definition:
                      description: |-
                        Definition is the object, with CEL expressions as ${...} in its strings
                        and keys. A string that is one expression keeps the expression's type,
                        and an absent optional there omits the field. $${...} is a literal ${...}.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    forEach:
                      description: ForEach renders the definition once for each item
                        of a list or map.
                      properties:
                        as:
                          description: |-
                            As names the variable that holds the list's item or the map's value. The
                            default is item.
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                        in:
                          description: |-
                            In is a CEL expression that gives the list or map. Null or an absent
                            optional gives no items.
                          minLength: 1
                          type: string
                        keyAs:
                          description: |-
                            KeyAs, if set, names a variable that holds the index in the list, from 0,
                            or the key in the map.
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                          type: string
                      required:
                      - in
                      type: object
                    name:
                      description: Name identifies the resource in messages. It is
                        not the object's name.
                      minLength: 1
                      type: string
                    template:
                      description: |-
                        Template is ignored. It is accepted so that manifests written for KCC
                        Compositions apply unchanged.
                      type: string
                    when:
                      description: |-
                        When is a CEL condition; if it is false, the object is not rendered. With
                        forEach it is evaluated for each item, and sees the loop's variables.
                      type: string
                  required:
                  - definition
                  - name
                  type: object
                maxItems: 2000
                type: array
                x-kubernetes-list-type: atomic
            required:
            - resources
            type: object
          status:
            description: 'Status is empty: errors show on the Compositions that use
              the configuration.'
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
