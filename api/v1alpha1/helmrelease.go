package v1alpha1

// HelmRelease records how far a stage with hooks: Run has come with the last change to its chart.
type HelmRelease struct {
	// Change is a digest of the chart, the release's name and namespace, and the redacted values.
	// +optional
	Change string `json:"change,omitempty"`
	// Revision is .Release.Revision. It is 1 for an install.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Revision int32 `json:"revision"`
	// Phase is the step that is under way.
	Phase HelmPhase `json:"phase"`
	// Succeeded lists the hooks of that phase that have run.
	// +optional
	// +listType=atomic
	Succeeded []ObjectReference `json:"succeeded,omitempty"`
	// Running is the hook that has been started, or has failed.
	// +optional
	Running *ObjectReference `json:"running,omitempty"`
	// Failure says why that hook has failed.
	// +optional
	Failure string `json:"failure,omitempty"`
	// Attempt identifies the Composition's revision and the facade's annotation resume at the
	// time of the failure. The phase starts again when one of them changes.
	// +optional
	Attempt string `json:"attempt,omitempty"`
	// DueOnDelete lists the events whose hooks have yet to run for the facade's deletion.
	// +optional
	// +listType=atomic
	DueOnDelete []string `json:"dueOnDelete,omitempty"`
}

// HelmPhase is a step of installing, upgrading or deleting a chart.
type HelmPhase string

// The phases, in order.
const (
	HelmPreHooks   HelmPhase = "PreHooks"
	HelmApplying   HelmPhase = "Applying"
	HelmPostHooks  HelmPhase = "PostHooks"
	HelmComplete   HelmPhase = "Complete"
	HelmPreDelete  HelmPhase = "PreDelete"
	HelmPostDelete HelmPhase = "PostDelete"
)
