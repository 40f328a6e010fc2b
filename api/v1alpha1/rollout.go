package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout says how facades move to a new revision.
type Rollout struct {
	// Waves go one after the other. A facade is in the first that selects it. All
	// the others are in a last wave, named rest.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Waves []Wave `json:"waves,omitempty"`
	// MaxInProgress is how many facades may be in progress at a time: a number, or a
	// percentage of those that follow the rollout, rounded up. The default is 100%.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self > 0",message="maxInProgress must be at least 1"
	// +kubebuilder:validation:XValidation:rule="type(self) != int || self <= 2147483647",message="maxInProgress must be at most 2147483647: write 100% for no limit"
	MaxInProgress *intstr.IntOrString `json:"maxInProgress,omitempty"`
	// ProgressDeadline is how long a facade may take to become Ready before it
	// counts as a failure, 10m by default.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,2}$`
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="progressDeadline must be more than zero"
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`
	// MaxFailures is how many facades may fail without stopping the rollout.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	MaxFailures int32 `json:"maxFailures,omitempty"`
	// OnFailure says what happens beyond maxFailures. With Halt, the default, no
	// more facades move, but for any that failed by not beginning. With Rollback,
	// those that have moved return.
	// +optional
	OnFailure FailurePolicy `json:"onFailure,omitempty"`
	// Paused lets no more facades move. All keep running on their revisions.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Wave is a group of facades that moves before the next.
type Wave struct {
	// Name identifies the wave in status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// Selector selects facades by their labels.
	Selector metav1.LabelSelector `json:"selector"`
	// Soak is how long the wave must stay Ready before the next begins.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,2}$`
	Soak *metav1.Duration `json:"soak,omitempty"`
}

// FailurePolicy says what a rollout does when too many facades fail.
//
// +kubebuilder:validation:Enum=Halt;Rollback
type FailurePolicy string

// The failure policies.
const (
	OnFailureHalt     FailurePolicy = "Halt"
	OnFailureRollback FailurePolicy = "Rollback"
)

// RolloutPhase is the state of a rollout. It is also the reason of the condition
// RolledOut.
type RolloutPhase string

// The phases.
const (
	RolloutProgressing RolloutPhase = "Progressing"
	RolloutSoaking     RolloutPhase = "Soaking"
	RolloutPaused      RolloutPhase = "Paused"
	RolloutHalted      RolloutPhase = "Halted"
	RolloutRolledBack  RolloutPhase = "RolledBack"
	RolloutComplete    RolloutPhase = "Complete"
	// RolloutSuperseded means that another revision came before the rollout ended.
	RolloutSuperseded RolloutPhase = "Superseded"
)

// RolloutState is the part of a rollout that has to outlast a restart or a restore.
type RolloutState struct {
	// Sequence counts the Composition's rollouts. The revision with the highest
	// is the current one.
	Sequence int64 `json:"sequence"`
	// Generation is that of the Composition when the rollout began.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Phase is Progressing, Soaking, Paused, Halted, RolledBack, Complete or Superseded.
	Phase RolloutPhase `json:"phase"`
	// Completed is the sequence at which the revision last completed a rollout. New
	// facades start on the revision with the highest.
	// +optional
	Completed int64 `json:"completed,omitempty"`
	// Started is when the rollout began, or was last resumed.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$`
	// +kubebuilder:validation:XValidation:rule="self.getFullYear() > 0",message="must have the form 2006-01-02T15:04:05.000000Z"
	Started metav1.MicroTime `json:"started,omitzero"`
	// Resumed is the value of the Composition's resume annotation at that time.
	// +optional
	Resumed string `json:"resumed,omitempty"`
	// WavesDone names the waves that have soaked.
	// +optional
	// +listType=atomic
	WavesDone []string `json:"wavesDone,omitempty"`
	// SoakingSince is when the present wave became Ready.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$`
	// +kubebuilder:validation:XValidation:rule="self.getFullYear() > 0",message="must have the form 2006-01-02T15:04:05.000000Z"
	SoakingSince *metav1.MicroTime `json:"soakingSince,omitempty"`
	// FirstSoakingSince is when the wave first became Ready. It differs from soakingSince if a
	// loss of Ready has restarted the soak.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$`
	// +kubebuilder:validation:XValidation:rule="self.getFullYear() > 0",message="must have the form 2006-01-02T15:04:05.000000Z"
	FirstSoakingSince *metav1.MicroTime `json:"firstSoakingSince,omitempty"`
	// Admitted lists the facades that may start to move, until their Plans have a status for
	// the revision. A pause or a halt holds back those that have not begun.
	// +optional
	// +listType=atomic
	Admitted []Admission `json:"admitted,omitempty"`
	// Failures lists the facades that have failed and have not become Ready since.
	// +optional
	// +listType=atomic
	Failures []FacadeFailure `json:"failures,omitempty"`
}

// FacadeName names a facade of a known kind.
type FacadeName struct {
	// Namespace is empty for a cluster-scoped facade.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the facade's name.
	Name string `json:"name"`
}

// Admission lets one facade move.
type Admission struct {
	FacadeName `json:",inline"`

	// Since is when it was admitted.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$`
	// +kubebuilder:validation:XValidation:rule="self.getFullYear() > 0",message="must have the form 2006-01-02T15:04:05.000000Z"
	Since metav1.MicroTime `json:"since"`
}

// FacadeFailure is a facade that has failed on a revision.
type FacadeFailure struct {
	FacadeName `json:",inline"`

	// Message is the cause. Only the first few failures have one.
	// +optional
	Message string `json:"message,omitempty"`
}

// RolloutStatus says how far a revision has come.
type RolloutStatus struct {
	// Phase is Progressing, Soaking, Paused, Halted, RolledBack or Complete.
	Phase RolloutPhase `json:"phase"`
	// Wave names the wave that the rollout is at, until it is complete.
	// +optional
	Wave string `json:"wave,omitempty"`
	// Waves counts the facades of each wave. Those that are paused or select
	// another revision are in none.
	// +optional
	// +listType=atomic
	Waves []WaveStatus `json:"waves,omitempty"`
	// Failures lists the first facades that have failed.
	// +optional
	// +listType=atomic
	Failures []FacadeFailure `json:"failures,omitempty"`
}

// WaveStatus counts the facades of one wave.
type WaveStatus struct {
	// Name is the wave's name.
	Name string `json:"name"`
	// Total counts them all.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Total int32 `json:"total"`
	// Updated counts those that have moved.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Updated int32 `json:"updated"`
	// InProgress counts those that are moving.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	InProgress int32 `json:"inProgress"`
	// Failed counts those that have failed.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Failed int32 `json:"failed"`
	// Excused counts those that are not Ready, and were not before they moved. They do not
	// count as failures.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Excused int32 `json:"excused"`
}
