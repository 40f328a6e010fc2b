---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: compositionrevisions.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: CompositionRevision
    listKind: CompositionRevisionList
    plural: compositionrevisions
    singular: compositionrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.composition
      name: Composition
      type: string
    - jsonPath: .rollout.sequence
      name: Sequence
      type: integer
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .rollout.phase
      name: Rollout
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          CompositionRevision is one valid content of a Composition, with the configurations
          that it referred to. It is named from a hash of its spec. Only Segue may write it.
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
          rollout:
            description: Rollout is the state of the revision's last rollout.
            properties:
              admitted:
                description: |-
                  Admitted lists the facades that may start to move, until their Plans have a status for
                  the revision. A pause or a halt holds back those that have not begun.
                items:
                  description: Admission lets one facade move.
                  properties:
                    name:
                      description: Name is the facade's name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped facade.
                      type: string
                    since:
                      description: Since is when it was admitted.
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$
                      type: string
                      x-kubernetes-validations:
                      - message: must have the form 2006-01-02T15:04:05.000000Z
                        rule: self.getFullYear() > 0
                  required:
                  - name
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              completed:
                description: |-
                  Completed is the sequence at which the revision last completed a rollout. New
                  facades start on the revision with the highest.
                format: int64
                type: integer
              failures:
                description: Failures lists the facades that have failed and have
                  not become Ready since.
                items:
                  description: FacadeFailure is a facade that has failed on a revision.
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
              firstSoakingSince:
                description: |-
                  FirstSoakingSince is when the wave first became Ready. It differs from soakingSince if a
                  loss of Ready has restarted the soak.
                format: date-time
                pattern: ^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$
                type: string
                x-kubernetes-validations:
                - message: must have the form 2006-01-02T15:04:05.000000Z
                  rule: self.getFullYear() > 0
              generation:
                description: Generation is that of the Composition when the rollout
                  began.
                format: int64
                type: integer
              phase:
                description: Phase is Progressing, Soaking, Paused, Halted, RolledBack,
                  Complete or Superseded.
                type: string
              resumed:
                description: Resumed is the value of the Composition's resume annotation
                  at that time.
                type: string
              sequence:
                description: |-
                  Sequence counts the Composition's rollouts. The revision with the highest
                  is the current one.
                format: int64
                type: integer
              soakingSince:
                description: SoakingSince is when the present wave became Ready.
                format: date-time
                pattern: ^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$
                type: string
                x-kubernetes-validations:
                - message: must have the form 2006-01-02T15:04:05.000000Z
                  rule: self.getFullYear() > 0
              started:
                description: Started is when the rollout began, or was last resumed.
                format: date-time
                pattern: ^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$
                type: string
                x-kubernetes-validations:
                - message: must have the form 2006-01-02T15:04:05.000000Z
                  rule: self.getFullYear() > 0
              wavesDone:
                description: WavesDone names the waves that have soaked.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            required:
            - phase
            - sequence
            type: object
          spec:
            description: Spec is the content. It never changes.
            properties:
              composition:
                description: Composition names the Composition.
                type: string
              crd:
                description: CRD names the CRD of its facades.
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
              resolved:
                description: Resolved holds what the stages referred to, for those
                  that refer to anything.
                items:
                  description: ResolvedStage is what one stage referred to when its
                    revision was made.
                  properties:
                    configuration:
                      description: Configuration is the object that its configref
                        named, without status.
                      x-kubernetes-preserve-unknown-fields: true
                    digest:
                      description: Digest identifies what the stage fetched, such
                        as a chart.
                      type: string
                    name:
                      description: Name is the name of the stage.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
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
            - composition
            - crd
            - expanders
            type: object
            x-kubernetes-validations:
            - message: 'a revision is immutable: edit its Composition'
              rule: self == oldSelf
        required:
        - rollout
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.composition
    served: true
    storage: true
    subresources: {}
