package status

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/cluster"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

const awaitingController = "waiting for the controller to act on it"

// describe makes one level of the tree. The Plan may be nil.
func describe(kind cluster.Kind, facade *kube.Object, stored *v1alpha1.Plan) *Facade {
	f := &Facade{
		ObjectReference: plan.Reference(facade.Ref(), kind.Version), Created: facade.GetCreationTimestamp(),
		State: Waiting, Message: awaitingController, Protected: manifest.Protected(facade),
	}
	own := ownConditions(facade)
	ownReady := meta.FindStatusCondition(own, v1alpha1.ConditionReady)
	ownIsCurrent := ownReady != nil && (ownReady.ObservedGeneration == 0 || ownReady.ObservedGeneration == facade.GetGeneration())
	described := stored != nil && plan.Describes(stored, facade)
	switch {
	case described:
		f.setState(stored.Status.Conditions, v1alpha1.ConditionError)
		// The facade's own status, with the outputs, is written after the Plan's.
		if f.State == Ready && (ownReady != nil || kind.Generated) && (!ownIsCurrent || ownReady.Status != metav1.ConditionTrue) {
			f.State, f.Reason, f.Message = Waiting, "", "waiting for its status to be written"
		}
	case ownIsCurrent:
		f.setState(own, v1alpha1.ConditionStalled)
	}

	var blockers []v1alpha1.StageBlocker
	if stored != nil && stored.Inventory != nil {
		f.readPlan(stored, described, facade.Deleting())
		if described {
			blockers = stored.Status.Blockers
		}
	} else {
		progress, _, _ := unstructured.NestedStringMap(facade.Object, "status", "composition")
		f.InstalledRevision, f.DesiredRevision, f.Stage = progress["installedRevision"], progress["desiredRevision"], progress["stage"]
	}
	failed := f.State == Failed
	if facade.Deleting() {
		f.State = Deleting
		if f.Reason != v1alpha1.ReasonDeletionBlocked && f.Reason != v1alpha1.ReasonForbidden {
			f.Reason, f.Message = "", "waiting for its finalizers: "+strings.Join(facade.GetFinalizers(), ", ")
			failed = false
			blockers = nil // they are from before the deletion
		}
	}
	f.own = f.ownBlockers(blockers, failed)
	f.markBlockedStages()
	f.collectBlockers()
	return f
}

// ownConditions reads the conditions in a facade's own status. It tolerates any shape,
// since the CRD may not be Segue's.
func ownConditions(facade *kube.Object) (conditions []metav1.Condition) {
	items, _, _ := unstructured.NestedSlice(facade.Object, "status", "conditions")
	for _, item := range items {
		fields, _ := item.(map[string]any)
		text := func(key string) string { value, _ := fields[key].(string); return value }
		generation, _ := fields["observedGeneration"].(int64)
		conditions = append(conditions, metav1.Condition{
			Type: text("type"), Status: metav1.ConditionStatus(text("status")), Reason: text("reason"), Message: text("message"), ObservedGeneration: generation,
		})
	}
	return conditions
}

// setState sets the state from the Ready condition. failure is the condition type that
// means Failed.
func (f *Facade) setState(conditions []metav1.Condition, failure string) {
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return
	}
	f.Reason, f.Message = ready.Reason, ready.Message
	switch {
	case ready.Status == metav1.ConditionTrue:
		f.State = Ready
	case ready.Reason == v1alpha1.ReasonPaused:
		f.State = Paused
	case meta.IsStatusConditionTrue(conditions, failure):
		f.State = Failed
	}
}

// readPlan fills in what the Plan says. The stages get the states that they would have if
// nothing blocked.
func (f *Facade) readPlan(stored *v1alpha1.Plan, described, deleting bool) {
	status := stored.Status
	f.Plan, f.Composition, f.Outputs = stored.Name, stored.Inventory.Composition, status.Outputs
	f.InstalledRevision, f.DesiredRevision = status.InstalledRevision, status.DesiredRevision
	if deleting && stored.Revision != nil {
		// The onDelete stages may be those of a later revision, which the status does not name.
		f.DesiredRevision = cmp.Or(stored.Revision.Desired, f.DesiredRevision)
	}
	if described {
		f.Stage = status.Stage
		f.PendingApproval = status.PendingApproval.DeepCopy()
		if f.PendingApproval != nil {
			f.PendingApproval.Manifest = ""
		}
	}
	leaving := map[kube.Ref]string{}
	for _, child := range status.PendingPrune {
		leaving[plan.RefOf(child.ObjectReference)] = child.Status
	}
	declared := strings.FieldsFunc(stored.Annotations[v1alpha1.AnnotationStages], func(r rune) bool { return r == ',' })
	stages := stored.Inventory.Stages
	if !deleting {
		stages = withDeclared(stages, declared)
	}
	onDelete := ptr.Deref(stored.Inventory.OnDelete, v1alpha1.OnDeleteProgress{})
	for _, name := range onDelete.Stages {
		if !slices.ContainsFunc(stages, func(stage v1alpha1.InventoryStage) bool { return stage.Name == name }) {
			stages = append(slices.Clip(stages), v1alpha1.InventoryStage{Name: name})
		}
	}
	for _, recorded := range stages {
		observed, seen := status.Stages[recorded.Name]
		// A stage with dependsOn has a status before it has ever run.
		text, rendered := stored.Spec.Stages[recorded.Name]
		ran := seen && (observed.DependsOn == nil || rendered || len(observed.LastApplied) > 0 || f.State == Ready)
		stage := Stage{
			Name: recorded.Name, State: Healthy, OnDelete: slices.Contains(onDelete.Stages, recorded.Name), DependsOn: observed.DependsOn,
			Objects: objectsOf(recorded, observed, leaving, deleting), manifest: text.Manifest,
		}
		switch {
		case slices.Contains(onDelete.Completed, stage.Name):
		case stage.OnDelete && onDelete.Finished:
			stage.State = Skipped
		case deleting && !stage.OnDelete && len(stage.Objects) > 0:
			stage.State = Waiting
		case deleting, stage.OnDelete:
			stage.State = NotReached
		case len(declared) > 0 && !slices.Contains(declared, stage.Name):
			stage.State = Pruning
		case !described || !ran:
			stage.State = NotReached
		case slices.ContainsFunc(stage.Objects, func(o Object) bool { return o.State == Unhealthy || o.hasDrift() }):
			stage.State = Waiting // a paused Plan does not name the stage that waits
		}
		f.Stages = append(f.Stages, stage)
	}
}

// markBlockedStages sets the states of the stages that block, and of those that they hold back.
func (f *Facade) markBlockedStages() {
	for i := range f.Stages {
		stage := &f.Stages[i]
		for _, blocker := range f.own {
			if slices.Contains(blocker.HoldsBack, stage.Name) {
				stage.HeldBackBy = append(stage.HeldBackBy, blocker.Stage)
			}
		}
		blocker := f.blockerOf(stage.Name)
		switch {
		case blocker == nil && len(stage.HeldBackBy) > 0 && f.State != Deleting:
			stage.State = NotReached
		case blocker == nil:
		case f.State == Deleting && (!stage.OnDelete || stage.State != NotReached):
			stage.State = Deleting
		case blocker.Failed:
			stage.State = Failed
		case blocker.Reason == v1alpha1.ReasonPaused:
			stage.State = Paused
		default:
			stage.State = Waiting
		}
	}
}

// withDeclared lists the revision's stages, and then those that it no longer has.
// An inventory lacks the stages that have never been rendered.
func withDeclared(recorded []v1alpha1.InventoryStage, declared []string) []v1alpha1.InventoryStage {
	stages := make([]v1alpha1.InventoryStage, len(declared))
	for i, name := range declared {
		stages[i].Name = name
	}
	for _, stage := range recorded {
		at := slices.Index(declared, stage.Name)
		if at >= 0 {
			stages[at] = stage
		} else {
			stages = append(stages, stage)
		}
	}
	return stages
}

// objectsOf lists what a stage last applied, and then the rest of its inventory.
func objectsOf(recorded v1alpha1.InventoryStage, observed v1alpha1.StageStatus, leaving map[kube.Ref]string, deleting bool) (objects []Object) {
	listed := map[kube.Ref]bool{}
	add := func(object Object) {
		ref := plan.RefOf(object.ObjectReference)
		why, leaves := leaving[ref]
		if leaves {
			object.State, object.Message = Pruning, why
			if deleting {
				object.State = Deleting
			}
		}
		if !listed[ref] {
			listed[ref] = true
			objects = append(objects, object)
		}
	}
	for _, child := range observed.LastApplied {
		object := Object{ObjectReference: child.ObjectReference, State: Unhealthy, Message: child.Status}
		switch {
		case child.Drift == v1alpha1.DriftMissing:
			object.State = Missing
		case child.Drift != "":
			object.State = Drifted
		case child.Health == v1alpha1.Healthy:
			object = Object{ObjectReference: child.ObjectReference, State: Healthy}
		}
		add(object)
	}
	for _, entry := range recorded.Objects {
		add(Object{ObjectReference: entry.ObjectReference, State: Unknown})
	}
	return objects
}

func (o Object) hasDrift() bool { return o.State == Missing || o.State == Drifted }
