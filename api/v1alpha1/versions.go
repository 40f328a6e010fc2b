package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// AnnotationConversionData holds, on a facade, what the version in which it is read cannot
// express. Segue's conversion webhook writes it.
const AnnotationConversionData = "compositions.google.com/conversion-data"

// ReasonConversionFailed means that a facade does not convert to the version that its
// revision reads, or is not valid in it.
const ReasonConversionFailed = "ConversionFailed"

// PreviousVersion is a version of a facade kind that is served, and not stored.
//
// +kubebuilder:validation:XValidation:rule="!has(self.spec) || !has(self.openAPIV3Schema)",message="set spec or openAPIV3Schema, not both"
type PreviousVersion struct {
	// Name is the version, without the group.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Deprecated has the API server warn those who use the version.
	// +optional
	Deprecated bool `json:"deprecated,omitempty"`
	// Types names types for this version's spec and status, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Types *apiextensionsv1.JSON `json:"types,omitempty"`
	// Spec gives the fields of this version's spec, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Spec *apiextensionsv1.JSON `json:"spec,omitempty"`
	// OpenAPIV3Schema is the schema of this version's spec, in place of spec.
	// +optional
	// +kubebuilder:validation:Type=object
	OpenAPIV3Schema *apiextensionsv1.JSON `json:"openAPIV3Schema,omitempty"`
	// Status gives the types of outputs in this version's status, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Status *apiextensionsv1.JSON `json:"status,omitempty"`
	// Validation lists CEL conditions that this version's spec, as self, must meet.
	// +optional
	// +listType=atomic
	Validation []string `json:"validation,omitempty"`
	// Conversions say what becomes of each field that apiVersion does not have with the
	// same path and type.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Conversions []Conversion `json:"conversions,omitempty"`
}

// Conversion takes one field of a previous version to the current one, and back.
type Conversion struct {
	// From is the field in the previous version, such as spec.size.
	// +kubebuilder:validation:MinLength=1
	From string `json:"from"`
	// To is the field in the current version.
	// +optional
	To string `json:"to,omitempty"`
	// Up is CEL that gives the value of to. self is the value of from. Without it, the
	// value moves as it is.
	// +optional
	Up string `json:"up,omitempty"`
	// Down is CEL that gives the value of from. self is the value of to.
	// +optional
	Down string `json:"down,omitempty"`
	// Drop says that the current version has no such field. It stands in place of to.
	// +optional
	Drop bool `json:"drop,omitempty"`
}
