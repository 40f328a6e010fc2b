package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func init() { register(&Composition{}, &CompositionList{}) }

// Composition is a small API and the ordered stages that implement it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Serves",type=string,JSONPath=`.status.crd`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Facades",type=integer,JSONPath=`.status.facades.total`
// +kubebuilder:printcolumn:name="Updated",type=integer,JSONPath=`.status.facades.updated`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.facades.failed`
// +kubebuilder:printcolumn:name="Rollout",type=string,JSONPath=`.status.rollout.phase`
// +kubebuilder:printcolumn:name="Revision",type=string,priority=1,JSONPath=`.status.currentRevision`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Composition struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the API and its stages.
	Spec CompositionSpec `json:"spec"`
	// Status says whether the Composition is valid, and how its facades fare.
	// +optional
	Status CompositionStatus `json:"status,omitzero"`
}

// CompositionList is a list of Compositions.
//
// +kubebuilder:object:root=true
type CompositionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Composition `json:"items"`
}

// CompositionSpec is the API and its stages.
//
// +kubebuilder:validation:XValidation:rule="has(self.schema) || (has(self.inputAPIGroup) && size(self.inputAPIGroup) > 0)",message="set schema to define the facade kind, or inputAPIGroup to name its CRD"
type CompositionSpec struct {
	Content   `json:",inline"`
	Operation `json:",inline"`
}

// Content holds the fields of a Composition that make up a revision.
type Content struct {
	// Version is a semantic version, by which facades can select a revision. Once
	// a revision has it, no other content may.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^v?(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)\.(0|[1-9][0-9]*)(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`
	Version string `json:"version,omitempty"`
	// Description says what the API is for.
	// +optional
	Description string `json:"description,omitempty"`
	// InputAPIGroup names the existing CRD of the facades, as plural.group. It
	// wins over schema.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	InputAPIGroup string `json:"inputAPIGroup,omitempty"`
	// Schema defines the facade kind. Segue makes a CRD from it.
	// +optional
	Schema *Schema `json:"schema,omitempty"`
	// Variables are values that every stage, condition, patch and output can read as
	// variables.NAME.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Variables []Variable `json:"variables,omitempty"`
	// Library holds, by name, the templates that Jinja stages can import or include, and that
	// gotemplate stages can include.
	// +optional
	Library map[string]string `json:"library,omitempty"`
	// LibraryFiles are paths or patterns of files that the segue command adds to library, each
	// under its base name. They are relative to the Composition's file. The API server refuses
	// this field.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:XValidation:rule="false",message="a cluster cannot read files: apply the output of segue bundle -f FILE"
	LibraryFiles []string `json:"libraryFiles,omitempty"`
	// Expanders are the stages, in order. Each begins when the stages that it
	// depends on are applied, healthy and pruned. Their names are unique.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Expanders []Stage `json:"expanders"`
	// OnDelete are stages that run when a facade is deleted, before any child goes. Each must be
	// healthy before the next. They take no dependsOn and no gate, and their names differ from
	// those of the other stages.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	OnDelete []Stage `json:"onDelete,omitempty"`
	// NamespaceMode says where children go. With inherit, the default, all go to
	// the facade's namespace. With explicit, each goes where its manifest says,
	// and may be cluster-scoped.
	// +optional
	NamespaceMode NamespaceMode `json:"namespaceMode,omitempty"`
	// Readiness rules replace the built-in health check for the children that
	// they match. The first match wins.
	// +optional
	// +listType=atomic
	Readiness []ReadinessRule `json:"readiness,omitempty"`
	// Outputs are written to the facade's status under their names. Each is any
	// value, with ${...} CEL expressions in its strings.
	// +optional
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
	// OwnerReferences has the children in a Plan's namespace name it as their
	// owner, for tools that draw trees. The garbage collector can then delete
	// them, whatever Segue's order and policies.
	// +optional
	OwnerReferences bool `json:"ownerReferences,omitempty"`
}

// Variable is a value that is computed from the facade.
type Variable struct {
	// Name is the variable's key in variables.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_]*$`
	Name string `json:"name"`
	// Expression is CEL over facade, context and the earlier variables. If it gives an absent
	// optional, the variable is not set.
	// +kubebuilder:validation:MinLength=1
	Expression string `json:"expression"`
}

// NamespaceMode says where children go.
//
// +kubebuilder:validation:Enum="";inherit;explicit
type NamespaceMode string

// The namespace modes.
const (
	NamespaceModeInherit  NamespaceMode = "inherit"
	NamespaceModeExplicit NamespaceMode = "explicit"
)

// Stage is one step of a Composition.
type Stage struct {
	// Name identifies the stage in status, and in a label on its children.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	Name string `json:"name"`
	// Type is the expander that renders the stage.
	// +optional
	// +kubebuilder:default=jinja2
	Type string `json:"type,omitempty"`
	// Version is the version of the expander.
	// +optional
	// +kubebuilder:default=latest
	Version string `json:"version,omitempty"`
	// When is a CEL condition. While it is false, the stage renders nothing.
	// +optional
	When string `json:"when,omitempty"`
	// Template is the stage's text. For an expander that has a configuration
	// kind other than a template, it is the YAML of that kind's spec.
	// +optional
	Template string `json:"template,omitempty"`
	// TemplateFile is the path of a file that the segue command reads as template. It is
	// relative to the Composition's file. The API server refuses this field.
	// +optional
	// +kubebuilder:validation:XValidation:rule="false",message="a cluster cannot read files: apply the output of segue bundle -f FILE"
	TemplateFile string `json:"templateFile,omitempty"`
	// Jinja2 is another place for the template of a jinja2 stage.
	// +optional
	Jinja2 *Jinja2Template `json:"jinja2,omitempty"`
	// ConfigRef names the configuration object to use in place of a template.
	// +optional
	ConfigRef *ConfigRef `json:"configref,omitempty"`
	// Strict makes it an error to print an undefined value. It also makes errors of two warnings:
	// of an unknown variable or stage and, with inputAPIGroup, of a printed field that the schema lacks.
	// +optional
	Strict bool `json:"strict,omitempty"`
	// TrustInput lets strings of the input add documents, keys and list items to
	// the stage's output. Whoever writes a facade can then render any object.
	// +optional
	TrustInput bool `json:"trustInput,omitempty"`
	// DependsOn names the earlier stages that this one waits for, reads the values of, and
	// is deleted before. An empty list names none. Without the field, the stage depends on
	// every earlier stage.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	DependsOn *[]string `json:"dependsOn,omitempty"`
	// Gate says when the stage's health holds back the stages that depend on it. With Always,
	// the default, it does whenever the stage is unhealthy. With OnChange, it does only until
	// the stage has been healthy with its present manifests.
	// +optional
	Gate StageGate `json:"gate,omitempty"`
	// Timeout is how long the stage may wait before the facade is Stalled, such as 90s or
	// 10m. The stage goes on by itself if it becomes healthy later.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Timeout string `json:"timeout,omitempty"`
	// Patches change the objects that the stage renders, in order.
	// +optional
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Patches *[]Patch `json:"patches,omitempty"`
}

// StageGate says when a stage's health holds back the stages that depend on it.
//
// +kubebuilder:validation:Enum=Always;OnChange
type StageGate string

// The gates.
const (
	GateAlways   StageGate = "Always"
	GateOnChange StageGate = "OnChange"
)

// ConfigRef names an expander's configuration object.
type ConfigRef struct {
	// Name is the name of the object.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Namespace is its namespace, composition-system by default.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// ReadinessRule says when the children that it matches are healthy, or have failed.
//
// +kubebuilder:validation:XValidation:rule="has(self.readyIf) || has(self.failedIf)",message="set readyIf, failedIf or both"
type ReadinessRule struct {
	// Group is the API group to match, empty for the core group.
	// +optional
	Group string `json:"group"`
	// Version, if set, is the API version to match.
	// +optional
	Version string `json:"version,omitempty"`
	// Kind is the kind to match.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name, if set, is the name to match.
	// +optional
	Name string `json:"name,omitempty"`
	// Namespace, if set, is the namespace to match.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// ReadyIf is a CEL condition over the child's metadata, spec and status, or
	// over the whole child as self.
	// +optional
	ReadyIf string `json:"readyIf,omitempty"`
	// FailedIf is a condition like readyIf. While it holds, the child has failed.
	// +optional
	FailedIf string `json:"failedIf,omitempty"`
}

// CompositionStatus says whether a Composition is valid, and how its facades fare.
type CompositionStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Generation is the same, under the name that KCC Compositions gave it.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// Conditions are Ready, Error while there is an error, and RolledOut if the spec has a
	// rollout.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:items:XValidation:rule="self.lastTransitionTime.getFullYear() > 0",message="lastTransitionTime must have the form 2006-01-02T15:04:05Z"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Stages holds the result of validating each stage, by name.
	// +optional
	Stages map[string]StageValidation `json:"stages,omitempty"`
	// CRD names the CRD whose objects this Composition serves.
	// +optional
	CRD string `json:"crd,omitempty"`
	// Facades counts those objects.
	// +optional
	Facades *FacadeCounts `json:"facades,omitempty"`
	// CurrentRevision names the revision of the last valid spec.
	// +optional
	CurrentRevision string `json:"currentRevision,omitempty"`
	// ConfigurationsDigest identifies the configurations that the stages refer to, as
	// they were read for this status. Shards prune only once it is current.
	// +optional
	ConfigurationsDigest string `json:"configurationsDigest,omitempty"`
	// Rollout says how far that revision has come, if the spec has a rollout.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
}

// StageValidation is the result of validating one stage.
type StageValidation struct {
	// ValidationStatus is success, failed if the stage is not valid, error if it could not be
	// checked, or unknown.
	// +optional
	ValidationStatus ValidationStatus `json:"validationStatus,omitempty"`
	// Reason is the result in one word.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message says what is wrong, and where.
	// +optional
	Message string `json:"message,omitempty"`
}

// ValidationStatus is the outcome of validating a stage.
type ValidationStatus string

// The outcomes of validating a stage.
const (
	ValidationSuccess ValidationStatus = "success"
	ValidationFailed  ValidationStatus = "failed"
	ValidationError   ValidationStatus = "error"
	ValidationUnknown ValidationStatus = "unknown"
)

// FacadeCounts counts the facades of a Composition.
type FacadeCounts struct {
	// Total counts them all.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Total int32 `json:"total"`
	// Ready counts those that are Ready.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Ready int32 `json:"ready"`
	// Updated counts those that are Ready on the current revision.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Updated int32 `json:"updated"`
	// Failed counts those that are stalled by an error.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Failed int32 `json:"failed"`
}
