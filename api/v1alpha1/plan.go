package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func init() { register(&Plan{}, &PlanList{}) }

// Plan is what one facade expanded to, and the record of what Segue may have
// created for it. Whoever can write a Plan can make Segue delete, so only Segue may.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="applyset.kubernetes.io/is-parent-type=true"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.status.stage`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Revision",type=string,priority=1,JSONPath=`.status.installedRevision`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Plan struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds what each stage rendered.
	// +optional
	Spec PlanSpec `json:"spec"`
	// Inventory holds all that deletion needs.
	// +optional
	Inventory *Inventory `json:"inventory,omitempty"`
	// Revision is the revision that the facade is on, or on its way to.
	// +optional
	Revision *PlanRevision `json:"revision,omitempty"`
	// Approved is what Approvals have let through.
	// +optional
	Approved *PlanApproval `json:"approved,omitempty"`
	// Status is what the last reconcile observed.
	// +optional
	Status PlanStatus `json:"status,omitzero"`
}

// PlanList is a list of Plans.
//
// +kubebuilder:object:root=true
type PlanList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Plan `json:"items"`
}

// PlanSpec holds what each stage rendered.
type PlanSpec struct {
	// Stages holds the text of each stage that has been reached, by name.
	// +optional
	Stages map[string]StageText `json:"stages,omitempty"`
}

// StageText is what an expander returned, with Secret values redacted.
type StageText struct {
	// Manifest is the objects, as YAML.
	// +optional
	Manifest string `json:"manifest,omitempty"`
	// Values is the values for later stages, as JSON.
	// +optional
	Values string `json:"values,omitempty"`
	// Omitted, if set, says why the text is left out.
	// +optional
	Omitted string `json:"omitted,omitempty"`
}

// Inventory lists every object that Segue may have created for a facade. An
// object enters it before it is created, and leaves it once it is gone or released.
type Inventory struct {
	// Facade is the facade that the objects belong to.
	Facade FacadeReference `json:"facade"`
	// Composition names the Composition that last served the facade.
	// +optional
	Composition string `json:"composition,omitempty"`
	// DeletionPolicy is copied from that Composition, in case the facade is deleted after it.
	// +optional
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
	// ServiceAccount is the account to act as, copied for the same reason.
	// +optional
	ServiceAccount *ServiceAccountRef `json:"serviceAccount,omitempty"`
	// TakenOver says that KCC Compositions first expanded the facade.
	// +optional
	TakenOver bool `json:"takenOver,omitempty"`
	// UnfinishedSearch is set while a Plan that was rebuilt may lack some children.
	// +optional
	UnfinishedSearch *UnfinishedSearch `json:"unfinishedSearch,omitempty"`
	// OnDelete is set if stages are to run before any child is deleted.
	// +optional
	OnDelete *OnDeleteProgress `json:"onDelete,omitempty"`
	// Protects lists the facades whose deletion waits for this one, because its getters read them.
	// +optional
	// +listType=atomic
	Protects []ObjectReference `json:"protects,omitempty"`
	// Unrendered says that a change may have yet to reach some stage. The facades that are related
	// to this one prune nothing meanwhile.
	// +optional
	Unrendered bool `json:"unrendered,omitempty"`
	// HandOver is set while the facade offers its children to another.
	// +optional
	HandOver *HandOver `json:"handOver,omitempty"`
	// TakingFrom is the facade that the annotation take-from names.
	// +optional
	TakingFrom *ObjectReference `json:"takingFrom,omitempty"`
	// Received says that the facade has taken a child from another.
	// +optional
	Received bool `json:"received,omitempty"`
	// Stages holds the objects by stage. A stage is deleted after those that depend on it.
	// +optional
	// +listType=atomic
	Stages []InventoryStage `json:"stages,omitempty"`
}

// OnDeleteProgress says how far the onDelete stages of a facade have come.
type OnDeleteProgress struct {
	// Stages names them, in order.
	// +listType=atomic
	Stages []string `json:"stages"`
	// Completed names those that have been healthy. They are not applied again.
	// +optional
	// +listType=atomic
	Completed []string `json:"completed,omitempty"`
	// Finished says that all are complete or skipped, so that the children may go.
	// +optional
	Finished bool `json:"finished,omitempty"`
}

// HandOver is a facade's offer of its children to another.
type HandOver struct {
	// To is the facade that may take them. It is not set while the annotation is not valid, or
	// once it has been removed.
	// +optional
	To *ObjectReference `json:"to,omitempty"`
	// Complete says that it has taken all that it renders.
	// +optional
	Complete bool `json:"complete,omitempty"`
	// Moved lists the children that have been taken.
	// +optional
	// +listType=atomic
	Moved []ObjectReference `json:"moved,omitempty"`
}

// UnfinishedSearch is what remains of the search for the children of a lost Plan.
type UnfinishedSearch struct {
	// Groups names the API groups whose discovery or lists have failed. The core group is "".
	// +listType=atomic
	Groups []string `json:"groups"`
	// Restored says that the facade was restored from a backup, so its children may have
	// lost their field managers.
	// +optional
	Restored bool `json:"restored,omitempty"`
}

// FacadeReference identifies a facade.
type FacadeReference struct {
	ObjectReference `json:",inline"`

	// Resource is the plural of the kind.
	Resource string `json:"resource"`
	// UID is the facade's UID. Another facade of the same name is a restored one.
	UID types.UID `json:"uid"`
}

// ObjectReference names an object.
type ObjectReference struct {
	// Group is the API group, empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`
	// Version is the API version.
	// +optional
	Version string `json:"version,omitempty"`
	// Kind is the kind.
	Kind string `json:"kind"`
	// Namespace is empty for a cluster-scoped object.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Name is the name.
	// +optional
	Name string `json:"name,omitempty"`
}

// InventoryStage lists the objects of one stage.
type InventoryStage struct {
	// Name is the name of the stage.
	Name string `json:"name"`
	// Objects are its children, and those that have left it and await their prune.
	// +optional
	// +listType=atomic
	Objects []InventoryEntry `json:"objects,omitempty"`
	// DependsOn names all the earlier stages that its objects may depend on, directly or not.
	// Without the field, they may depend on every earlier stage.
	// +optional
	// +listType=atomic
	DependsOn *[]string `json:"dependsOn,omitempty"`
	// HealthyWith is set for a stage with the gate OnChange that has been healthy. It is a
	// digest of the manifests that it had then, with Secret values redacted.
	// +optional
	HealthyWith string `json:"healthyWith,omitempty"`
	// Release is set for a stage that runs a chart's hooks.
	// +optional
	Release *HelmRelease `json:"release,omitempty"`
}

// InventoryEntry is an object that Segue may have created.
type InventoryEntry struct {
	ObjectReference `json:",inline"`

	// UID is the UID that the object had when the inventory was last written.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Fields is the digest that the status has of the fields that Segue applied. It is
	// stored here if the Plan may have no room to list the object in its status.
	// +optional
	Fields string `json:"fields,omitempty"`
	// Restored says that the facade was restored from a backup and the object
	// has not been seen since, so its name and label are enough to recognise it.
	// +optional
	Restored bool `json:"restored,omitempty"`
	// Stripped says that the object lacked some of Segue's labels or annotations just after
	// Segue's last write, as when a mutating webhook removes them. It is watched by name.
	// +optional
	Stripped bool `json:"stripped,omitempty"`
	// Keep says that the object is released and never deleted, because the annotation that
	// asks for that was stripped from it, or from a child that it holds.
	// +optional
	Keep bool `json:"keep,omitempty"`
	// Offered says that the facade no longer renders the object, so that a related facade may take it.
	// +optional
	Offered bool `json:"offered,omitempty"`
	// Hook says that the object was made as a chart's hook. It is not repaired.
	// +optional
	Hook bool `json:"hook,omitempty"`
	// Finished is set for a Job that has completed, and for one with a TTL that has failed.
	// It is not run again after its TTL has removed it, or a restore has skipped it.
	// +optional
	Finished *FinishedJob `json:"finished,omitempty"`
}

// FinishedJob records a Job that its TTL may remove, or a restore may skip.
type FinishedJob struct {
	// Digest identifies the Job's manifest, with Secret values redacted.
	Digest string `json:"digest"`
	// UID is the UID that the Job had.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Status is the Job's last status, for later stages to read.
	// +optional
	Status *apiextensionsv1.JSON `json:"status,omitempty"`
	// NoTTL says that the Job has no TTL, and so is run again if someone deletes it.
	// +optional
	NoTTL bool `json:"noTTL,omitempty"`
}

// PlanStatus is what the last reconcile of a facade observed.
type PlanStatus struct {
	// InputGeneration is the generation of the facade that the reconcile read.
	// +optional
	InputGeneration int64 `json:"inputGeneration,omitempty"`
	// CompositionGeneration is the generation at which the revision that it ran
	// became the Composition's current one.
	// +optional
	CompositionGeneration int64 `json:"compositionGeneration,omitempty"`
	// CompositionUID is the UID of that Composition.
	// +optional
	CompositionUID types.UID `json:"compositionUID,omitempty"`
	// Generation is the generation of the Plan that this status describes.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// PlanUID is the UID of the Plan that this status describes. A Plan that was
	// restored from a backup has another, and deletes nothing without its facade.
	// +optional
	PlanUID types.UID `json:"planUID,omitempty"`
	// Conditions are Ready and, while they hold, Waiting and Error.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:items:XValidation:rule="self.lastTransitionTime.getFullYear() > 0",message="lastTransitionTime must have the form 2006-01-02T15:04:05Z"
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// DesiredRevision names the revision that the reconcile ran.
	// +optional
	DesiredRevision string `json:"desiredRevision,omitempty"`
	// InstalledRevision names the last one on which every stage was healthy.
	// +optional
	InstalledRevision string `json:"installedRevision,omitempty"`
	// UnreadySince is when the facade last stopped being Ready, began a move, or
	// went on after a pause or an approval. A rollout's deadline counts from it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$`
	// +kubebuilder:validation:XValidation:rule="self.getFullYear() > 0",message="must have the form 2006-01-02T15:04:05.000000Z"
	UnreadySince *metav1.MicroTime `json:"unreadySince,omitempty"`
	// Transient says that the Error may clear by itself, as when a request has failed.
	// +optional
	Transient bool `json:"transient,omitempty"`
	// PendingApproval is the changes that wait for an Approval.
	// +optional
	PendingApproval *PendingApproval `json:"pendingApproval,omitempty"`
	// Stage is the first stage that blocks the reconcile or the deletion.
	// +optional
	Stage string `json:"stage,omitempty"`
	// Blockers lists every stage that waits or has failed, in order.
	// +optional
	// +kubebuilder:validation:MaxItems=1000
	// +listType=atomic
	Blockers []StageBlocker `json:"blockers,omitempty"`
	// Stages holds what was observed when each stage was last reached, by name.
	// +optional
	Stages map[string]StageStatus `json:"stages,omitempty"`
	// LastPruned lists the children that the last prune deleted or released.
	// +optional
	// +listType=atomic
	LastPruned []ChildStatus `json:"lastPruned,omitempty"`
	// PendingPrune lists the children that left their stage and are still there.
	// +optional
	// +listType=atomic
	PendingPrune []ChildStatus `json:"pendingPrune,omitempty"`
	// Outputs holds the last value of each of the Composition's outputs.
	// +optional
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
}

// StageBlocker is a stage that waits or has failed.
type StageBlocker struct {
	// Stage is the name of the stage.
	Stage string `json:"stage"`
	// Reason is the reason that the facade would have if this were the only one.
	Reason string `json:"reason"`
	// Message says what is awaited or wrong.
	// +optional
	Message string `json:"message,omitempty"`
	// Failed says that the stage has an error, and does not merely wait.
	// +optional
	Failed bool `json:"failed,omitempty"`
	// HoldsBack names the stages that do not move forward because of this one.
	// +optional
	// +listType=atomic
	HoldsBack []string `json:"holdsBack,omitempty"`
	// Since is when a stage that has a timeout began to wait.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9-]{10}T[0-9:]{8}\.[0-9]{6}Z$`
	// +kubebuilder:validation:XValidation:rule="self.getFullYear() > 0",message="must have the form 2006-01-02T15:04:05.000000Z"
	Since *metav1.MicroTime `json:"since,omitempty"`
}

// StageStatus is what was observed of one stage.
type StageStatus struct {
	// DependsOn is the stage's dependsOn in the revision that was run, if it has one.
	// +optional
	// +listType=atomic
	DependsOn *[]string `json:"dependsOn,omitempty"`
	// ResourceCount counts the objects that the stage rendered.
	// +optional
	ResourceCount int `json:"resourceCount"`
	// AppliedCount counts those that are applied.
	// +optional
	AppliedCount int `json:"appliedCount"`
	// LastApplied lists them all, or the first few if the Plan has no room for more.
	// +optional
	// +listType=atomic
	LastApplied []ChildStatus `json:"lastApplied,omitempty"`
}

// ChildStatus is what was observed of one child.
type ChildStatus struct {
	ObjectReference `json:",inline"`

	// Status says what became of the child, or what keeps it from being healthy.
	// +optional
	Status string `json:"status,omitempty"`
	// Health is Healthy or Unhealthy.
	// +optional
	Health Health `json:"health,omitempty"`
	// UID is the child's UID.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// Fields is a digest of the names of the fields that Segue applied. It
	// changes when someone else edits or removes one of them.
	// +optional
	Fields string `json:"fields,omitempty"`
	// Digest identifies the manifest that was last applied. It is left out if that holds a
	// Secret's value.
	// +optional
	Digest string `json:"digest,omitempty"`
	// Drift is set for a child of a stage that is held back, if someone has deleted or edited
	// the child and Segue cannot restore it.
	// +optional
	Drift Drift `json:"drift,omitempty"`
}

// Drift says how a child differs from what was last applied.
type Drift string

// The kinds of drift.
const (
	DriftMissing Drift = "Missing"
	DriftEdited  Drift = "Edited"
)

// Health says whether a child is healthy.
type Health string

// The states of health.
const (
	Healthy   Health = "Healthy"
	Unhealthy Health = "Unhealthy"
)
