package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&CompositionRevision{}, &CompositionRevisionList{}) }

// CompositionRevision is one valid content of a Composition, with the configurations
// that it referred to. It is named from a hash of its spec. Only Segue may write it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:selectablefield:JSONPath=`.spec.composition`
// +kubebuilder:printcolumn:name="Composition",type=string,JSONPath=`.spec.composition`
// +kubebuilder:printcolumn:name="Sequence",type=integer,JSONPath=`.rollout.sequence`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.rollout.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CompositionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the content. It never changes.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a revision is immutable: edit its Composition"
	Spec CompositionRevisionSpec `json:"spec"`
	// Rollout is the state of the revision's last rollout.
	Rollout RolloutState `json:"rollout"`
}

// CompositionRevisionList is a list of CompositionRevisions.
//
// +kubebuilder:object:root=true
type CompositionRevisionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CompositionRevision `json:"items"`
}

// CompositionRevisionSpec is the content of a revision.
type CompositionRevisionSpec struct {
	// Composition names the Composition.
	Composition string `json:"composition"`
	// CRD names the CRD of its facades.
	CRD string `json:"crd"`

	Content `json:",inline"`

	// Resolved holds what the stages referred to, for those that refer to anything.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Resolved []ResolvedStage `json:"resolved,omitempty"`
}

// ResolvedStage is what one stage referred to when its revision was made.
type ResolvedStage struct {
	// Name is the name of the stage.
	Name string `json:"name"`
	// Configuration is the object that its configref named, without status.
	// +optional
	Configuration *apiextensionsv1.JSON `json:"configuration,omitempty"`
	// Digest identifies what the stage fetched, such as a chart.
	// +optional
	Digest string `json:"digest,omitempty"`
}

// PlanRevision is the revision that a facade is on, or on its way to.
type PlanRevision struct {
	// Desired names the revision.
	Desired string `json:"desired"`
	// From names the one that was installed when the move began.
	// +optional
	From string `json:"from,omitempty"`
	// Sequence is that of the rollout which admitted the facade, if one did.
	// +optional
	Sequence int64 `json:"sequence,omitempty"`
	// WasUnready says that the facade was not Ready before it left that revision,
	// so a failure is not held against the new one.
	// +optional
	WasUnready bool `json:"wasUnready,omitempty"`
}
