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
                  and all their fields without a default are there.
                items:
                  description: |-
                    GetterSource is one object, or those that a selector matches, and the fields
                    to take from each.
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
                          default:
                            description: |-
                              Default is the value, of any type but null, to pass on in place of waiting
                              while the field is missing or null. If every field of a source has one, a
                              missing object gives the defaults too.
                            x-kubernetes-preserve-unknown-fields: true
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
                        Name is the key under values at which later stages find the fields: a map,
                        or with a selector a list of maps, sorted by the objects' names. It must be
                        unique.
                      minLength: 1
                      type: string
                    resourceRef:
                      description: ResourceRef says which objects to read.
                      properties:
                        group:
                          description: Group is the API group, empty for the core
                            group.
                          type: string
                        kind:
                          description: Kind is the kind of the object.
                          minLength: 1
                          type: string
                        minMatches:
                          description: |-
                            MinMatches makes the stage wait until the selector matches this many
                            objects. Without it, no match gives an empty list.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        name:
                          description: |-
                            Name is the name of the object. The default is the facade's name followed
                            by nameSuffix.
                          type: string
                        nameSuffix:
                          description: NameSuffix is appended to the facade's name.
                            It is ignored if name is set.
                          type: string
                        namespace:
                          description: |-
                            Namespace is where to look. The default is the facade's namespace, so a
                            cluster-scoped facade must name one. It is ignored for a cluster-scoped
                            kind. Whoever controls what a ${...} here reads chooses the namespace.
                          type: string
                        protect:
                          description: |-
                            Protect makes the deletion of the object wait until this facade is gone, or has stopped
                            reading it. The object must be a facade.
                          type: boolean
                        resource:
                          description: |-
                            Resource is the plural of the kind. It is ignored, and accepted so that
                            manifests written for KCC Compositions apply unchanged.
                          type: string
                        selector:
                          description: |-
                            Selector reads every object in the namespace whose labels match, in place
                            of one by name. An empty selector matches all of them.
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        version:
                          description: Version is the API version. The default is
                            the one the server prefers.
                          type: string
                      required:
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: selector cannot be combined with name or nameSuffix
                        rule: '!has(self.selector) || !has(self.name) && !has(self.nameSuffix)'
                      - message: minMatches needs a selector
                        rule: '!has(self.minMatches) || has(self.selector)'
                  required:
                  - name
                  - resourceRef
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
          status:
            description: 'Status is empty: errors show on the Compositions that use
              the configuration.'
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
