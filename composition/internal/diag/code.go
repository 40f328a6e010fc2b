package diag

// Code says what kind of thing a Diagnostic is. It is finer than a condition's reason,
// and is no part of the API.
type Code string

// The codes of a request that failed.
const (
	RequestFailed    Code = "RequestFailed"
	PermissionDenied Code = "PermissionDenied"
	UnknownKind      Code = "UnknownKind"
)

// The codes of rendering a stage.
const (
	// WhenFailed is an error in the stage's condition.
	WhenFailed Code = "WhenFailed"
	// VariableFailed is an error in a variable of the Composition.
	VariableFailed Code = "VariableFailed"
	// ExpanderFailed has the expander's error as its Cause.
	ExpanderFailed      Code = "ExpanderFailed"
	ExpanderWaiting     Code = "ExpanderWaiting"
	ExpanderUnavailable Code = "ExpanderUnavailable"
	NoRenderSlot        Code = "NoRenderSlot"
	LimitExceeded       Code = "LimitExceeded"
	// StatusFieldAbsent is a wait for a status field, and UnknownStatusField a read of one that the
	// object's schema excludes. The Cause of both is the error of the expander or the condition.
	StatusFieldAbsent  Code = "StatusFieldAbsent"
	UnknownStatusField Code = "UnknownStatusField"
	// InvalidManifest has a line of the rendered text as its Position, if it has one.
	InvalidManifest Code = "InvalidManifest"
	InvalidObject   Code = "InvalidObject"
	DuplicateObject Code = "DuplicateObject"
	DuplicateValue  Code = "DuplicateValue"
	NotRepeatable   Code = "NotRepeatable"
	Injection       Code = "Injection"
)

// The codes of applying, checking and deleting children.
const (
	OwnershipConflict Code = "OwnershipConflict"
	FieldConflict     Code = "FieldConflict"
	ChildFailed       Code = "ChildFailed"
	ChildNotReady     Code = "ChildNotReady"
	ChildTerminating  Code = "ChildTerminating"
	NeedsApproval     Code = "NeedsApproval"
	ChangesRefused    Code = "ChangesRefused"
	// AwaitsHandOver is an object that a related facade still has, or a nested facade that waits for one.
	AwaitsHandOver Code = "AwaitsHandOver"
	// DeletionHeld is a label, a reader or a hand-over that keeps a facade or a child from going.
	DeletionHeld Code = "DeletionHeld"
)

// The codes of the graph of stages.
const (
	InvalidDependsOn Code = "InvalidDependsOn"
	// MissingDependsOn is a read of the values of a stage that is not an ancestor.
	MissingDependsOn Code = "MissingDependsOn"
	InvalidTimeout   Code = "InvalidTimeout"
	StageTimedOut    Code = "StageTimedOut"
)

// The codes of an output. The Path names it.
const (
	OutputFailed  Code = "OutputFailed"
	OutputWaiting Code = "OutputWaiting"
	// OutputInvalid is a value that the facade's schema would refuse.
	OutputInvalid Code = "OutputInvalid"
)

// The codes of a facade whose stages do not run.
const (
	Paused              Code = "Paused"
	RevisionUnavailable Code = "RevisionUnavailable"
	HandingOver         Code = "HandingOver"
	InvalidHandOver     Code = "InvalidHandOver"
)

// The codes of compiling a Composition. The Path names the field. An expander that refuses
// its configuration is ExpanderFailed or ExpanderUnavailable, and a bad condition is WhenFailed.
const (
	InvalidSchema    Code = "InvalidSchema"
	InvalidStageName Code = "InvalidStageName"
	// UnresolvedStage is a stage whose expander or configuration object cannot be found or used.
	UnresolvedStage Code = "UnresolvedStage"
	// SchemaMismatch is a template that reads what the facade's schema does not have.
	SchemaMismatch       Code = "SchemaMismatch"
	InvalidReadinessRule Code = "InvalidReadinessRule"
	InvalidRollout       Code = "InvalidRollout"
	InvalidOnDelete      Code = "InvalidOnDelete"
	InvalidProtectIf     Code = "InvalidProtectIf"
	InvalidPatch         Code = "InvalidPatch"
	UnrunHook            Code = "UnrunHook"
	// NoNamespace is a field that needs the namespace of a cluster-scoped facade.
	NoNamespace Code = "NoNamespace"
)

// The codes of the commands that check a user's files without a cluster.
const (
	// MissingValue means that the files are in order, but only a cluster has a value.
	MissingValue Code = "MissingValue"
	// ObjectRefused is an object that the API server would refuse, and UnknownField one that
	// it would refuse for a field that its kind does not have.
	ObjectRefused Code = "ObjectRefused"
	UnknownField  Code = "UnknownField"
	// UnknownName is a variable or a stage that a template reads and no render has.
	UnknownName Code = "UnknownName"
	// NotChecked is something that the files do not say enough about.
	NotChecked Code = "NotChecked"
	// BroadPermission is a permission that is printed, and reaches further than the Composition.
	BroadPermission Code = "BroadPermission"
	// InvalidTestCase is an error in the file of a test, and TestFailed an expectation that is not met.
	InvalidTestCase Code = "InvalidTestCase"
	TestFailed      Code = "TestFailed"
)
