package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&GetterConfiguration{}, &GetterConfigurationList{}) }

// GetterConfiguration names fields of live objects that getter stages pass on
// to later stages.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="First Source",type=string,JSONPath=`.spec.valuesFrom[0].name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GetterConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says what to read.
	// +optional
	Spec GetterConfigurationSpec `json:"spec,omitzero"`
	// Status is empty: errors show on the Compositions that use the configuration.
	// +optional
	Status GetterConfigurationStatus `json:"status,omitzero"`
}

// GetterConfigurationList is a list of GetterConfigurations.
//
// +kubebuilder:object:root=true
type GetterConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GetterConfiguration `json:"items"`
}

// GetterConfigurationSpec says what a getter stage reads.
type GetterConfigurationSpec struct {
	// ValuesFrom lists the objects to read. The stage waits until all of them
	// and all their fields without a default are there.
	// +optional
	// +listType=atomic
	ValuesFrom []GetterSource `json:"valuesFrom,omitempty"`
}

// GetterSource is one object, or those that a selector matches, and the fields
// to take from each.
type GetterSource struct {
	// Name is the key under values at which later stages find the fields: a map,
	// or with a selector a list of maps, sorted by the objects' names. It must be
	// unique.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// ResourceRef says which objects to read.
	ResourceRef GetterResourceRef `json:"resourceRef"`
	// FieldRef lists the fields to take. With none, the stage only waits for
	// the object to exist.
	// +optional
	// +listType=atomic
	FieldRef []GetterFieldRef `json:"fieldRef,omitempty"`
}

// GetterResourceRef names an object, or selects objects by their labels. The
// name, its suffix, the namespace and the selector's values may hold CEL in
// ${...}, over the variables of the stage and the sources listed earlier.
//
// +kubebuilder:validation:XValidation:rule="!has(self.selector) || !has(self.name) && !has(self.nameSuffix)",message="selector cannot be combined with name or nameSuffix"
// +kubebuilder:validation:XValidation:rule="!has(self.minMatches) || has(self.selector)",message="minMatches needs a selector"
type GetterResourceRef struct {
	// Group is the API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`
	// Version is the API version. The default is the one the server prefers.
	// +optional
	Version string `json:"version,omitempty"`
	// Resource is the plural of the kind. It is ignored, and accepted so that
	// manifests written for KCC Compositions apply unchanged.
	// +optional
	Resource string `json:"resource,omitempty"`
	// Kind is the kind of the object.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Namespace is where to look. The default is the facade's namespace, so a
	// cluster-scoped facade must name one. It is ignored for a cluster-scoped
	// kind. Whoever controls what a ${...} here reads chooses the namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the name of the object. The default is the facade's name followed
	// by nameSuffix.
	// +optional
	Name string `json:"name,omitempty"`
	// NameSuffix is appended to the facade's name. It is ignored if name is set.
	// +optional
	NameSuffix string `json:"nameSuffix,omitempty"`
	// Selector reads every object in the namespace whose labels match, in place
	// of one by name. An empty selector matches all of them.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// MinMatches makes the stage wait until the selector matches this many
	// objects. Without it, no match gives an empty list.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	MinMatches int32 `json:"minMatches,omitempty"`
	// Protect makes the deletion of the object wait until this facade is gone, or has stopped
	// reading it. The object must be a facade.
	// +optional
	Protect bool `json:"protect,omitempty"`
}

// GetterFieldRef takes one field of an object.
type GetterFieldRef struct {
	// Path leads to the field, as in .status.email, .spec.ports[0].port or
	// .metadata.labels["a.b/c"]. It may end on a map or a list.
	// +kubebuilder:validation:MinLength=1
	Path string `json:"path"`
	// As is the key under the source's name at which later stages find the
	// field. It must be unique within the source.
	// +kubebuilder:validation:MinLength=1
	As string `json:"as"`
	// Default is the value, of any type but null, to pass on in place of waiting
	// while the field is missing or null. If every field of a source has one, a
	// missing object gives the defaults too.
	// +optional
	Default *apiextensionsv1.JSON `json:"default,omitempty"`
}

// GetterConfigurationStatus is empty.
type GetterConfigurationStatus struct{}
