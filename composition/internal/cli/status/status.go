// Package status describes a facade for a person: its stages, their objects, the
// facades among those, and the one thing that blocks it.
//
// All its data comes from Plans and from facades' conditions, in which Secret values are
// redacted. It reads no child that is not a facade. Its JSON is what segue status -o json
// prints.
package status

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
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
	Pruning    State = "Pruning"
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
	// Stage is the one at which the last reconcile stopped.
	Stage   string                          `json:"stage,omitempty"`
	Stages  []Stage                         `json:"stages,omitempty"`
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
	// PendingApproval is without its manifest.
	PendingApproval *v1alpha1.PendingApproval `json:"pendingApproval,omitempty"`
	Blocker         *Blocker                  `json:"blocker,omitempty"`
	// Hidden says why the stages cannot be shown.
	Hidden string `json:"hidden,omitempty"`
}

// Stage is one stage of a facade.
type Stage struct {
	Name    string   `json:"name"`
	State   State    `json:"state"`
	Objects []Object `json:"objects,omitempty"`
}

// Object is a child.
type Object struct {
	v1alpha1.ObjectReference

	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
	// Facade is set if the child is one.
	Facade *Facade `json:"facade,omitempty"`
}

// Blocker is the innermost cause for which a facade is not Ready.
type Blocker struct {
	// Facade is the one that has the cause: the root, or one nested in it.
	Facade v1alpha1.ObjectReference `json:"facade"`
	Stage  string                   `json:"stage,omitempty"`
	// Object is set if the cause lies in one.
	Object  *v1alpha1.ObjectReference `json:"object,omitempty"`
	Reason  string                    `json:"reason,omitempty"`
	Message string                    `json:"message"`
}
