---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: compositions.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: Composition
    listKind: CompositionList
    plural: compositions
    singular: composition
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.crd
      name: Serves
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .status.facades.total
      name: Facades
      type: integer
    - jsonPath: .status.facades.updated
      name: Updated
      type: integer
    - jsonPath: .status.facades.failed
      name: Failed
      type: integer
    - jsonPath: .status.rollout.phase
      name: Rollout
      type: string
    - jsonPath: .status.currentRevision
      name: Revision
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Composition is a small API and the ordered stages that implement
          it.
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
            description: Spec is the API and its stages.
            properties:
              adoption:
                description: |-
                  Adoption says what becomes of a rendered object that exists already. With
                  Never, the default, it is left untouched. With IfUnowned it becomes a child,
                  to be deleted like any other, unless another Plan or a controller owns it.
                enum:
                - Never
                - IfUnowned
                type: string
              approval:
                description: |-
                  Approval says which changes to children wait for an Approval: with Never, the
                  default, none; with DataLoss, prunes and replacements of what may hold data; with
                  Destructive, all prunes and replacements; with Always, every change.
                enum:
                - Never
                - DataLoss
                - Destructive
                - Always
                type: string
              deletionPolicy:
                description: |-
                  DeletionPolicy says what becomes of the children of a deleted facade. With
                  Delete, the default, they are deleted. With Orphan they stay, released.
                enum:
                - Delete
                - Orphan
                type: string
              description:
                description: Description says what the API is for.
                type: string
              expanders:
                description: |-
                  Expanders are the stages, in order. Each begins when the stages that it
                  depends on are applied, healthy and pruned. Their names are unique.
                items:
                  description: Stage is one step of a Composition.
                  properties:
                    configref:
                      description: ConfigRef names the configuration object to use
                        in place of a template.
                      properties:
                        name:
                          description: Name is the name of the object.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is its namespace, composition-system
                            by default.
                          type: string
                      required:
                      - name
                      type: object
                    dependsOn:
                      description: |-
                        DependsOn names the earlier stages that this one waits for, reads the values of, and
                        is deleted before. An empty list names none. Without the field, the stage depends on
                        every earlier stage.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    gate:
                      description: |-
                        Gate says when the stage's health holds back the stages that depend on it. With Always,
                        the default, it does whenever the stage is unhealthy. With OnChange, it does only until
                        the stage has been healthy with its present manifests.
                      enum:
                      - Always
                      - OnChange
                      type: string
                    jinja2:
                      description: Jinja2 is another place for the template of a jinja2
                        stage.
                      properties:
                        template:
                          description: Template renders to a stream of YAML objects.
                          type: string
                      required:
                      - template
                      type: object
                    name:
                      description: Name identifies the stage in status, and in a label
                        on its children.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    patches:
                      description: Patches change the objects that the stage renders,
                        in order.
                      items:
                        description: |-
                          Patch changes or drops some of the objects that a stage renders. It has exactly one of merge,
                          json and drop. Its strings may hold CEL expressions as ${...}.
                        properties:
                          drop:
                            description: Drop leaves the objects out.
                            type: boolean
                          json:
                            description: JSON is a JSON patch, as RFC 6902 defines
                              it.
                            items:
                              description: PatchOperation is one step of a JSON patch.
                              properties:
                                from:
                                  description: From is the pointer that move and copy
                                    read.
                                  type: string
                                op:
                                  description: Op is what the step does.
                                  enum:
                                  - add
                                  - remove
                                  - replace
                                  - move
                                  - copy
                                  - test
                                  type: string
                                path:
                                  description: Path is a JSON pointer, such as /spec/ports/0.
                                  type: string
                                value:
                                  description: Value is what add and replace write,
                                    and what test expects.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - op
                              - path
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          merge:
                            description: Merge is a strategic merge patch for a built-in
                              kind, and a JSON merge patch for any other.
                            x-kubernetes-preserve-unknown-fields: true
                          optional:
                            description: Optional allows a target that matches nothing.
                            type: boolean
                          target:
                            description: Target selects the objects.
                            properties:
                              kind:
                                description: Kind is the kind of the objects.
                                minLength: 1
                                type: string
                              name:
                                description: Name narrows the target to objects of
                                  this name, in which * stands for any text.
                                type: string
                            required:
                            - kind
                            type: object
                        required:
                        - target
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    strict:
                      description: |-
                        Strict makes it an error to print an undefined value. It also makes errors of two warnings:
                        of an unknown variable or stage and, with inputAPIGroup, of a printed field that the schema lacks.
                      type: boolean
                    template:
                      description: |-
                        Template is the stage's text. For an expander that has a configuration
                        kind other than a template, it is the YAML of that kind's spec.
                      type: string
                    templateFile:
                      description: |-
                        TemplateFile is the path of a file that the segue command reads as template. It is
                        relative to the Composition's file. The API server refuses this field.
                      type: string
                      x-kubernetes-validations:
                      - message: 'a cluster cannot read files: apply the output of
                          segue bundle -f FILE'
                        rule: "false"
                    timeout:
                      description: |-
                        Timeout is how long the stage may wait before the facade is Stalled, such as 90s or
                        10m. The stage goes on by itself if it becomes healthy later.
                      maxLength: 32
                      type: string
                    trustInput:
                      description: |-
                        TrustInput lets strings of the input add documents, keys and list items to
                        the stage's output. Whoever writes a facade can then render any object.
                      type: boolean
                    type:
                      default: jinja2
                      description: Type is the expander that renders the stage.
                      type: string
                    version:
                      default: latest
                      description: Version is the version of the expander.
                      type: string
                    when:
                      description: When is a CEL condition. While it is false, the
                        stage renders nothing.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
              inputAPIGroup:
                description: |-
                  InputAPIGroup names the existing CRD of the facades, as plural.group. It
                  wins over schema.
                maxLength: 253
                type: string
              library:
                additionalProperties:
                  type: string
                description: |-
                  Library holds, by name, the templates that Jinja stages can import or include, and that
                  gotemplate stages can include.
                type: object
              libraryFiles:
                description: |-
                  LibraryFiles are paths or patterns of files that the segue command adds to library, each
                  under its base name. They are relative to the Composition's file. The API server refuses
                  this field.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: 'a cluster cannot read files: apply the output of segue
                    bundle -f FILE'
                  rule: "false"
              namespaceMode:
                description: |-
                  NamespaceMode says where children go. With inherit, the default, all go to
                  the facade's namespace. With explicit, each goes where its manifest says,
                  and may be cluster-scoped.
                enum:
                - ""
                - inherit
                - explicit
                type: string
              onDelete:
                description: |-
                  OnDelete are stages that run when a facade is deleted, before any child goes. Each must be
                  healthy before the next. They take no dependsOn and no gate, and their names differ from
                  those of the other stages.
                items:
                  description: Stage is one step of a Composition.
                  properties:
                    configref:
                      description: ConfigRef names the configuration object to use
                        in place of a template.
                      properties:
                        name:
                          description: Name is the name of the object.
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace is its namespace, composition-system
                            by default.
                          type: string
                      required:
                      - name
                      type: object
                    dependsOn:
                      description: |-
                        DependsOn names the earlier stages that this one waits for, reads the values of, and
                        is deleted before. An empty list names none. Without the field, the stage depends on
                        every earlier stage.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    gate:
                      description: |-
                        Gate says when the stage's health holds back the stages that depend on it. With Always,
                        the default, it does whenever the stage is unhealthy. With OnChange, it does only until
                        the stage has been healthy with its present manifests.
                      enum:
                      - Always
                      - OnChange
                      type: string
                    jinja2:
                      description: Jinja2 is another place for the template of a jinja2
                        stage.
                      properties:
                        template:
                          description: Template renders to a stream of YAML objects.
                          type: string
                      required:
                      - template
                      type: object
                    name:
                      description: Name identifies the stage in status, and in a label
                        on its children.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                    patches:
                      description: Patches change the objects that the stage renders,
                        in order.
                      items:
                        description: |-
                          Patch changes or drops some of the objects that a stage renders. It has exactly one of merge,
                          json and drop. Its strings may hold CEL expressions as ${...}.
                        properties:
                          drop:
                            description: Drop leaves the objects out.
                            type: boolean
                          json:
                            description: JSON is a JSON patch, as RFC 6902 defines
                              it.
                            items:
                              description: PatchOperation is one step of a JSON patch.
                              properties:
                                from:
                                  description: From is the pointer that move and copy
                                    read.
                                  type: string
                                op:
                                  description: Op is what the step does.
                                  enum:
                                  - add
                                  - remove
                                  - replace
                                  - move
                                  - copy
                                  - test
                                  type: string
                                path:
                                  description: Path is a JSON pointer, such as /spec/ports/0.
                                  type: string
                                value:
                                  description: Value is what add and replace write,
                                    and what test expects.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - op
                              - path
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          merge:
                            description: Merge is a strategic merge patch for a built-in
                              kind, and a JSON merge patch for any other.
                            x-kubernetes-preserve-unknown-fields: true
                          optional:
                            description: Optional allows a target that matches nothing.
                            type: boolean
                          target:
                            description: Target selects the objects.
                            properties:
                              kind:
                                description: Kind is the kind of the objects.
                                minLength: 1
                                type: string
                              name:
                                description: Name narrows the target to objects of
                                  this name, in which * stands for any text.
                                type: string
                            required:
                            - kind
                            type: object
                        required:
                        - target
                        type: object
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    strict:
                      description: |-
                        Strict makes it an error to print an undefined value. It also makes errors of two warnings:
                        of an unknown variable or stage and, with inputAPIGroup, of a printed field that the schema lacks.
                      type: boolean
                    template:
                      description: |-
                        Template is the stage's text. For an expander that has a configuration
                        kind other than a template, it is the YAML of that kind's spec.
                      type: string
                    templateFile:
                      description: |-
                        TemplateFile is the path of a file that the segue command reads as template. It is
                        relative to the Composition's file. The API server refuses this field.
                      type: string
                      x-kubernetes-validations:
                      - message: 'a cluster cannot read files: apply the output of
                          segue bundle -f FILE'
                        rule: "false"
                    timeout:
                      description: |-
                        Timeout is how long the stage may wait before the facade is Stalled, such as 90s or
                        10m. The stage goes on by itself if it becomes healthy later.
                      maxLength: 32
                      type: string
                    trustInput:
                      description: |-
                        TrustInput lets strings of the input add documents, keys and list items to
                        the stage's output. Whoever writes a facade can then render any object.
                      type: boolean
                    type:
                      default: jinja2
                      description: Type is the expander that renders the stage.
                      type: string
                    version:
                      default: latest
                      description: Version is the version of the expander.
                      type: string
                    when:
                      description: When is a CEL condition. While it is false, the
                        stage renders nothing.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              outputs:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: |-
                  Outputs are written to the facade's status under their names. Each is any
                  value, with ${...} CEL expressions in its strings.
                type: object
              ownerReferences:
                description: |-
                  OwnerReferences has the children in a Plan's namespace name it as their
                  owner, for tools that draw trees. The garbage collector can then delete
                  them, whatever Segue's order and policies.
                type: boolean
              paused:
                description: Paused stops all applying and pruning. Deletion still
                  works.
                type: boolean
              protectIf:
                description: |-
                  ProtectIf is a CEL condition over the facade and its Context. While it holds, or cannot
                  be evaluated, the facade has the label that refuses its deletion.
                type: string
              readiness:
                description: |-
                  Readiness rules replace the built-in health check for the children that
                  they match. The first match wins.
                items:
                  description: ReadinessRule says when the children that it matches
                    are healthy, or have failed.
                  properties:
                    failedIf:
                      description: FailedIf is a condition like readyIf. While it
                        holds, the child has failed.
                      type: string
                    group:
                      description: Group is the API group to match, empty for the
                        core group.
                      type: string
                    kind:
                      description: Kind is the kind to match.
                      minLength: 1
                      type: string
                    name:
                      description: Name, if set, is the name to match.
                      type: string
                    namespace:
                      description: Namespace, if set, is the namespace to match.
                      type: string
                    readyIf:
                      description: |-
                        ReadyIf is a CEL condition over the child's metadata, spec and status, or
                        over the whole child as self.
                      type: string
                    version:
                      description: Version, if set, is the API version to match.
                      type: string
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: set readyIf, failedIf or both
                    rule: has(self.readyIf) || has(self.failedIf)
                type: array
                x-kubernetes-list-type: atomic
              revisionHistoryLimit:
                description: |-
                  RevisionHistoryLimit is how many revisions are kept beside the current one,
                  10 by default. Older ones go unless a facade runs or selects them.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              rollout:
                description: Rollout moves facades to a new revision in waves. Without
                  it, all move at once.
                properties:
                  maxFailures:
                    description: MaxFailures is how many facades may fail without
                      stopping the rollout.
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                  maxInProgress:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxInProgress is how many facades may be in progress at a time: a number, or a
                      percentage of those that follow the rollout, rounded up. The default is 100%.
                    pattern: ^(100|[1-9][0-9]?)%$
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: maxInProgress must be at least 1
                      rule: type(self) != int || self > 0
                    - message: 'maxInProgress must be at most 2147483647: write 100%
                        for no limit'
                      rule: type(self) != int || self <= 2147483647
                  onFailure:
                    description: |-
                      OnFailure says what happens beyond maxFailures. With Halt, the default, no
                      more facades move, but for any that failed by not beginning. With Rollback,
                      those that have moved return.
                    enum:
                    - Halt
                    - Rollback
                    type: string
                  paused:
                    description: Paused lets no more facades move. All keep running
                      on their revisions.
                    type: boolean
                  progressDeadline:
                    description: |-
                      ProgressDeadline is how long a facade may take to become Ready before it
                      counts as a failure, 10m by default.
                    maxLength: 32
                    pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,2}$
                    type: string
                    x-kubernetes-validations:
                    - message: progressDeadline must be more than zero
                      rule: duration(self) > duration('0s')
                  waves:
                    description: |-
                      Waves go one after the other. A facade is in the first that selects it. All
                      the others are in a last wave, named rest.
                    items:
                      description: Wave is a group of facades that moves before the
                        next.
                      properties:
                        name:
                          description: Name identifies the wave in status.
                          maxLength: 63
                          minLength: 1
                          type: string
                        selector:
                          description: Selector selects facades by their labels.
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
                        soak:
                          description: Soak is how long the wave must stay Ready before
                            the next begins.
                          pattern: ^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,2}$
                          type: string
                      required:
                      - name
                      - selector
                      type: object
                    maxItems: 20
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              schema:
                description: Schema defines the facade kind. Segue makes a CRD from
                  it.
                properties:
                  additionalPrinterColumns:
                    description: |-
                      AdditionalPrinterColumns are shown by kubectl get, after Segue's own and
                      before Age. One with the name of a column of Segue's takes its place.
                    items:
                      description: PrinterColumn is a column of kubectl get.
                      properties:
                        description:
                          description: Description says what the column shows.
                          type: string
                        format:
                          description: Format refines the type, as in a CRD.
                          enum:
                          - int32
                          - int64
                          - float
                          - double
                          - byte
                          - date
                          - date-time
                          - password
                          type: string
                        jsonPath:
                          description: JSONPath finds the value in a facade, such
                            as .spec.replicas.
                          pattern: ^\.
                          type: string
                        name:
                          description: Name is the heading of the column.
                          minLength: 1
                          type: string
                        priority:
                          description: Priority, if above 0, shows the column only
                            with -o wide.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        type:
                          description: Type is the type of its values.
                          enum:
                          - string
                          - integer
                          - number
                          - boolean
                          - date
                          type: string
                      required:
                      - jsonPath
                      - name
                      - type
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  apiVersion:
                    default: v1
                    description: |-
                      APIVersion is the version of the kind, without the group. Facades are stored in it,
                      and the stages read it. It can change if previousVersions lists the former one.
                    maxLength: 63
                    type: string
                  categories:
                    description: Categories are groups of kinds for kubectl get, besides
                      facade and facades.
                    items:
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  group:
                    default: facade.compositions.google.com
                    description: Group is the API group of the kind.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'group is immutable: make a new Composition'
                      rule: self == oldSelf
                  kind:
                    description: Kind is the name of the kind.
                    maxLength: 63
                    pattern: ^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$
                    type: string
                    x-kubernetes-validations:
                    - message: 'kind is immutable: make a new Composition'
                      rule: self == oldSelf
                  openAPIV3Schema:
                    description: OpenAPIV3Schema is the schema of the facade's spec,
                      in place of spec.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  plural:
                    description: Plural is the plural of the kind, by default the
                      English one in lower case.
                    maxLength: 63
                    pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  previousVersions:
                    description: PreviousVersions are served beside apiVersion. Segue
                      converts each to it and back.
                    items:
                      description: PreviousVersion is a version of a facade kind that
                        is served, and not stored.
                      properties:
                        conversions:
                          description: |-
                            Conversions say what becomes of each field that apiVersion does not have with the
                            same path and type.
                          items:
                            description: Conversion takes one field of a previous
                              version to the current one, and back.
                            properties:
                              down:
                                description: Down is CEL that gives the value of from.
                                  self is the value of to.
                                type: string
                              drop:
                                description: Drop says that the current version has
                                  no such field. It stands in place of to.
                                type: boolean
                              from:
                                description: From is the field in the previous version,
                                  such as spec.size.
                                minLength: 1
                                type: string
                              to:
                                description: To is the field in the current version.
                                type: string
                              up:
                                description: |-
                                  Up is CEL that gives the value of to. self is the value of from. Without it, the
                                  value moves as it is.
                                type: string
                            required:
                            - from
                            type: object
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                        deprecated:
                          description: Deprecated has the API server warn those who
                            use the version.
                          type: boolean
                        name:
                          description: Name is the version, without the group.
                          maxLength: 63
                          pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        openAPIV3Schema:
                          description: OpenAPIV3Schema is the schema of this version's
                            spec, in place of spec.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        spec:
                          description: Spec gives the fields of this version's spec,
                            in SimpleSchema.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        status:
                          description: Status gives the types of outputs in this version's
                            status, in SimpleSchema.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        types:
                          description: Types names types for this version's spec and
                            status, in SimpleSchema.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        validation:
                          description: Validation lists CEL conditions that this version's
                            spec, as self, must meet.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - name
                      type: object
                      x-kubernetes-validations:
                      - message: set spec or openAPIV3Schema, not both
                        rule: '!has(self.spec) || !has(self.openAPIV3Schema)'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  scale:
                    description: Scale lets kubectl scale and a HorizontalPodAutoscaler
                      set a field of the spec.
                    properties:
                      labelSelectorPath:
                        description: |-
                          LabelSelectorPath is a string that selects the Pods, such as .status.selector. A
                          HorizontalPodAutoscaler needs it.
                        pattern: ^\.(spec|status)\.
                        type: string
                      specReplicasPath:
                        description: SpecReplicasPath is the integer that is set,
                          such as .spec.replicas.
                        pattern: ^\.spec\.
                        type: string
                      statusReplicasPath:
                        description: StatusReplicasPath is the output with the number
                          that there is, such as .status.replicas.
                        pattern: ^\.status\.
                        type: string
                    required:
                    - specReplicasPath
                    - statusReplicasPath
                    type: object
                  scope:
                    description: |-
                      Scope says whether facades are in a namespace, as they are by default, or
                      cluster-scoped. It cannot change while the CRD exists.
                    enum:
                    - Namespaced
                    - Cluster
                    type: string
                  shortNames:
                    description: ShortNames are other names by which kubectl knows
                      the kind.
                    items:
                      maxLength: 63
                      pattern: ^[a-z]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    type: array
                    x-kubernetes-list-type: set
                  spec:
                    description: Spec gives the fields of the facade's spec, in SimpleSchema.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  status:
                    description: Status gives the types of outputs in the facade's
                      status, in SimpleSchema.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  types:
                    description: |-
                      Types names types for spec and status to use, in SimpleSchema. A type may
                      use others, but not itself.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  validation:
                    description: Validation lists CEL conditions that the facade's
                      spec, as self, must meet.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - kind
                type: object
                x-kubernetes-validations:
                - message: 'plural is immutable, since it names the CRD: make a new
                    Composition'
                  rule: 'has(self.plural) ? has(oldSelf.plural) && self.plural ==
                    oldSelf.plural : !has(oldSelf.plural)'
                - message: set spec or openAPIV3Schema, not both
                  rule: '!has(self.spec) || !has(self.openAPIV3Schema)'
                - message: apiVersion is immutable, unless previousVersions lists
                    the one that it has had so far
                  rule: self.apiVersion == oldSelf.apiVersion || has(self.previousVersions)
                    && self.previousVersions.exists(v, v.name == oldSelf.apiVersion)
                    || has(oldSelf.previousVersions) && oldSelf.previousVersions.exists(v,
                    v.name == self.apiVersion)
              serviceAccount:
                description: |-
                  ServiceAccount is the account whose permissions apply to children and to what getters
                  read. Without it, Segue's own do.
                properties:
                  name:
                    description: Name is the name of the account.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                  namespace:
                    description: Namespace is its namespace, the facade's by default.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                required:
                - name
                type: object
              takeOverFrom:
                description: |-
                  TakeOverFrom names a controller that has been stopped, and whose work this Composition
                  continues. With kro, it takes the CRD that kro made for its kind, and each instance
                  keeps the children that kro made for it.
                enum:
                - kro
                type: string
              variables:
                description: |-
                  Variables are values that every stage, condition, patch and output can read as
                  variables.NAME.
                items:
                  description: Variable is a value that is computed from the facade.
                  properties:
                    expression:
                      description: |-
                        Expression is CEL over facade, context and the earlier variables. If it gives an absent
                        optional, the variable is not set.
                      minLength: 1
                      type: string
                    name:
                      description: Name is the variable's key in variables.
                      maxLength: 63
                      pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      type: string
                  required:
                  - expression
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              version:
                description: |-
                  Version is a semantic version, by which facades can select a revision. Once
                  a revision has it, no other content may.
                maxLength: 128
                pattern: ^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$
                type: string
            required:
            - expanders
            type: object
            x-kubernetes-validations:
            - message: set schema to define the facade kind, or inputAPIGroup to name
                its CRD
              rule: has(self.schema) || (has(self.inputAPIGroup) && size(self.inputAPIGroup)
                > 0)
          status:
            description: Status says whether the Composition is valid, and how its
              facades fare.
            properties:
              conditions:
                description: |-
                  Conditions are Ready, Error while there is an error, and RolledOut if the spec has a
                  rollout.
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
              configurationsDigest:
                description: |-
                  ConfigurationsDigest identifies the configurations that the stages refer to, as
                  they were read for this status. Shards prune only once it is current.
                type: string
              crd:
                description: CRD names the CRD whose objects this Composition serves.
                type: string
              currentRevision:
                description: CurrentRevision names the revision of the last valid
                  spec.
                type: string
              facades:
                description: Facades counts those objects.
                properties:
                  failed:
                    description: Failed counts those that are stalled by an error.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  ready:
                    description: Ready counts those that are Ready.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  total:
                    description: Total counts them all.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  updated:
                    description: Updated counts those that are Ready on the current
                      revision.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - failed
                - ready
                - total
                - updated
                type: object
              generation:
                description: Generation is the same, under the name that KCC Compositions
                  gave it.
                format: int64
                type: integer
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              rollout:
                description: Rollout says how far that revision has come, if the spec
                  has a rollout.
                properties:
                  failures:
                    description: Failures lists the first facades that have failed.
                    items:
                      description: FacadeFailure is a facade that has failed on a
                        revision.
                      properties:
                        message:
                          description: Message is the cause. Only the first few failures
                            have one.
                          type: string
                        name:
                          description: Name is the facade's name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped facade.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  phase:
                    description: Phase is Progressing, Soaking, Paused, Halted, RolledBack
                      or Complete.
                    type: string
                  wave:
                    description: Wave names the wave that the rollout is at, until
                      it is complete.
                    type: string
                  waves:
                    description: |-
                      Waves counts the facades of each wave. Those that are paused or select
                      another revision are in none.
                    items:
                      description: WaveStatus counts the facades of one wave.
                      properties:
                        excused:
                          description: |-
                            Excused counts those that are not Ready, and were not before they moved. They do not
                            count as failures.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        failed:
                          description: Failed counts those that have failed.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        inProgress:
                          description: InProgress counts those that are moving.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        name:
                          description: Name is the wave's name.
                          type: string
                        total:
                          description: Total counts them all.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        updated:
                          description: Updated counts those that have moved.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                      required:
                      - excused
                      - failed
                      - inProgress
                      - name
                      - total
                      - updated
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - phase
                type: object
              stages:
                additionalProperties:
                  description: StageValidation is the result of validating one stage.
                  properties:
                    message:
                      description: Message says what is wrong, and where.
                      type: string
                    reason:
                      description: Reason is the result in one word.
                      type: string
                    validationStatus:
                      description: |-
                        ValidationStatus is success, failed if the stage is not valid, error if it could not be
                        checked, or unknown.
                      type: string
                  type: object
                description: Stages holds the result of validating each stage, by
                  name.
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
