package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func init() { register(&Approval{}, &ApprovalList{}) }

// Approval approves, once, the pending changes of a Plan in its namespace. Whoever may
// create one may approve.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.spec.plan`
// +kubebuilder:printcolumn:name="Digest",type=string,JSONPath=`.spec.digest`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Approval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the changes.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="an Approval is immutable: create another"
	Spec ApprovalSpec `json:"spec"`
	// Status says what has become of the Approval.
	// +optional
	Status ApprovalStatus `json:"status,omitzero"`
}

// ApprovalList is a list of Approvals.
//
// +kubebuilder:object:root=true
type ApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Approval `json:"items"`
}

// ApprovalSpec names the changes that are approved.
type ApprovalSpec struct {
	// Plan is the name of the Plan.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Plan string `json:"plan"`
	// Digest is the Plan's status.pendingApproval.digest.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest"`
}

// ApprovalStatus says what has become of an Approval.
type ApprovalStatus struct {
	// Phase is Used, or NoMatch if the Plan has no pending changes with that digest.
	// +optional
	Phase ApprovalPhase `json:"phase,omitempty"`
}

// ApprovalPhase is what has become of an Approval.
type ApprovalPhase string

// The phases of an Approval.
const (
	ApprovalUsed    ApprovalPhase = "Used"
	ApprovalNoMatch ApprovalPhase = "NoMatch"
)

// ApprovalPolicy says which changes wait for an Approval.
//
// +kubebuilder:validation:Enum=Never;DataLoss;Destructive;Always
type ApprovalPolicy string

// The approval policies.
const (
	ApprovalNever       ApprovalPolicy = "Never"
	ApprovalDataLoss    ApprovalPolicy = "DataLoss"
	ApprovalDestructive ApprovalPolicy = "Destructive"
	ApprovalAlways      ApprovalPolicy = "Always"
)

// Change is one thing that is to be done to an object.
type Change struct {
	ObjectReference `json:",inline"`

	// Action is Create, Adopt, Update, Replace or Delete.
	Action ChangeAction `json:"action"`
	// Digest binds an approval to the content of the change, and is only to be compared for
	// equality. For a Delete it is the UID of the object, so a later one of that name is not
	// covered. For the other actions it is a hash of the manifest without Secret values, or
	// empty for an object that is created only once.
	// +optional
	Digest string `json:"digest,omitempty"`
}

// ChangeAction is what a Change does.
type ChangeAction string

// The actions of a Change.
const (
	ChangeCreate  ChangeAction = "Create"
	ChangeAdopt   ChangeAction = "Adopt"
	ChangeUpdate  ChangeAction = "Update"
	ChangeReplace ChangeAction = "Replace"
	ChangeDelete  ChangeAction = "Delete"
)

// PendingApproval is the changes of a stage that need approval.
type PendingApproval struct {
	// Stage is the stage that waits.
	Stage string `json:"stage"`
	// Digest is what an Approval has to name. A digest is never reused.
	Digest string `json:"digest"`
	// Changes lists what needs approval.
	// +listType=atomic
	Changes []Change `json:"changes"`
	// Manifest is what the stage now renders, to compare with the Plan's spec. It is
	// left out if it is large.
	// +optional
	Manifest string `json:"manifest,omitempty"`
}

// PlanApproval is what has been approved for a facade.
type PlanApproval struct {
	// Count counts the Approvals that have been used.
	Count int64 `json:"count"`
	// Last is the UID of the last one.
	// +optional
	Last types.UID `json:"last,omitempty"`
	// Settled is the last value of basis at which every stage was healthy. While basis has
	// that value, a child that someone deletes is restored without approval.
	// +optional
	Settled string `json:"settled,omitempty"`
	// Basis identifies the facade's generation and the revision that the changes
	// were approved for.
	// +optional
	Basis string `json:"basis,omitempty"`
	// Changes lists what is approved, until the facade is Ready or the basis changes.
	// +optional
	// +listType=atomic
	Changes []Change `json:"changes,omitempty"`
}
