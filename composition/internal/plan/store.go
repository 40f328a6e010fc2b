package plan

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/shard"
)

// ToPlan returns the Plan to store in place of stored, which is nil if there is
// none yet. It returns nil if stored is good as it is.
//
// With attach, the Plan gets its finalizer and its facade as owner. That is for a
// facade that is not being deleted: on one that is, a missing owner is the only
// lasting sign of an orphaning delete.
func (inv *Inventory) ToPlan(stored *v1alpha1.Plan, attach bool) *v1alpha1.Plan {
	if stored == nil {
		stored = &v1alpha1.Plan{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace(RefOf(inv.Facade.ObjectReference)), Name: inv.Name}}
	}
	inv.fit()
	attached := slices.Contains(stored.Finalizers, v1alpha1.Finalizer) && OwnedByFacade(stored)
	sameStages := inv.declared == nil || stored.Annotations[v1alpha1.AnnotationStages] == strings.Join(inv.declared, ",")
	sameRevision := inv.Revision == ptr.Deref(stored.Revision, v1alpha1.PlanRevision{})
	if !inv.changed && stored.Inventory != nil && sameRevision && maps.Equal(inv.texts, stored.Spec.Stages) && sameStages && (attached || !attach) {
		return nil
	}

	whole := inv.withPredicted()
	next := &v1alpha1.Plan{
		ObjectMeta: *stored.ObjectMeta.DeepCopy(),
		Spec:       v1alpha1.PlanSpec{Stages: maps.Clone(inv.texts)},
		Inventory:  whole.toAPI(),
	}
	if inv.Revision.Desired != "" {
		next.Revision = new(inv.Revision)
	}
	if inv.approved.Count > 0 || inv.approved.Settled != "" {
		next.Approved = inv.approved.DeepCopy()
	}
	whole.describeSet(next)
	inv.relations.label(next)
	if inv.Shard != shard.Default {
		next.Labels[v1alpha1.LabelShard] = string(inv.Shard)
	}
	if !inv.Moved {
		delete(next.Annotations, v1alpha1.AnnotationMoved)
	}
	if inv.declared != nil {
		next.Annotations[v1alpha1.AnnotationStages] = strings.Join(inv.declared, ",")
	}
	if attach {
		inv.attach(next)
	}
	return next
}

// MarkStored records that the Plan from ToPlan has been stored, and has this UID.
func (inv *Inventory) MarkStored(uid types.UID) {
	inv.changed = false
	inv.UID = uid
	for _, entry := range inv.entries {
		entry.storedUID = entry.UID
		if inv.storesFields {
			entry.storedFields = entry.Fields
		}
	}
}

// OwnedByFacade says whether a Plan names its facade as owner.
func OwnedByFacade(stored *v1alpha1.Plan) bool {
	uid := FacadeUID(stored)
	return slices.ContainsFunc(stored.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

func (inv *Inventory) attach(next *v1alpha1.Plan) {
	// A finalizer cannot be added to an object that is being deleted.
	if !slices.Contains(next.Finalizers, v1alpha1.Finalizer) && next.DeletionTimestamp == nil {
		next.Finalizers = append(next.Finalizers, v1alpha1.Finalizer)
	}
	next.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: schema.GroupVersion{Group: inv.Facade.Group, Version: inv.Facade.Version}.String(),
		Kind:       inv.Facade.Kind, Name: inv.Facade.Name, UID: inv.Facade.UID, Controller: new(true),
	}}
}

func (inv *Inventory) toAPI() *v1alpha1.Inventory {
	objects := map[string][]v1alpha1.InventoryEntry{}
	for _, entry := range inv.All() {
		object := v1alpha1.InventoryEntry{
			ObjectReference: Reference(entry.Ref, entry.Version), UID: entry.UID, Restored: entry.Restored, Finished: entry.Finished,
			Stripped: entry.Stripped, Keep: entry.Keep, Offered: entry.Offered, Hook: entry.Hook,
		}
		if inv.storesFields {
			object.Fields = entry.Fields
		}
		objects[entry.Stage] = append(objects[entry.Stage], object)
	}
	inventory := &v1alpha1.Inventory{Facade: inv.Facade, Composition: inv.deletion.Composition, DeletionPolicy: inv.deletion.DeletionPolicy, TakenOver: inv.TakenOver}
	if inv.deletion.Account.Name != "" {
		inventory.ServiceAccount = new(inv.deletion.Account)
	}
	if len(inv.search.Groups) > 0 {
		inventory.UnfinishedSearch = inv.search.DeepCopy()
	}
	if len(inv.onDelete.Stages) > 0 {
		inventory.OnDelete = inv.onDelete.DeepCopy()
	}
	inv.relations.writeTo(inventory)
	for _, name := range inv.order {
		stage := v1alpha1.InventoryStage{Name: name, Objects: objects[name], HealthyWith: inv.healthyWith[name], Release: inv.Release(name)}
		if ancestors, ok := inv.edges[name]; ok {
			stage.DependsOn = new(slices.Clone(ancestors))
		}
		inventory.Stages = append(inventory.Stages, stage)
	}
	return inventory
}
