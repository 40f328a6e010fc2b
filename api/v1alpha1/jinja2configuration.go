package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { register(&Jinja2Configuration{}, &Jinja2ConfigurationList{}) }

// Jinja2Configuration holds a template that jinja2 stages can refer to.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Jinja2Configuration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the template.
	Spec Jinja2Template `json:"spec"`
	// Status is empty: errors show on the Compositions that use the template.
	// +optional
	Status Jinja2ConfigurationStatus `json:"status,omitzero"`
}

// Jinja2ConfigurationList is a list of Jinja2Configurations.
//
// +kubebuilder:object:root=true
type Jinja2ConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Jinja2Configuration `json:"items"`
}

// Jinja2Template holds a Jinja template.
type Jinja2Template struct {
	// Template renders to a stream of YAML objects.
	Template string `json:"template"`
}

// Jinja2ConfigurationStatus is empty.
type Jinja2ConfigurationStatus struct{}
