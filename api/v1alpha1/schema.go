package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// AnnotationAllowBreakingChanges lists with commas, on a Composition or a Facade,
// the paths of the fields whose change may lose data or invalidate facades.
const AnnotationAllowBreakingChanges = "compositions.google.com/allow-breaking-changes"

// ReasonBreakingChange means that an edit of a Composition or a Facade is not
// applied, because of the facades or the CRD that exist.
const ReasonBreakingChange = "BreakingChange"

// Schema defines a facade kind.
//
// +kubebuilder:validation:XValidation:rule="has(self.plural) ? has(oldSelf.plural) && self.plural == oldSelf.plural : !has(oldSelf.plural)",message="plural is immutable, since it names the CRD: make a new Composition"
// +kubebuilder:validation:XValidation:rule="!has(self.spec) || !has(self.openAPIV3Schema)",message="set spec or openAPIV3Schema, not both"
// +kubebuilder:validation:XValidation:rule="self.apiVersion == oldSelf.apiVersion || has(self.previousVersions) && self.previousVersions.exists(v, v.name == oldSelf.apiVersion) || has(oldSelf.previousVersions) && oldSelf.previousVersions.exists(v, v.name == self.apiVersion)",message="apiVersion is immutable, unless previousVersions lists the one that it has had so far"
type Schema struct {
	// Group is the API group of the kind.
	// +optional
	// +kubebuilder:default=facade.compositions.google.com
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="group is immutable: make a new Composition"
	Group string `json:"group,omitempty"`
	// APIVersion is the version of the kind, without the group. Facades are stored in it,
	// and the stages read it. It can change if previousVersions lists the former one.
	// +optional
	// +kubebuilder:default=v1
	// +kubebuilder:validation:MaxLength=63
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the name of the kind.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="kind is immutable: make a new Composition"
	Kind string `json:"kind"`
	// Plural is the plural of the kind, by default the English one in lower case.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Plural string `json:"plural,omitempty"`
	// ShortNames are other names by which kubectl knows the kind.
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	ShortNames []string `json:"shortNames,omitempty"`
	// Scope says whether facades are in a namespace, as they are by default, or
	// cluster-scoped. It cannot change while the CRD exists.
	// +optional
	// +kubebuilder:validation:Enum=Namespaced;Cluster
	Scope apiextensionsv1.ResourceScope `json:"scope,omitempty"`
	// AdditionalPrinterColumns are shown by kubectl get, after Segue's own and
	// before Age. One with the name of a column of Segue's takes its place.
	// +optional
	// +listType=map
	// +listMapKey=name
	AdditionalPrinterColumns []PrinterColumn `json:"additionalPrinterColumns,omitempty"`
	// Types names types for spec and status to use, in SimpleSchema. A type may
	// use others, but not itself.
	// +optional
	// +kubebuilder:validation:Type=object
	Types *apiextensionsv1.JSON `json:"types,omitempty"`
	// Spec gives the fields of the facade's spec, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Spec *apiextensionsv1.JSON `json:"spec,omitempty"`
	// OpenAPIV3Schema is the schema of the facade's spec, in place of spec.
	// +optional
	// +kubebuilder:validation:Type=object
	OpenAPIV3Schema *apiextensionsv1.JSON `json:"openAPIV3Schema,omitempty"`
	// Status gives the types of outputs in the facade's status, in SimpleSchema.
	// +optional
	// +kubebuilder:validation:Type=object
	Status *apiextensionsv1.JSON `json:"status,omitempty"`
	// Validation lists CEL conditions that the facade's spec, as self, must meet.
	// +optional
	// +listType=atomic
	Validation []string `json:"validation,omitempty"`
	// Categories are groups of kinds for kubectl get, besides facade and facades.
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z]([-a-z0-9]*[a-z0-9])?$`
	Categories []string `json:"categories,omitempty"`
	// Scale lets kubectl scale and a HorizontalPodAutoscaler set a field of the spec.
	// +optional
	Scale *Scale `json:"scale,omitempty"`
	// PreviousVersions are served beside apiVersion. Segue converts each to it and back.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	PreviousVersions []PreviousVersion `json:"previousVersions,omitempty"`
}

// Scale names the fields of a facade's scale subresource, as in a CRD.
type Scale struct {
	// SpecReplicasPath is the integer that is set, such as .spec.replicas.
	// +kubebuilder:validation:Pattern=`^\.spec\.`
	SpecReplicasPath string `json:"specReplicasPath"`
	// StatusReplicasPath is the output with the number that there is, such as .status.replicas.
	// +kubebuilder:validation:Pattern=`^\.status\.`
	StatusReplicasPath string `json:"statusReplicasPath"`
	// LabelSelectorPath is a string that selects the Pods, such as .status.selector. A
	// HorizontalPodAutoscaler needs it.
	// +optional
	// +kubebuilder:validation:Pattern=`^\.(spec|status)\.`
	LabelSelectorPath string `json:"labelSelectorPath,omitempty"`
}

// PrinterColumn is a column of kubectl get.
type PrinterColumn struct {
	// Name is the heading of the column.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Type is the type of its values.
	// +kubebuilder:validation:Enum=string;integer;number;boolean;date
	Type string `json:"type"`
	// JSONPath finds the value in a facade, such as .spec.replicas.
	// +kubebuilder:validation:Pattern=`^\.`
	JSONPath string `json:"jsonPath"`
	// Format refines the type, as in a CRD.
	// +optional
	// +kubebuilder:validation:Enum=int32;int64;float;double;byte;date;date-time;password
	Format string `json:"format,omitempty"`
	// Description says what the column shows.
	// +optional
	Description string `json:"description,omitempty"`
	// Priority, if above 0, shows the column only with -o wide.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Priority int32 `json:"priority,omitempty"`
}
