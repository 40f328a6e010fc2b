package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/shard"
)

// ToPlan returns the Plan to store in place of stored, which is nil if there is
// none yet. It returns nil if stored is good as it is.
//
// With attach, the Plan gets its finalizer and its facade as owner. That is for a
// facade that is not being deleted: on one that is, a missing owner is the only
// lasting sign of an orphaning delete.
func (d *Inventory) ToPlan(stored *v1alpha1.Plan, attach bool) *v1alpha1.Plan {
	if stored == nil {
		stored = &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace(RefOf(d.Facade.ObjectReference)), Name: d.Name}}
	}
	d.fitTexts()
	attached := slices.Contains(stored.Finalizers, v1alpha1.Finalizer) && OwnedByFacade(stored)
	listed := d.declared == nil || stored.Annotations[v1alpha1.AnnotationStages] == strings.Join(d.declared, ",")
	placed := d.Revision == ptr.Deref(stored.Revision, v1alpha1.PlanRevision{})
	if !d.changed && stored.Inventory != nil && placed && maps.Equal(d.texts, stored.Spec.Stages) && listed && (attached || !attach) {
		return nil
	}

	next := &v1alpha1.Plan{
		ObjectMeta: *stored.ObjectMeta.DeepCopy(),
		Spec:       v1alpha1.PlanSpec{Stages: maps.Clone(d.texts)},
		Inventory:  d.inventory(),
	}
	if d.Revision.Desired != "" {
		next.Revision = new(d.Revision)
	}
	if d.approved.Count > 0 || d.approved.Settled != "" {
		next.Approved = d.approved.DeepCopy()
	}
	d.describeSet(next)
	if d.Shard != shard.Default {
		next.Labels[v1alpha1.LabelShard] = string(d.Shard)
	}
	if !d.Moved {
		delete(next.Annotations, v1alpha1.AnnotationMoved)
	}
	if d.declared != nil {
		next.Annotations[v1alpha1.AnnotationStages] = strings.Join(d.declared, ",")
	}
	if attach {
		d.attach(next)
	}
	return next
}

// MarkStored tells the draft that what Revise returned is stored.
func (d *Inventory) MarkStored(uid types.UID) {
	d.changed, d.UID = false, uid
	for _, entry := range d.entries {
		entry.storedUID = entry.UID
	}
}

// OwnedByFacade says whether a Plan names its facade as owner.
func OwnedByFacade(stored *v1alpha1.Plan) bool {
	uid := FacadeUID(stored)
	return slices.ContainsFunc(stored.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

func (d *Inventory) attach(next *v1alpha1.Plan) {
	// A finalizer cannot be added to an object that is being deleted.
	if !slices.Contains(next.Finalizers, v1alpha1.Finalizer) && next.DeletionTimestamp == nil {
		next.Finalizers = append(next.Finalizers, v1alpha1.Finalizer)
	}
	next.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: schema.GroupVersion{Group: d.Facade.Group, Version: d.Facade.Version}.String(),
		Kind:       d.Facade.Kind, Name: d.Facade.Name, UID: d.Facade.UID, Controller: new(true),
	}}
}

func (d *Inventory) inventory() *v1alpha1.Inventory {
	objects := map[string][]v1alpha1.InventoryEntry{}
	for _, entry := range d.Entries(func(Entry) bool { return true }) {
		objects[entry.Stage] = append(objects[entry.Stage], v1alpha1.InventoryEntry{
			ObjectReference: Reference(entry.Ref, entry.Version), UID: entry.UID, Restored: entry.Restored, Finished: entry.Finished,
		})
	}
	inventory := &v1alpha1.Inventory{Facade: d.Facade, Composition: d.deletion.Composition, DeletionPolicy: d.deletion.DeletionPolicy, TakenOver: d.TakenOver}
	if d.deletion.Account.Name != "" {
		inventory.ServiceAccount = new(d.deletion.Account)
	}
	for _, name := range d.order {
		inventory.Stages = append(inventory.Stages, v1alpha1.InventoryStage{Name: name, Objects: objects[name]})
	}
	return inventory
}

// describeSet marks the Plan as the parent of an ApplySet with the inventory's
// kinds and namespaces, for other tools to find its members.
func (d *Inventory) describeSet(next *v1alpha1.Plan) {
	set := newApplySet(next.Namespace, next.Name)
	for _, entry := range d.entries {
		scope := meta.RESTScopeNamespace
		if entry.Namespace == "" {
			scope = meta.RESTScopeRoot
		}
		set.AddResource(&meta.RESTMapping{GroupVersionKind: entry.GroupKind().WithVersion(entry.Version), Scope: scope}, entry.Namespace)
	}
	delete(next.Annotations, applyset.ApplySetAdditionalNamespacesAnnotation)
	parent := set.BuildParentPatch(applyset.ApplySetUpdateMode("latest"))
	for key, value := range parent.Labels {
		metav1.SetMetaDataLabel(&next.ObjectMeta, key, value)
	}
	for key, value := range parent.Annotations {
		metav1.SetMetaDataAnnotation(&next.ObjectMeta, key, value)
	}
}

// Reaches says, from a Plan's metadata alone, whether it may have children in a namespace.
func Reaches(stored metav1.Object, namespace string) bool {
	others := stored.GetAnnotations()[applyset.ApplySetAdditionalNamespacesAnnotation]
	return stored.GetNamespace() == namespace || slices.Contains(strings.Split(others, ","), namespace)
}
