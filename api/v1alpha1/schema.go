package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// Schema defines a facade kind.
type Schema struct {
	// Group is the API group of the kind.
	// +optional
	// +kubebuilder:default=facade.compositions.google.com
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="group is immutable: make a new Composition"
	Group string `json:"group,omitempty"`
	// APIVersion is the version of the kind, without the group.
	// +optional
	// +kubebuilder:default=v1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="apiVersion is immutable: make a new Composition"
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the name of the kind.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="kind is immutable: make a new Composition"
	Kind string `json:"kind"`
	// Spec gives the fields of the facade's spec, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Spec *apiextensionsv1.JSON `json:"spec,omitempty"`
	// Status gives the types of outputs in the facade's status, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Status *apiextensionsv1.JSON `json:"status,omitempty"`
	// Validation lists CEL conditions that the facade's spec, as self, must meet.
	// +optional
	// +listType=atomic
	Validation []string `json:"validation,omitempty"`
}
