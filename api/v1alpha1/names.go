package v1alpha1

// SystemNamespace is where Segue runs, and where a configref looks by default.
const SystemNamespace = "composition-system"

// Finalizer holds a facade and its Plan until the children are gone, a Composition
// until its facades are, and a Job with a TTL until its outcome is recorded.
const Finalizer = "compositions.google.com/expander-finalizer"

// LabelShard names, on a facade, the shard that is to serve it. Segue copies it to
// the Plan, where it names the shard that does, and to the children.
const LabelShard = "compositions.google.com/shard"

// LabelProtected refuses the deletion of a facade or a child that has it with any value but "false".
const LabelProtected = "compositions.google.com/protected"

// Labels and annotations that Segue writes.
const (
	// LabelFacadeCRD, with the value "yes", marks a CRD that Segue may change.
	LabelFacadeCRD = "compositions.google.com/facade"
	// LabelStage names the stage that applied a child.
	LabelStage = "compositions.google.com/applier-stage"
	// AnnotationOwner names the facade that a child belongs to.
	AnnotationOwner = "compositions.google.com/owner"
	// AnnotationDigest holds a digest of the manifest last applied to a child and, after a dot,
	// checksums of the paths of its fields.
	AnnotationDigest = "compositions.google.com/digest"
	// AnnotationTakenOver marks the children of a facade that KCC Compositions
	// first expanded, so that a lost Plan is rebuilt with that fact.
	AnnotationTakenOver = "compositions.google.com/taken-over"
	// AnnotationDepth, on a facade that is a child, counts the facades in its chain.
	AnnotationDepth = "compositions.google.com/depth"
	// AnnotationMoved marks a Plan that has come from another shard, until its
	// children have the new shard's label.
	AnnotationMoved = "compositions.google.com/moved"
	// AnnotationProtectedBy marks a facade whose label protected comes from protectIf.
	AnnotationProtectedBy = "compositions.google.com/protected-by"
	// AnnotationHasReaders marks a facade that a getter with protect has read, so that its
	// deletion looks for such readers.
	AnnotationHasReaders = "compositions.google.com/has-readers"
	// AnnotationKeptBy, on a kept object, names the facade that may take it back.
	AnnotationKeptBy = "compositions.google.com/kept-by"
	// AnnotationStages lists a Plan's stages in order, with commas.
	AnnotationStages = "compositions.google.com/expander-stages"
)

// Annotations that Segue reads.
const (
	// AnnotationDebug, on a facade, turns on detailed logs and events for it.
	AnnotationDebug = "composition-expander-debug-logs"
	// AnnotationOnDelete, on a child and with the value "keep", has the child
	// released where it would be pruned or deleted.
	AnnotationOnDelete = "compositions.google.com/on-delete"
	// AnnotationApply, on a child, says how it is applied: once, fill, shared or replace.
	AnnotationApply = "compositions.google.com/apply"
	// AnnotationChart, on a CRD, names the chart and the version that Segue has applied it from.
	AnnotationChart = "compositions.google.com/chart"
	// AnnotationIgnoreFields, on a child, lists with commas the paths of fields
	// that are set at creation and then left to others.
	AnnotationIgnoreFields = "compositions.google.com/ignore-fields"
	// AnnotationReadyIf, on a child, is its own readiness rule, in CEL.
	AnnotationReadyIf = "compositions.google.com/ready-if"
	// AnnotationPaused, on a facade and with the value "true", stops all applying
	// and pruning for it.
	AnnotationPaused = "compositions.google.com/paused"
	// AnnotationSkipOnDelete, on a facade and with the value "true", lets its deletion go on
	// without the onDelete stages.
	AnnotationSkipOnDelete = "compositions.google.com/skip-on-delete"
	// AnnotationHandOverTo, on a facade, names as KIND.GROUP/NAME the facade that may take its children.
	AnnotationHandOverTo = "compositions.google.com/hand-over-to"
	// AnnotationTakeFrom, on a facade, names as KIND.GROUP/NAME the facade whose children it takes.
	AnnotationTakeFrom = "compositions.google.com/take-from"
	// AnnotationRevision, on a facade, names the revision to stay on.
	AnnotationRevision = "compositions.google.com/revision"
	// AnnotationVersion, on a facade, is a constraint on the version to follow.
	AnnotationVersion = "compositions.google.com/version"
	// AnnotationAllowDowngrade, on a facade and with the value "true", lets that
	// constraint select a version below the installed one.
	AnnotationAllowDowngrade = "compositions.google.com/allow-downgrade"
	// AnnotationResume, on a Composition, resumes a halted or rolled-back rollout each time
	// that it gets a new value. On a facade, it runs a chart's failed hooks again.
	AnnotationResume = "compositions.google.com/resume"
)

// Condition types.
const (
	// ConditionReady is on facades, Plans, Compositions and Facades.
	ConditionReady = "Ready"
	// ConditionReconciling is True on a facade that is on its way to Ready.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is True on a facade that needs someone to act.
	ConditionStalled = "Stalled"
	// ConditionWaiting is on a Plan only while it waits.
	ConditionWaiting = "Waiting"
	// ConditionError is on a Plan, Composition or Facade only while it has an error.
	ConditionError = "Error"
	// ConditionRolledOut is on a Composition that has a rollout, and True once that
	// is complete.
	ConditionRolledOut = "RolledOut"
)

// Reasons of the conditions of a facade and its Plan.
const (
	// ReasonProcessedAllStages means that every stage is applied and healthy.
	ReasonProcessedAllStages = "ProcessedAllStages"
	// ReasonEvaluateWait means that an expander or an output waits for a value.
	ReasonEvaluateWait = "EvaluateStatusWait"
	// ReasonWaitingForResources means that children are not healthy yet.
	ReasonWaitingForResources = "WaitingForAppliedResources"
	// ReasonEvaluateFailed means that a stage or an output could not be rendered.
	ReasonEvaluateFailed = "EvaluateStatusFailed"
	// ReasonBadManifests means that a stage rendered something other than objects.
	ReasonBadManifests = "FailedLoadingManifestsFromPlan"
	// ReasonApplyFailed means that a child could not be applied or pruned.
	ReasonApplyFailed = "FailedApplyingManifests"
	// ReasonDuplicateValueKey means that two stages give the same key of values.
	ReasonDuplicateValueKey = "DuplicateValueKey"
	// ReasonOwnershipConflict means that a rendered object exists and is someone else's.
	ReasonOwnershipConflict = "OwnershipConflict"
	// ReasonWaitingForHandOver means that a rendered object is a related facade's, which may yet let it go.
	ReasonWaitingForHandOver = "WaitingForHandOver"
	// ReasonHandingOver means that a facade runs no stages, because it offers its children to another.
	ReasonHandingOver = "HandingOver"
	// ReasonInvalidHandOver means that hand-over-to or take-from names no facade that it could.
	ReasonInvalidHandOver = "InvalidHandOver"
	// ReasonStageTimedOut means that a stage has waited for longer than its timeout.
	ReasonStageTimedOut = "StageTimedOut"
	// ReasonResourceFailed means that a child has failed.
	ReasonResourceFailed = "ResourceFailed"
	// ReasonForbidden means that Segue lacks a permission.
	ReasonForbidden = "Forbidden"
	// ReasonCompositionUnavailable means that no valid Composition serves the facade.
	ReasonCompositionUnavailable = "CompositionUnavailable"
	// ReasonShardUnavailable means that no process serves the facade's shard.
	ReasonShardUnavailable = "ShardUnavailable"
	// ReasonPaused means that the facade or its Composition is paused.
	ReasonPaused = "Paused"
	// ReasonWaitingForApproval means that a stage's changes need an Approval.
	ReasonWaitingForApproval = "WaitingForApproval"
	// ReasonRevisionUnavailable means that a facade's annotations select no revision
	// that it may move to.
	ReasonRevisionUnavailable = "RevisionUnavailable"
	// ReasonDeletionBlocked means that a deleted facade still has children.
	ReasonDeletionBlocked = "DeletionBlocked"
)

// Reasons of the conditions of a Composition or a Facade.
const (
	// ReasonServing means that a Composition is valid and serves its facades.
	ReasonServing = "Serving"
	// ReasonCRDEstablished means that a Facade's CRD can be used.
	ReasonCRDEstablished = "CRDEstablished"
	// ReasonWaitingForCRD means that the API server does not serve the CRD yet.
	ReasonWaitingForCRD = "WaitingForCRD"
	// ReasonValidationFailed means that a stage, rule or output is not valid.
	ReasonValidationFailed = "ValidationFailed"
	// ReasonValidationWarning means that a stage is usable, but does not fit the schema.
	ReasonValidationWarning = "ValidationWarning"
	// ReasonVersionReused means that another revision has the spec's version.
	ReasonVersionReused = "VersionReused"
	// ReasonCreateRevisionFailed means that a valid spec cannot be stored as a revision.
	ReasonCreateRevisionFailed = "CreateRevisionFailed"
	// ReasonMissingFacadeCRD means that inputAPIGroup names no CRD.
	ReasonMissingFacadeCRD = "MissingFacadeCRD"
	// ReasonDuplicateForGVK means that another Composition serves the kind.
	ReasonDuplicateForGVK = "DuplicateForGVK"
	// ReasonCreateFacadeCRDFailed means that no CRD can be made from the schema.
	ReasonCreateFacadeCRDFailed = "CreateFacadeCRDFailed"
)
