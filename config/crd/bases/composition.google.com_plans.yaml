---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    applyset.kubernetes.io/is-parent-type: "true"
  name: plans.composition.google.com
spec:
  group: composition.google.com
  names:
    kind: Plan
    listKind: PlanList
    plural: plans
    singular: plan
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.installedRevision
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
        description: |-
          Plan is what one facade expanded to, and the record of what Segue may have
          created for it. Whoever can write a Plan can make Segue delete, so only Segue may.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          approved:
            description: Approved is what Approvals have let through.
            properties:
              basis:
                description: |-
                  Basis identifies the facade's generation and the revision that the changes
                  were approved for.
                type: string
              changes:
                description: Changes lists what is approved, until the facade is Ready
                  or the basis changes.
                items:
                  description: Change is one thing that is to be done to an object.
                  properties:
                    action:
                      description: Action is Create, Adopt, Update, Replace or Delete.
                      type: string
                    digest:
                      description: |-
                        Digest binds an approval to the content of the change, and is only to be compared for
                        equality. For a Delete it is the UID of the object, so a later one of that name is not
                        covered. For the other actions it is a hash of the manifest without Secret values, or
                        empty for an object that is created only once.
                      type: string
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    kind:
                      description: Kind is the kind.
                      type: string
                    name:
                      description: Name is the name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - action
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              count:
                description: Count counts the Approvals that have been used.
                format: int64
                type: integer
              last:
                description: Last is the UID of the last one.
                type: string
              settled:
                description: |-
                  Settled is the last value of basis at which every stage was healthy. While basis has
                  that value, a child that someone deletes is restored without approval.
                type: string
            required:
            - count
            type: object
          inventory:
            description: Inventory holds all that deletion needs.
            properties:
              composition:
                description: Composition names the Composition that last served the
                  facade.
                type: string
              deletionPolicy:
                description: DeletionPolicy is copied from that Composition, in case
                  the facade is deleted after it.
                enum:
                - Delete
                - Orphan
                type: string
              facade:
                description: Facade is the facade that the objects belong to.
                properties:
                  group:
                    description: Group is the API group, empty for the core group.
                    type: string
                  kind:
                    description: Kind is the kind.
                    type: string
                  name:
                    description: Name is the name.
                    type: string
                  namespace:
                    description: Namespace is empty for a cluster-scoped object.
                    type: string
                  resource:
                    description: Resource is the plural of the kind.
                    type: string
                  uid:
                    description: UID is the facade's UID. Another facade of the same
                      name is a restored one.
                    type: string
                  version:
                    description: Version is the API version.
                    type: string
                required:
                - kind
                - resource
                - uid
                type: object
              handOver:
                description: HandOver is set while the facade offers its children
                  to another.
                properties:
                  complete:
                    description: Complete says that it has taken all that it renders.
                    type: boolean
                  moved:
                    description: Moved lists the children that have been taken.
                    items:
                      description: ObjectReference names an object.
                      properties:
                        group:
                          description: Group is the API group, empty for the core
                            group.
                          type: string
                        kind:
                          description: Kind is the kind.
                          type: string
                        name:
                          description: Name is the name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped object.
                          type: string
                        version:
                          description: Version is the API version.
                          type: string
                      required:
                      - kind
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  to:
                    description: |-
                      To is the facade that may take them. It is not set while the annotation is not valid, or
                      once it has been removed.
                    properties:
                      group:
                        description: Group is the API group, empty for the core group.
                        type: string
                      kind:
                        description: Kind is the kind.
                        type: string
                      name:
                        description: Name is the name.
                        type: string
                      namespace:
                        description: Namespace is empty for a cluster-scoped object.
                        type: string
                      version:
                        description: Version is the API version.
                        type: string
                    required:
                    - kind
                    type: object
                type: object
              onDelete:
                description: OnDelete is set if stages are to run before any child
                  is deleted.
                properties:
                  completed:
                    description: Completed names those that have been healthy. They
                      are not applied again.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  finished:
                    description: Finished says that all are complete or skipped, so
                      that the children may go.
                    type: boolean
                  stages:
                    description: Stages names them, in order.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - stages
                type: object
              protects:
                description: Protects lists the facades whose deletion waits for this
                  one, because its getters read them.
                items:
                  description: ObjectReference names an object.
                  properties:
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    kind:
                      description: Kind is the kind.
                      type: string
                    name:
                      description: Name is the name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              received:
                description: Received says that the facade has taken a child from
                  another.
                type: boolean
              serviceAccount:
                description: ServiceAccount is the account to act as, copied for the
                  same reason.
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
              stages:
                description: Stages holds the objects by stage. A stage is deleted
                  after those that depend on it.
                items:
                  description: InventoryStage lists the objects of one stage.
                  properties:
                    dependsOn:
                      description: |-
                        DependsOn names all the earlier stages that its objects may depend on, directly or not.
                        Without the field, they may depend on every earlier stage.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    healthyWith:
                      description: |-
                        HealthyWith is set for a stage with the gate OnChange that has been healthy. It is a
                        digest of the manifests that it had then, with Secret values redacted.
                      type: string
                    name:
                      description: Name is the name of the stage.
                      type: string
                    objects:
                      description: Objects are its children, and those that have left
                        it and await their prune.
                      items:
                        description: InventoryEntry is an object that Segue may have
                          created.
                        properties:
                          fields:
                            description: |-
                              Fields is the digest that the status has of the fields that Segue applied. It is
                              stored here if the Plan may have no room to list the object in its status.
                            type: string
                          finished:
                            description: |-
                              Finished is set for a Job that has completed, and for one with a TTL that has failed.
                              It is not run again after its TTL has removed it, or a restore has skipped it.
                            properties:
                              digest:
                                description: Digest identifies the Job's manifest,
                                  with Secret values redacted.
                                type: string
                              noTTL:
                                description: NoTTL says that the Job has no TTL, and
                                  so is run again if someone deletes it.
                                type: boolean
                              status:
                                description: Status is the Job's last status, for
                                  later stages to read.
                                x-kubernetes-preserve-unknown-fields: true
                              uid:
                                description: UID is the UID that the Job had.
                                type: string
                            required:
                            - digest
                            type: object
                          group:
                            description: Group is the API group, empty for the core
                              group.
                            type: string
                          hook:
                            description: Hook says that the object was made as a chart's
                              hook. It is not repaired.
                            type: boolean
                          keep:
                            description: |-
                              Keep says that the object is released and never deleted, because the annotation that
                              asks for that was stripped from it, or from a child that it holds.
                            type: boolean
                          kind:
                            description: Kind is the kind.
                            type: string
                          name:
                            description: Name is the name.
                            type: string
                          namespace:
                            description: Namespace is empty for a cluster-scoped object.
                            type: string
                          offered:
                            description: Offered says that the facade no longer renders
                              the object, so that a related facade may take it.
                            type: boolean
                          restored:
                            description: |-
                              Restored says that the facade was restored from a backup and the object
                              has not been seen since, so its name and label are enough to recognise it.
                            type: boolean
                          stripped:
                            description: |-
                              Stripped says that the object lacked some of Segue's labels or annotations just after
                              Segue's last write, as when a mutating webhook removes them. It is watched by name.
                            type: boolean
                          uid:
                            description: UID is the UID that the object had when the
                              inventory was last written.
                            type: string
                          version:
                            description: Version is the API version.
                            type: string
                        required:
                        - kind
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    release:
                      description: Release is set for a stage that runs a chart's
                        hooks.
                      properties:
                        attempt:
                          description: |-
                            Attempt identifies the Composition's revision and the facade's annotation resume at the
                            time of the failure. The phase starts again when one of them changes.
                          type: string
                        change:
                          description: Change is a digest of the chart, the release's
                            name and namespace, and the redacted values.
                          type: string
                        dueOnDelete:
                          description: DueOnDelete lists the events whose hooks have
                            yet to run for the facade's deletion.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        failure:
                          description: Failure says why that hook has failed.
                          type: string
                        phase:
                          description: Phase is the step that is under way.
                          type: string
                        revision:
                          description: Revision is .Release.Revision. It is 1 for
                            an install.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        running:
                          description: Running is the hook that has been started,
                            or has failed.
                          properties:
                            group:
                              description: Group is the API group, empty for the core
                                group.
                              type: string
                            kind:
                              description: Kind is the kind.
                              type: string
                            name:
                              description: Name is the name.
                              type: string
                            namespace:
                              description: Namespace is empty for a cluster-scoped
                                object.
                              type: string
                            version:
                              description: Version is the API version.
                              type: string
                          required:
                          - kind
                          type: object
                        succeeded:
                          description: Succeeded lists the hooks of that phase that
                            have run.
                          items:
                            description: ObjectReference names an object.
                            properties:
                              group:
                                description: Group is the API group, empty for the
                                  core group.
                                type: string
                              kind:
                                description: Kind is the kind.
                                type: string
                              name:
                                description: Name is the name.
                                type: string
                              namespace:
                                description: Namespace is empty for a cluster-scoped
                                  object.
                                type: string
                              version:
                                description: Version is the API version.
                                type: string
                            required:
                            - kind
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - phase
                      - revision
                      type: object
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              takenOver:
                description: TakenOver says that KCC Compositions first expanded the
                  facade.
                type: boolean
              takingFrom:
                description: TakingFrom is the facade that the annotation take-from
                  names.
                properties:
                  group:
                    description: Group is the API group, empty for the core group.
                    type: string
                  kind:
                    description: Kind is the kind.
                    type: string
                  name:
                    description: Name is the name.
                    type: string
                  namespace:
                    description: Namespace is empty for a cluster-scoped object.
                    type: string
                  version:
                    description: Version is the API version.
                    type: string
                required:
                - kind
                type: object
              unfinishedSearch:
                description: UnfinishedSearch is set while a Plan that was rebuilt
                  may lack some children.
                properties:
                  groups:
                    description: Groups names the API groups whose discovery or lists
                      have failed. The core group is "".
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  restored:
                    description: |-
                      Restored says that the facade was restored from a backup, so its children may have
                      lost their field managers.
                    type: boolean
                required:
                - groups
                type: object
              unrendered:
                description: |-
                  Unrendered says that a change may have yet to reach some stage. The facades that are related
                  to this one prune nothing meanwhile.
                type: boolean
            required:
            - facade
            type: object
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
          revision:
            description: Revision is the revision that the facade is on, or on its
              way to.
            properties:
              desired:
                description: Desired names the revision.
                type: string
              from:
                description: From names the one that was installed when the move began.
                type: string
              sequence:
                description: Sequence is that of the rollout which admitted the facade,
                  if one did.
                format: int64
                type: integer
              wasUnready:
                description: |-
                  WasUnready says that the facade was not Ready before it left that revision,
                  so a failure is not held against the new one.
                type: boolean
            required:
            - desired
            type: object
          spec:
            description: Spec holds what each stage rendered.
            properties:
              stages:
                additionalProperties:
                  description: StageText is what an expander returned, with Secret
                    values redacted.
                  properties:
                    manifest:
                      description: Manifest is the objects, as YAML.
                      type: string
                    omitted:
                      description: Omitted, if set, says why the text is left out.
                      type: string
                    values:
                      description: Values is the values for later stages, as JSON.
                      type: string
                  type: object
                description: Stages holds the text of each stage that has been reached,
                  by name.
                type: object
            type: object
          status:
            description: Status is what the last reconcile observed.
            properties:
              blockers:
                description: Blockers lists every stage that waits or has failed,
                  in order.
                items:
                  description: StageBlocker is a stage that waits or has failed.
                  properties:
                    failed:
                      description: Failed says that the stage has an error, and does
                        not merely wait.
                      type: boolean
                    holdsBack:
                      description: HoldsBack names the stages that do not move forward
                        because of this one.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: Message says what is awaited or wrong.
                      type: string
                    reason:
                      description: Reason is the reason that the facade would have
                        if this were the only one.
                      type: string
                    since:
                      description: Since is when a stage that has a timeout began
                        to wait.
                      format: date-time
                      pattern: ^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$
                      type: string
                      x-kubernetes-validations:
                      - message: must have the form 2006-01-02T15:04:05.000000Z
                        rule: self.getFullYear() > 0
                    stage:
                      description: Stage is the name of the stage.
                      type: string
                  required:
                  - reason
                  - stage
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-type: atomic
              compositionGeneration:
                description: |-
                  CompositionGeneration is the generation at which the revision that it ran
                  became the Composition's current one.
                format: int64
                type: integer
              compositionUID:
                description: CompositionUID is the UID of that Composition.
                type: string
              conditions:
                description: Conditions are Ready and, while they hold, Waiting and
                  Error.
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
              desiredRevision:
                description: DesiredRevision names the revision that the reconcile
                  ran.
                type: string
              generation:
                description: Generation is the generation of the Plan that this status
                  describes.
                format: int64
                type: integer
              inputGeneration:
                description: InputGeneration is the generation of the facade that
                  the reconcile read.
                format: int64
                type: integer
              installedRevision:
                description: InstalledRevision names the last one on which every stage
                  was healthy.
                type: string
              lastPruned:
                description: LastPruned lists the children that the last prune deleted
                  or released.
                items:
                  description: ChildStatus is what was observed of one child.
                  properties:
                    digest:
                      description: |-
                        Digest identifies the manifest that was last applied. It is left out if that holds a
                        Secret's value.
                      type: string
                    drift:
                      description: |-
                        Drift is set for a child of a stage that is held back, if someone has deleted or edited
                        the child and Segue cannot restore it.
                      type: string
                    fields:
                      description: |-
                        Fields is a digest of the names of the fields that Segue applied. It
                        changes when someone else edits or removes one of them.
                      type: string
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    health:
                      description: Health is Healthy or Unhealthy.
                      type: string
                    kind:
                      description: Kind is the kind.
                      type: string
                    name:
                      description: Name is the name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    status:
                      description: Status says what became of the child, or what keeps
                        it from being healthy.
                      type: string
                    uid:
                      description: UID is the child's UID.
                      type: string
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              outputs:
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
                description: Outputs holds the last value of each of the Composition's
                  outputs.
                type: object
              pendingApproval:
                description: PendingApproval is the changes that wait for an Approval.
                properties:
                  changes:
                    description: Changes lists what needs approval.
                    items:
                      description: Change is one thing that is to be done to an object.
                      properties:
                        action:
                          description: Action is Create, Adopt, Update, Replace or
                            Delete.
                          type: string
                        digest:
                          description: |-
                            Digest binds an approval to the content of the change, and is only to be compared for
                            equality. For a Delete it is the UID of the object, so a later one of that name is not
                            covered. For the other actions it is a hash of the manifest without Secret values, or
                            empty for an object that is created only once.
                          type: string
                        group:
                          description: Group is the API group, empty for the core
                            group.
                          type: string
                        kind:
                          description: Kind is the kind.
                          type: string
                        name:
                          description: Name is the name.
                          type: string
                        namespace:
                          description: Namespace is empty for a cluster-scoped object.
                          type: string
                        version:
                          description: Version is the API version.
                          type: string
                      required:
                      - action
                      - kind
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  digest:
                    description: Digest is what an Approval has to name. A digest
                      is never reused.
                    type: string
                  manifest:
                    description: |-
                      Manifest is what the stage now renders, to compare with the Plan's spec. It is
                      left out if it is large.
                    type: string
                  stage:
                    description: Stage is the stage that waits.
                    type: string
                required:
                - changes
                - digest
                - stage
                type: object
              pendingPrune:
                description: PendingPrune lists the children that left their stage
                  and are still there.
                items:
                  description: ChildStatus is what was observed of one child.
                  properties:
                    digest:
                      description: |-
                        Digest identifies the manifest that was last applied. It is left out if that holds a
                        Secret's value.
                      type: string
                    drift:
                      description: |-
                        Drift is set for a child of a stage that is held back, if someone has deleted or edited
                        the child and Segue cannot restore it.
                      type: string
                    fields:
                      description: |-
                        Fields is a digest of the names of the fields that Segue applied. It
                        changes when someone else edits or removes one of them.
                      type: string
                    group:
                      description: Group is the API group, empty for the core group.
                      type: string
                    health:
                      description: Health is Healthy or Unhealthy.
                      type: string
                    kind:
                      description: Kind is the kind.
                      type: string
                    name:
                      description: Name is the name.
                      type: string
                    namespace:
                      description: Namespace is empty for a cluster-scoped object.
                      type: string
                    status:
                      description: Status says what became of the child, or what keeps
                        it from being healthy.
                      type: string
                    uid:
                      description: UID is the child's UID.
                      type: string
                    version:
                      description: Version is the API version.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              planUID:
                description: |-
                  PlanUID is the UID of the Plan that this status describes. A Plan that was
                  restored from a backup has another, and deletes nothing without its facade.
                type: string
              stage:
                description: Stage is the first stage that blocks the reconcile or
                  the deletion.
                type: string
              stages:
                additionalProperties:
                  description: StageStatus is what was observed of one stage.
                  properties:
                    appliedCount:
                      description: AppliedCount counts those that are applied.
                      type: integer
                    dependsOn:
                      description: DependsOn is the stage's dependsOn in the revision
                        that was run, if it has one.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    lastApplied:
                      description: LastApplied lists them all, or the first few if
                        the Plan has no room for more.
                      items:
                        description: ChildStatus is what was observed of one child.
                        properties:
                          digest:
                            description: |-
                              Digest identifies the manifest that was last applied. It is left out if that holds a
                              Secret's value.
                            type: string
                          drift:
                            description: |-
                              Drift is set for a child of a stage that is held back, if someone has deleted or edited
                              the child and Segue cannot restore it.
                            type: string
                          fields:
                            description: |-
                              Fields is a digest of the names of the fields that Segue applied. It
                              changes when someone else edits or removes one of them.
                            type: string
                          group:
                            description: Group is the API group, empty for the core
                              group.
                            type: string
                          health:
                            description: Health is Healthy or Unhealthy.
                            type: string
                          kind:
                            description: Kind is the kind.
                            type: string
                          name:
                            description: Name is the name.
                            type: string
                          namespace:
                            description: Namespace is empty for a cluster-scoped object.
                            type: string
                          status:
                            description: Status says what became of the child, or
                              what keeps it from being healthy.
                            type: string
                          uid:
                            description: UID is the child's UID.
                            type: string
                          version:
                            description: Version is the API version.
                            type: string
                        required:
                        - kind
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    resourceCount:
                      description: ResourceCount counts the objects that the stage
                        rendered.
                      type: integer
                  type: object
                description: Stages holds what was observed when each stage was last
                  reached, by name.
                type: object
              transient:
                description: Transient says that the Error may clear by itself, as
                  when a request has failed.
                type: boolean
              unreadySince:
                description: |-
                  UnreadySince is when the facade last stopped being Ready, began a move, or
                  went on after a pause or an approval. A rollout's deadline counts from it.
                format: date-time
                pattern: ^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$
                type: string
                x-kubernetes-validations:
                - message: must have the form 2006-01-02T15:04:05.000000Z
                  rule: self.getFullYear() > 0
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
