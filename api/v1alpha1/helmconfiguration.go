package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

func init() { register(&HelmConfiguration{}, &HelmConfigurationList{}) }

// HelmConfiguration holds or names a chart that helm stages can refer to.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.source.url`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.source.version`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type HelmConfiguration struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the chart and says how to render it.
	Spec HelmConfigurationSpec `json:"spec"`
	// Status is empty: errors show on the Compositions that use the configuration.
	// +optional
	Status HelmConfigurationStatus `json:"status,omitzero"`
}

// HelmConfigurationList is a list of HelmConfigurations.
//
// +kubebuilder:object:root=true
type HelmConfigurationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HelmConfiguration `json:"items"`
}

// HelmConfigurationSpec is a chart, inline or from a source, and how to render it.
//
// +kubebuilder:validation:XValidation:rule="has(self.source) != has(self.chart)",message="set exactly one of source and chart"
// +kubebuilder:validation:XValidation:rule="!has(self.source) || !(has(self.defaultValues) || has(self.templates) || has(self.crds) || has(self.files))",message="defaultValues, templates, crds and files belong to an inline chart, not to a source"
type HelmConfigurationSpec struct {
	// Source names a packaged chart to fetch, in place of an inline one.
	// +optional
	Source *HelmSource `json:"source,omitempty"`
	// Chart is the Chart.yaml of an inline chart.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Chart *runtime.RawExtension `json:"chart,omitempty"`
	// DefaultValues is the values.yaml of an inline chart.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	DefaultValues *runtime.RawExtension `json:"defaultValues,omitempty"`
	// Templates are the files in the templates directory of an inline chart.
	// +optional
	// +listType=atomic
	Templates []HelmFile `json:"templates,omitempty"`
	// CRDs are the files in the crds directory of an inline chart. Their objects
	// are created if absent, and never deleted. See crdPolicy.
	// +optional
	// +listType=atomic
	CRDs []HelmFile `json:"crds,omitempty"`
	// Files are the other files of an inline chart, by their path in it, such as
	// values.schema.json, or charts/cache/Chart.yaml for a subchart.
	// +optional
	// +listType=atomic
	Files []HelmFile `json:"files,omitempty"`
	// Values override the chart's default values, with CEL expressions as ${...}
	// in their strings and keys. Without them the chart sees the facade, the
	// Context and earlier stages under .Values.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`
	// ReleaseName is .Release.Name, and may hold ${...}. The default is the
	// facade's name, or unknown for a facade taken over from KCC Compositions.
	// +optional
	ReleaseName string `json:"releaseName,omitempty"`
	// ReleaseNamespace is .Release.Namespace and the namespace of objects that
	// name none, and may hold ${...}. It is for a Composition whose namespaceMode
	// is explicit. The default is the facade's namespace.
	// +optional
	ReleaseNamespace string `json:"releaseNamespace,omitempty"`
	// Annotate adds annotations to rendered objects, in order, so that a chart
	// need not be edited to say how its objects are applied.
	// +optional
	// +listType=atomic
	Annotate []HelmAnnotationRule `json:"annotate,omitempty"`
	// Hooks says what becomes of the chart's hooks. Run runs them as Helm does, and needs values.
	// Skip leaves them out. Flatten, the default, applies those for an install or an upgrade as
	// ordinary objects.
	// +optional
	Hooks HelmHooks `json:"hooks,omitempty"`
	// Lookup lets the function lookup read the release's namespace and cluster-scoped kinds.
	// Without it, lookup finds nothing.
	// +optional
	Lookup bool `json:"lookup,omitempty"`
	// CRDPolicy is for the CRDs of the crds directory. With Create, the default, they are created
	// if absent. With Update, changes to them are applied too.
	// +optional
	CRDPolicy HelmCRDPolicy `json:"crdPolicy,omitempty"`
}

// HelmHooks says what becomes of a chart's hooks.
//
// +kubebuilder:validation:Enum=Run;Skip;Flatten
type HelmHooks string

// The ways to treat hooks.
const (
	HelmHooksRun     HelmHooks = "Run"
	HelmHooksSkip    HelmHooks = "Skip"
	HelmHooksFlatten HelmHooks = "Flatten"
)

// HelmCRDPolicy says whether a chart's CRDs are updated.
//
// +kubebuilder:validation:Enum=Create;Update
type HelmCRDPolicy string

// The policies for CRDs.
const (
	HelmCRDsCreate HelmCRDPolicy = "Create"
	HelmCRDsUpdate HelmCRDPolicy = "Update"
)

// HelmSource is where a packaged chart is fetched from.
//
// +kubebuilder:validation:XValidation:rule="has(self.path) || has(self.url) != has(self.repo) && has(self.repo) == has(self.chart)",message="set either url, or repo and chart"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || !self.url.startsWith('oci://') || has(self.version) || has(self.digest)",message="an oci:// source needs a version or a digest"
type HelmSource struct {
	// URL is oci://HOST/PATH/CHART, or the https:// address of a .tgz file.
	// +kubebuilder:validation:Pattern=`^(oci|https)://[^/@]+/.+$`
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	URL string `json:"url,omitempty"`
	// Repo is the https:// address of a chart repository, which has an index.yaml.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Repo string `json:"repo,omitempty"`
	// Chart is the chart's name in that repository.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Chart string `json:"chart,omitempty"`
	// Version is the chart's version, which is the tag in a registry. For a repository or a registry
	// it may be a range, such as ~1.4. That is resolved when a revision is made.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`
	// Digest fixes the content: it is the digest of the manifest in a registry,
	// which helm push prints, or that of the .tgz file.
	// +optional
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Digest string `json:"digest,omitempty"`
	// Path is a chart's directory or archive, which the segue command reads as an inline chart.
	// It is relative to the file that names it, and takes no other field. A Composition in a
	// cluster is not valid with it.
	// +optional
	Path string `json:"path,omitempty"`
	// SecretRef names a Secret with the keys username and password, or
	// .dockerconfigjson, and ca.crt for a private certificate authority.
	// +optional
	SecretRef *HelmSecretReference `json:"secretRef,omitempty"`
}

// HelmSecretReference names the Secret that gives access to a source.
type HelmSecretReference struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Namespace defaults to that of the HelmConfiguration, or to
	// composition-system for a stage's inline template.
	// +optional
	Namespace string `json:"namespace,omitempty"`
}

// HelmFile is one file of an inline chart.
type HelmFile struct {
	// Name is the file's path, which may not leave its directory.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
	// Content is an object, which is written as YAML to make the file's text.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Content *runtime.RawExtension `json:"content,omitempty"`
	// Template is the file's text, in place of content.
	// +optional
	Template string `json:"template,omitempty"`
}

// HelmAnnotationRule adds annotations to some of a chart's objects.
type HelmAnnotationRule struct {
	// Kind is the kind of the objects.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name narrows the rule to objects of this name, in which * stands for any text.
	// +optional
	Name string `json:"name,omitempty"`
	// Annotations are added, and replace those of the same key.
	// +kubebuilder:validation:MinProperties=1
	Annotations map[string]string `json:"annotations"`
}

// HelmConfigurationStatus is empty.
type HelmConfigurationStatus struct{}
