package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func init() { register(&CELConfiguration{}, &CELConfigurationList{}) }

// CELConfiguration holds objects with CEL expressions that cel stages can refer to.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="First Resource",type=string,JSONPath=`.spec.resources[0].name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CELConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the objects to render.
	Spec CELConfigurationSpec `json:"spec"`
	// Status is empty: errors show on the Compositions that use the configuration.
	// +optional
	Status CELConfigurationStatus `json:"status,omitzero"`
}

// CELConfigurationList is a list of CELConfigurations.
//
// +kubebuilder:object:root=true
type CELConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CELConfiguration `json:"items"`
}

// CELConfigurationSpec holds the objects that a cel stage renders.
type CELConfigurationSpec struct {
	// Resources are rendered in order.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=2000
	Resources []CELResource `json:"resources"`
}

// CELResource renders one object, or one for each item of a list or map.
type CELResource struct {
	// Name identifies the resource in messages. It is not the object's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Definition is the object, with CEL expressions as ${...} in its strings
	// and keys. A string that is one expression keeps the expression's type,
	// and an absent optional there omits the field. $${...} is a literal ${...}.
	// +kubebuilder:pruning:PreserveUnknownFields
	Definition runtime.RawExtension `json:"definition"`
	// Template is ignored. It is accepted so that manifests written for KCC
	// Compositions apply unchanged.
	// +optional
	Template string `json:"template,omitempty"`
	// When is a CEL condition; if it is false, the object is not rendered. With
	// forEach it is evaluated for each item, and sees the loop's variables.
	// +optional
	When string `json:"when,omitempty"`
	// ForEach renders the definition once for each item of a list or map.
	// +optional
	ForEach *CELForEach `json:"forEach,omitempty"`
}

// CELForEach is a loop over a list, or over a map in the order of its keys.
type CELForEach struct {
	// In is a CEL expression that gives the list or map. Null or an absent
	// optional gives no items.
	// +kubebuilder:validation:MinLength=1
	In string `json:"in"`
	// As names the variable that holds the list's item or the map's value. The
	// default is item.
	// +optional
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	As string `json:"as,omitempty"`
	// KeyAs, if set, names a variable that holds the index in the list, from 0,
	// or the key in the map.
	// +optional
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	KeyAs string `json:"keyAs,omitempty"`
}

// CELConfigurationStatus is empty.
type CELConfigurationStatus struct{}
