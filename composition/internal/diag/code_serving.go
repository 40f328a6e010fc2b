package diag

// The codes of a Composition or a Facade whose edit does not take effect.
const (
	// CRDConflict is a CRD that Segue did not make, or that another object defines.
	CRDConflict    Code = "CRDConflict"
	CRDTerminating Code = "CRDTerminating"
	// CRDNotWritten is a CRD that cannot be made from the schema, or that the API server refuses.
	CRDNotWritten Code = "CRDNotWritten"
	// BreakingChange is an edit that would harm existing facades.
	BreakingChange Code = "BreakingChange"
	// KindTaken is a kind that another Composition serves.
	KindTaken Code = "KindTaken"
	// SpecDoesNotCompile sums up all that the compiler has found wrong.
	SpecDoesNotCompile Code = "SpecDoesNotCompile"
	VersionReused      Code = "VersionReused"
)
