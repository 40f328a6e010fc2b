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
	// ExpanderFailed has the expander's error as its Cause.
	ExpanderFailed      Code = "ExpanderFailed"
	ExpanderWaiting     Code = "ExpanderWaiting"
	ExpanderUnavailable Code = "ExpanderUnavailable"
	NoRenderSlot        Code = "NoRenderSlot"
	LimitExceeded       Code = "LimitExceeded"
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
)
