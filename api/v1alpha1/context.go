package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&Context{}, &ContextList{}) }

// Context holds settings for all the facades of a namespace. Their stages see
// the one named "context".
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Project",type=string,JSONPath=`.spec.project`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Context struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the settings.
	// +optional
	Spec ContextSpec `json:"spec"`
	// Status is empty.
	// +optional
	Status ContextStatus `json:"status,omitzero"`
}

// ContextList is a list of Contexts.
//
// +kubebuilder:object:root=true
type ContextList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Context `json:"items"`
}

// ContextSpec holds the settings of a namespace.
type ContextSpec struct {
	// Project is the cloud project of the namespace.
	// +optional
	Project string `json:"project,omitempty"`
	// Values are free-form settings.
	// +optional
	Values map[string]apiextensionsv1.JSON `json:"values,omitempty"`
}

// ContextStatus is empty.
type ContextStatus struct{}
