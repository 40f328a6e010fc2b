---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: getterconfigurations.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: GetterConfiguration
    listKind: GetterConfigurationList
    plural: getterconfigurations
    singular: getterconfiguration
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.valuesFrom[0].name
      name: First Source
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          GetterConfiguration names fields of live objects that getter stages pass on
          to later stages.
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
            description: Spec says what to read.
            properties:
              valuesFrom:
                description: |-
                  ValuesFrom lists the objects to read. The stage waits until all of them
                  and all their fields are there.
                items:
                  description: GetterSource is one object and the fields to take from
                    it.
                  properties:
                    fieldRef:
                      description: |-
                        FieldRef lists the fields to take. With none, the stage only waits for
                        the object to exist.
                      items:
                        description: GetterFieldRef takes one field of an object.
                        properties:
                          as:
                            description: |-
                              As is the key under the source's name at which later stages find the
                              field. It must be unique within the source.
                            minLength: 1
                            type: string
                          path:
                            description: |-
                              Path leads to the field, as in .status.email, .spec.ports[0].port or
                              .metadata.labels["a.b/c"]. It may end on a map or a list.
                            minLength: 1
                            type: string
                        required:
                        - as
                        - path
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    name:
                      description: |-
                        Name is the key under values at which later stages find the fields. It
                        must be unique.
                      minLength: 1
                      type: string
                    resourceRef:
                      description: ResourceRef names the object, in the facade's namespace.
                      properties:
                        group:
                          description: Group is the API group, empty for the core
                            group.
                          type: string
                        kind:
                          description: Kind is the kind of the object.
                          minLength: 1
                          type: string
                        name:
                          description: |-
                            Name is the name of the object. The default is the facade's name followed
                            by nameSuffix.
                          type: string
                        nameSuffix:
                          description: NameSuffix is appended to the facade's name.
                            It is ignored if name is set.
                          type: string
                        resource:
                          description: |-
                            Resource is the plural of the kind. It is ignored, and accepted so that
                            manifests written for KCC Compositions apply unchanged.
                          type: string
                        version:
                          description: Version is the API version. The default is
                            the one the server prefers.
                          type: string
                      required:
                      - kind
                      type: object
                  required:
                  - name
                  - resourceRef
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: 'Status is empty: faults show on the Compositions that use
              the configuration.'
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
