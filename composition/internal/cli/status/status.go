// Package status describes a facade for a person: the graph of its stages, their objects, the
// facades among those, and everything that blocks it.
//
// Its data comes from Plans and from facades' conditions, in which Secret values are
// redacted. It reads a child that is not a facade only if the child is unhealthy, to ask the
// package pods why. Its JSON is what segue status -o json prints, so fields may only be added.
package status

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/status/pods"
)

// State is the health of a facade, a stage or an object, in one word.
type State string

// The states.
const (
	Ready      State = "Ready"
	Waiting    State = "Waiting"
	Failed     State = "Failed"
	Paused     State = "Paused"
	Deleting   State = "Deleting"
	Gone       State = "Gone"
	Healthy    State = "Healthy"
	Unhealthy  State = "Unhealthy"
	Missing    State = "Missing"
	Drifted    State = "Drifted"
	Pruning    State = "Pruning"
	Skipped    State = "Skipped"
	NotReached State = "NotReached"
	Unknown    State = "Unknown"
)

// Facade is the root of a tree, or of a branch.
type Facade struct {
	v1alpha1.ObjectReference

	State             State       `json:"state"`
	Reason            string      `json:"reason,omitempty"`
	Message           string      `json:"message,omitempty"`
	Created           metav1.Time `json:"created,omitzero"`
	Composition       string      `json:"composition,omitempty"`
	Plan              string      `json:"plan,omitempty"`
	InstalledRevision string      `json:"installedRevision,omitempty"`
	DesiredRevision   string      `json:"desiredRevision,omitempty"`
	// Protected says that the facade has the label that refuses its deletion.
	Protected bool `json:"protected,omitempty"`
	// Stage is the first one that blocks.
	Stage   string                          `json:"stage,omitempty"`
	Stages  []Stage                         `json:"stages,omitempty"`
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
	// PendingApproval is without its manifest.
	PendingApproval *v1alpha1.PendingApproval `json:"pendingApproval,omitempty"`
	// Blocker is the innermost cause of Reason.
	Blocker *Blocker `json:"blocker,omitempty"`
	// Blockers lists the facade's own blockers, and then those of the facades nested in it.
	Blockers []Blocker `json:"blockers,omitempty"`
	// Hidden says why the stages cannot be shown.
	Hidden string `json:"hidden,omitempty"`
	// Unread says what could not be read in the search for the causes of Pods. Only the root
	// has it.
	Unread []string `json:"unread,omitempty"`

	// own is Blockers without those of nested facades.
	own []Blocker
}

// Stage is one stage of a facade.
type Stage struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// OnDelete says that the stage runs when the facade is deleted.
	OnDelete bool `json:"onDelete,omitempty"`
	// DependsOn is nil if the stage depends on every earlier one.
	DependsOn *[]string `json:"dependsOn,omitempty"`
	// HeldBackBy names the stages that keep this one from moving forward.
	HeldBackBy []string `json:"heldBackBy,omitempty"`
	Objects    []Object `json:"objects,omitempty"`

	// manifest is what the stage rendered, with Secret values redacted.
	manifest string
}

// Object is a child.
type Object struct {
	v1alpha1.ObjectReference

	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	// Facade is set if the child is one.
	Facade *Facade `json:"facade,omitempty"`
	// Causes says why the Pods of an unhealthy workload are not ready.
	Causes []pods.Cause `json:"causes,omitempty"`
}

// Blocker is one cause for which a facade is not Ready.
type Blocker struct {
	// Facade is the one that has the cause: the root, or one nested in it.
	Facade v1alpha1.ObjectReference `json:"facade"`
	Stage  string                   `json:"stage,omitempty"`
	// Object is set if the cause lies in one.
	Object  *v1alpha1.ObjectReference `json:"object,omitempty"`
	Reason  string                    `json:"reason,omitempty"`
	Message string                    `json:"message"`
	// Failed says that someone has to act.
	Failed bool `json:"failed,omitempty"`
	// HoldsBack names the stages that do not move forward because of this one.
	HoldsBack []string `json:"holdsBack,omitempty"`
	// Since is when a stage that has a timeout began to wait.
	Since *metav1.MicroTime `json:"since,omitempty"`

	// relayed says that the stage waits only for nested facades, whose blockers say why.
	relayed bool
}
