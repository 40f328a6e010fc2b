package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&Facade{}, &FacadeList{}) }

// Facade makes a CRD, for a Composition's inputAPIGroup to name. Despite its name it
// is not a facade: facades are the objects of that CRD. The CRD stays when the Facade
// is deleted.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.facadeKind`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Facade struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes the kind to make.
	Spec FacadeSpec `json:"spec"`
	// Status says whether the CRD was made.
	// +optional
	Status FacadeStatus `json:"status,omitzero"`
}

// FacadeList is a list of Facades.
//
// +kubebuilder:object:root=true
type FacadeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Facade `json:"items"`
}

// FacadeSpec describes a kind in the group facade.compositions.google.com, at v1.
type FacadeSpec struct {
	// FacadeKind is the name of the kind.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$`
	FacadeKind string `json:"facadeKind"`
	// OpenAPIV3Schema is the schema of the kind's spec. It wins over simpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	OpenAPIV3Schema *apiextensionsv1.JSON `json:"openAPIV3Schema,omitempty"`
	// SimpleSchema gives the kind's fields in SimpleSchema.
	// +optional
	SimpleSchema *SimpleSchema `json:"simpleSchema,omitempty"`
}

// SimpleSchema gives the fields of a kind in SimpleSchema.
type SimpleSchema struct {
	// Spec gives the fields of the spec.
	// +optional
	// +kubebuilder:validation:Type=object
	Spec *apiextensionsv1.JSON `json:"spec,omitempty"`
	// Status gives the types of outputs in the status.
	// +optional
	// +kubebuilder:validation:Type=object
	Status *apiextensionsv1.JSON `json:"status,omitempty"`
	// Required lists the fields of the spec that must be set.
	// +optional
	// +listType=atomic
	Required []string `json:"required,omitempty"`
}

// FacadeStatus says whether a Facade's CRD was made.
type FacadeStatus struct {
	// Conditions are Ready and, while there is an error, Error.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:items:XValidation:rule="self.lastTransitionTime.getFullYear() > 0",message="lastTransitionTime must have the form 2006-01-02T15:04:05Z"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
