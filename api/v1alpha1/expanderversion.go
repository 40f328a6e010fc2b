package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

func init() { register(&ExpanderVersion{}, &ExpanderVersionList{}) }

// Reasons of the conditions of an ExpanderVersion. One that cannot be used has
// ReasonValidationFailed.
const (
	// ReasonRegistered means that stages of the type are sent to the expander.
	ReasonRegistered = "Registered"
	// ReasonBuiltIn means that the built-in expander of the type is used in its place.
	ReasonBuiltIn = "BuiltIn"
)

// ExpanderVersion registers a gRPC expander. The one named composition-<type> in
// the namespace composition-system serves the stages of that type.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Latest",type=string,JSONPath=`.status.versionMap.latest`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ExpanderVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where the expander is, and how to reach it.
	Spec ExpanderVersionSpec `json:"spec"`
	// Status gives the address of each version.
	// +optional
	Status ExpanderVersionStatus `json:"status,omitzero"`
}

// ExpanderVersionList is a list of ExpanderVersions.
//
// +kubebuilder:object:root=true
type ExpanderVersionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ExpanderVersion `json:"items"`
}

// ExpanderType says how an expander is run.
//
// +kubebuilder:validation:Enum=job;grpc
type ExpanderType string

// The expander types.
const (
	ExpanderTypeJob  ExpanderType = "job"
	ExpanderTypeGRPC ExpanderType = "grpc"
)

// ExpanderVersionSpec says where an expander is, and how to reach it.
type ExpanderVersionSpec struct {
	// Type must be set to grpc. The default, job, is that of KCC Compositions, and
	// is refused in the status.
	// +optional
	// +kubebuilder:default=job
	Type ExpanderType `json:"type,omitempty"`
	// ValidVersions lists the versions that a stage may ask for, besides latest,
	// which is the highest. Without an endpoint there must be one at least, and
	// v1.2.3 is reached at composition-<type>-v1-2-3:8443.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:items:MinLength=1
	ValidVersions []string `json:"validVersions,omitempty"`
	// Endpoint is the host and port that serve every version. With it, this
	// expander also replaces a built-in one of the same type.
	// +optional
	// +kubebuilder:validation:MaxLength=260
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9][-A-Za-z0-9.]*|\[[0-9A-Fa-f:.]+\]):[1-9][0-9]{0,4}$`
	Endpoint string `json:"endpoint,omitempty"`
	// TLS, if set, encrypts the calls and verifies the expander's certificate.
	// +optional
	TLS *ExpanderTLS `json:"tls,omitempty"`
	// Config is the kind of the objects that a stage's configref names.
	// +optional
	Config *ExpanderConfigKind `json:"config,omitempty"`
	// Image records the expander's image, for information. Segue does not run it.
	// +optional
	Image string `json:"image,omitempty"`
	// ImageRegistry records where the image is kept, for information.
	// +optional
	ImageRegistry string `json:"imageRegistry,omitempty"`
}

// ExpanderTLS says how Segue and an expander authenticate each other.
type ExpanderTLS struct {
	// SecretName names a Secret in the same namespace. Its ca.crt, if present,
	// replaces the system's certificate authorities. Its tls.crt and tls.key, if
	// present, are Segue's client certificate. Changes to it take effect at once.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	SecretName string `json:"secretName,omitempty"`
	// ServerName is the name that the expander's certificate must have. By
	// default it is the host of the address.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServerName string `json:"serverName,omitempty"`
}

// ExpanderConfigKind names the kind of an expander's configuration objects.
type ExpanderConfigKind struct {
	// Group is the API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`
	// Version is the API version, by default the one that the server prefers.
	// +optional
	Version string `json:"version,omitempty"`
	// Kind is the kind.
	Kind string `json:"kind"`
}

// ExpanderVersionStatus says whether stages can use an ExpanderVersion.
type ExpanderVersionStatus struct {
	// VersionMap gives the address of each version, and of latest.
	// +optional
	VersionMap map[string]string `json:"versionMap,omitempty"`
	// Conditions are Ready and, while there is an error, Error. They describe this object and
	// its Secret. Whether the expander answers shows on the Compositions and facades that use
	// it.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:items:XValidation:rule="self.lastTransitionTime.getFullYear() > 0",message="lastTransitionTime must have the form 2006-01-02T15:04:05Z"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
