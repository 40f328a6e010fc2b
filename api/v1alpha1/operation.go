package v1alpha1

// Operation holds the fields of a Composition that say how its facades are run,
// not what they render. A change to one makes no revision, and holds for every
// facade at once, even while the stages are not valid.
type Operation struct {
	// Adoption says what becomes of a rendered object that exists already. With
	// Never, the default, it is left untouched. With IfUnowned it becomes a child,
	// to be deleted like any other, unless another Plan or a controller owns it.
	// +optional
	Adoption Adoption `json:"adoption,omitempty"`
	// TakeOverFrom names a controller that has been stopped, and whose work this Composition
	// continues. With kro, it takes the CRD that kro made for its kind, and each instance
	// keeps the children that kro made for it.
	// +optional
	TakeOverFrom Predecessor `json:"takeOverFrom,omitempty"`
	// DeletionPolicy says what becomes of the children of a deleted facade. With
	// Delete, the default, they are deleted. With Orphan they stay, released.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// ServiceAccount is the account whose permissions apply to children and to what getters
	// read. Without it, Segue's own do.
	// +optional
	ServiceAccount *ServiceAccountRef `json:"serviceAccount,omitempty"`
	// Paused stops all applying and pruning. Deletion still works.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Approval says which changes to children wait for an Approval: with Never, the
	// default, none; with DataLoss, prunes and replacements of what may hold data; with
	// Destructive, all prunes and replacements; with Always, every change.
	// +optional
	Approval ApprovalPolicy `json:"approval,omitempty"`
	// ProtectIf is a CEL condition over the facade and its Context. While it holds, or cannot
	// be evaluated, the facade has the label that refuses its deletion.
	// +optional
	ProtectIf string `json:"protectIf,omitempty"`
	// RevisionHistoryLimit is how many revisions are kept beside the current one,
	// 10 by default. Older ones go unless a facade runs or selects them.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`
	// Rollout moves facades to a new revision in waves. Without it, all move at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Adoption says what becomes of a rendered object that exists already.
//
// +kubebuilder:validation:Enum=Never;IfUnowned
type Adoption string

// The adoption policies.
const (
	AdoptionNever     Adoption = "Never"
	AdoptionIfUnowned Adoption = "IfUnowned"
)

// Predecessor is a controller from which a Composition can take over.
//
// +kubebuilder:validation:Enum=kro
type Predecessor string

// PredecessorKro is kro, the Kube Resource Orchestrator.
const PredecessorKro Predecessor = "kro"

// DeletionPolicy says what becomes of the children of a deleted facade.
//
// +kubebuilder:validation:Enum=Delete;Orphan
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyDelete DeletionPolicy = "Delete"
	DeletionPolicyOrphan DeletionPolicy = "Orphan"
)

// ServiceAccountRef names a ServiceAccount.
type ServiceAccountRef struct {
	// Name is the name of the account.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// Namespace is its namespace, the facade's by default.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
}
