// Package plan edits a facade's Plan in memory. It makes no request.
//
// The inventory's invariants:
//   - An object is in it, and it is stored, before the object is created.
//   - An object is in one stage. A stage that renders it takes it over.
//   - An entry leaves only when its object is known to be gone, released or
//     someone else's. So an entry permits a delete, and never proves ownership.
//   - A new UID alone is no reason to store it. It goes to the status, which is
//     written anyway, and to the inventory with the next change. Neither copy
//     needs to survive a restore, which changes every UID.
//   - The Plan fits into etcd. Texts and the status give way to the inventory, which
//     then takes each UID and digest of fields. A stage that would outgrow it is refused.
package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/shard"
)

// DeletionConfig is what deleting a facade needs to know of its Composition. The Plan stores
// it, so that the deletion works without the Composition.
type DeletionConfig struct {
	Composition    string
	DeletionPolicy v1alpha1.DeletionPolicy
	// Account has no name if Segue acts as itself.
	Account v1alpha1.ServiceAccountRef
}

// DeletionConfigOf returns a Composition's DeletionConfig for the facades of one namespace.
func DeletionConfigOf(composition string, operation v1alpha1.Operation, namespace string) DeletionConfig {
	config := DeletionConfig{Composition: composition, DeletionPolicy: cmp.Or(operation.DeletionPolicy, v1alpha1.DeletionPolicyDelete)}
	account := operation.ServiceAccount
	if account != nil {
		config.Account = v1alpha1.ServiceAccountRef{Name: account.Name, Namespace: cmp.Or(account.Namespace, namespace)}
	}
	return config
}

// Inventory is a Plan in memory, as a reconcile changes it.
type Inventory struct {
	// Name is the Plan's name. It may change until the Plan is first stored.
	Name string
	// Facade is the facade that the Plan belongs to.
	Facade v1alpha1.FacadeReference
	// UID is that of the stored Plan, or empty.
	UID types.UID
	// TakenOver says that KCC Compositions first expanded the facade. It is set
	// before the inventory is first stored.
	TakenOver bool

	// Shard is the one that serves the facade. Moved says that the children may still
	// have the label of another.
	Shard shard.Name
	Moved bool

	// Revision is stored with the next write, and at the end of the reconcile at the latest.
	Revision v1alpha1.PlanRevision

	deletion  DeletionConfig
	approved  v1alpha1.PlanApproval
	search    v1alpha1.UnfinishedSearch
	onDelete  v1alpha1.OnDeleteProgress
	relations Relations
	order     []string
	entries   map[kube.Ref]*Entry
	texts     map[string]v1alpha1.StageText
	// declared lists the Composition's stages, or is nil if it is not known.
	declared []string
	// edges holds the ancestors of each stage that does not depend on every earlier one.
	// declaredEdges holds the same for the Composition.
	edges, declaredEdges map[string][]string
	healthyWith          map[string]string
	releases             map[string]*v1alpha1.HelmRelease
	// storesFields says that the inventory is stored with the digests of fields.
	storesFields bool
	// outputBytes is the size of the outputs in the stored status.
	outputBytes int
	// predicted holds the objects that are stored ahead of their stages. See SetPredicted.
	predicted []Entry
	// changed says that the inventory differs from the stored one in more than UIDs.
	changed bool
}

// New returns the inventory of a Plan that has yet to be stored.
func New(name string, facade v1alpha1.FacadeReference) *Inventory {
	return &Inventory{
		Name: name, Facade: facade, changed: true,
		entries: map[kube.Ref]*Entry{}, texts: map[string]v1alpha1.StageText{}, edges: map[string][]string{}, healthyWith: map[string]string{},
		releases: map[string]*v1alpha1.HelmRelease{},
	}
}

// Open returns the Inventory of a stored Plan, which must have one. It takes the UIDs and the
// digests of fields from the status, unless that was written for another Plan.
func Open(stored *v1alpha1.Plan) *Inventory {
	inv := New(stored.Name, stored.Inventory.Facade)
	inv.UID = stored.UID
	inv.TakenOver = stored.Inventory.TakenOver
	inv.Shard = shard.Of(stored)
	inv.Moved = stored.Annotations[v1alpha1.AnnotationMoved] != ""
	inv.deletion = DeletionConfig{Composition: stored.Inventory.Composition, DeletionPolicy: stored.Inventory.DeletionPolicy}
	inv.deletion.Account = ptr.Deref(stored.Inventory.ServiceAccount, v1alpha1.ServiceAccountRef{})
	inv.Revision = ptr.Deref(stored.Revision, v1alpha1.PlanRevision{})
	inv.approved = ptr.Deref(stored.Approved, v1alpha1.PlanApproval{})
	inv.search = ptr.Deref(stored.Inventory.UnfinishedSearch, v1alpha1.UnfinishedSearch{})
	inv.onDelete = ptr.Deref(stored.Inventory.OnDelete, v1alpha1.OnDeleteProgress{})
	inv.relations = relationsOf(stored.Inventory)
	maps.Copy(inv.texts, stored.Spec.Stages)
	for _, stage := range stored.Inventory.Stages {
		inv.order = append(inv.order, stage.Name)
		inv.setEdges(stage.Name, stage.DependsOn)
		inv.SetHealthyWith(stage.Name, stage.HealthyWith)
		inv.releases[stage.Name] = stage.Release
		for _, object := range stage.Objects {
			ref := RefOf(object.ObjectReference)
			inv.entries[ref] = &Entry{
				Ref: ref, Version: object.Version, Stage: stage.Name,
				UID: object.UID, Restored: object.Restored, Finished: object.Finished, storedUID: object.UID,
				Fields: object.Fields, storedFields: object.Fields, Stripped: object.Stripped, Keep: object.Keep, Offered: object.Offered, Hook: object.Hook,
			}
			// Once the inventory has the digests of fields, it keeps them: a stage that is held back
			// keeps its shortened status, which lacks them.
			inv.storesFields = inv.storesFields || object.Fields != ""
		}
	}
	for name, output := range stored.Status.Outputs {
		inv.outputBytes += len(name) + len(output.Raw)
	}
	inv.changed = false
	if stored.Status.PlanUID != stored.UID {
		return inv
	}
	for name, stage := range stored.Status.Stages {
		for _, child := range stage.LastApplied {
			entry := inv.entries[RefOf(child.ObjectReference)]
			if entry != nil && entry.Stage == name && child.UID != "" && !entry.Restored {
				entry.UID = child.UID
				entry.Fields = child.Fields
				entry.Digest = child.Digest
			}
		}
	}
	return inv
}

// Resume returns the Inventory that the reconcile of a live facade starts with. It is empty
// for a Plan of KCC Compositions. hasFinalizer says that the facade has Segue's finalizer.
func Resume(stored *v1alpha1.Plan, facade v1alpha1.FacadeReference, hasFinalizer bool) *Inventory {
	if stored.Inventory == nil {
		inv := New(stored.Name, facade)
		inv.UID = stored.UID
		return inv
	}
	inv := Open(stored)
	inv.Bind(facade, hasFinalizer || FromBackup(stored))
	return inv
}

// Bind gives the Plan to a live facade. If that is not the one recorded, no UID of
// the inventory means anything any more. With restored, the facade has had children
// before, so it comes from a backup and has not merely been created again.
func (inv *Inventory) Bind(facade v1alpha1.FacadeReference, restored bool) {
	if facade.UID != inv.Facade.UID {
		for _, entry := range inv.entries {
			entry.UID = ""
			entry.Fields = ""
			entry.Digest = ""
			entry.Restored = restored
		}
		inv.search.Restored = restored
	}
	inv.changed = inv.changed || facade != inv.Facade
	inv.Facade = facade
}

// MarkRelabelled records that all the children have the label of the Plan's shard.
func (inv *Inventory) MarkRelabelled() {
	inv.Moved = false
	inv.changed = true
}

// Watches says whether the caches of the Plan's shard follow an object, by its label or its name.
func (inv *Inventory) Watches(live *kube.Object) bool {
	return live.Label(MemberLabel) != "" && inv.Shard.Matches(live) || inv.Entry(live.Ref()).Stripped
}

// Changed says whether the inventory has to be stored.
func (inv *Inventory) Changed() bool { return inv.changed }

// DeletionConfig returns what SetDeletionConfig has last recorded.
func (inv *Inventory) DeletionConfig() DeletionConfig { return inv.deletion }

// SetDeletionConfig records what a deletion needs to know of the Composition.
func (inv *Inventory) SetDeletionConfig(config DeletionConfig) {
	inv.changed = inv.changed || config != inv.deletion
	inv.deletion = config
}

// DeclareStages gives the Composition's stages. The inventory takes their order, and a
// stage that is no longer among them stays behind the one that it followed.
func (inv *Inventory) DeclareStages(stages []string) {
	inv.declared = stages
	inv.reorder()
}

// reorder sorts the inventory's stages as DeclareStages describes.
func (inv *Inventory) reorder() {
	order := slices.DeleteFunc(slices.Clone(inv.declared), func(name string) bool { return !slices.Contains(inv.order, name) })
	for i, name := range inv.order {
		if slices.Contains(order, name) {
			continue
		}
		at := 0
		if i > 0 {
			at = slices.Index(order, inv.order[i-1]) + 1
		}
		order = slices.Insert(order, at, name)
	}
	inv.changed = inv.changed || !slices.Equal(order, inv.order)
	inv.order = order
}

// Stages lists the stages of the inventory, in order.
func (inv *Inventory) Stages() []string { return slices.Clone(inv.order) }

// Entry returns what the inventory holds of an object, which may be nothing.
func (inv *Inventory) Entry(ref kube.Ref) Entry {
	entry := inv.entries[ref]
	if entry != nil {
		return *entry
	}
	return Entry{Ref: ref}
}

// Entries returns the entries that match, in the order of applying.
func (inv *Inventory) Entries(match func(Entry) bool) []Entry {
	var found []Entry
	for _, entry := range inv.entries {
		if match(*entry) {
			found = append(found, *entry)
		}
	}
	slices.SortFunc(found, func(a, b Entry) int { return manifest.Compare(a.Ref, b.Ref) })
	return found
}

// All returns every entry, in the order of applying.
func (inv *Inventory) All() []Entry { return inv.Entries(func(Entry) bool { return true }) }

// InStage returns the entries of one stage, in the order of applying.
func (inv *Inventory) InStage(stage string) []Entry {
	return inv.Entries(func(e Entry) bool { return e.Stage == stage })
}

// Record adds the objects that a stage renders, except the shared ones. Entries that the
// stage no longer renders stay until they are pruned.
func (inv *Inventory) Record(stage string, objects []*manifest.Object) {
	if inv.isStoredAhead(stage, objects) {
		defer func() { inv.changed = false }()
	}
	inv.addStage(stage)
	rendered := make(map[kube.Ref]bool, len(objects))
	for _, object := range objects {
		if object.Policy.Mode == manifest.Shared {
			continue
		}
		rendered[object.Ref] = true
		entry := inv.Entry(object.Ref)
		if entry.Stage != stage || entry.Version != object.Kind.Version || entry.Offered || entry.Hook {
			entry.Offered, entry.Hook = false, false
			entry.Stage = stage
			entry.Version = object.Kind.Version
			inv.Add(entry)
		}
	}
	for ref, entry := range inv.entries {
		if entry.Stage != stage || rendered[ref] {
			continue
		}
		// The object is to be pruned, so nothing may restore it.
		entry.Digest = ""
		entry.Fields = ""
		// The stage's status will stop listing it, so its UID has to be stored here.
		inv.changed = inv.changed || entry.UID != entry.storedUID
	}
}

// AddFound adds children that were found by their labels, each to the stage that its label
// names. New stages take the order in which their first children were created, until
// DeclareStages gives another. It sorts the children by that time.
func (inv *Inventory) AddFound(children []*kube.Object) {
	slices.SortStableFunc(children, func(a, b *kube.Object) int {
		return a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time)
	})
	for _, child := range children {
		inv.Add(Entry{
			Ref: child.Ref(), Version: child.GroupVersionKind().Version, Stage: child.Label(v1alpha1.LabelStage), UID: child.GetUID(),
			Hook: child.Annotation(manifest.HookAnnotation) != "",
		})
	}
}

// Add adds an entry, or replaces the one of that object.
func (inv *Inventory) Add(entry Entry) {
	inv.addStage(entry.Stage)
	inv.entries[entry.Ref] = &entry
	inv.changed = true
}

func (inv *Inventory) addStage(stage string) {
	if !slices.Contains(inv.order, stage) {
		inv.order = append(inv.order, stage)
		inv.changed = true
		inv.reorder()
		inv.CompleteStage(stage) // it has no objects with older edges
	}
}

// RecordLive records that an object of the inventory exists and is the facade's.
func (inv *Inventory) RecordLive(ref kube.Ref, uid types.UID, fields string) {
	entry := inv.entries[ref]
	if entry != nil {
		inv.changed = inv.changed || entry.Restored
		entry.UID = uid
		entry.Fields = fields
		entry.Restored = false
	}
}

// RecordDigest records the digest of the manifest that was last applied to an object. Like a
// UID, it goes to the status.
func (inv *Inventory) RecordDigest(ref kube.Ref, digest string) {
	entry := inv.entries[ref]
	if entry != nil {
		entry.Digest = digest
	}
}

// RecordJobOutcome records the outcome of a Job, or with nil that it has none yet.
func (inv *Inventory) RecordJobOutcome(ref kube.Ref, outcome *v1alpha1.FinishedJob) {
	entry := inv.entries[ref]
	if entry != nil && !equality.Semantic.DeepEqual(entry.Finished, outcome) {
		entry.Finished = outcome
		inv.changed = true
	}
}

// Forget removes an object that is gone, released or someone else's.
func (inv *Inventory) Forget(ref kube.Ref) {
	if inv.entries[ref] != nil {
		delete(inv.entries, ref)
		inv.changed = true
	}
}

// DropStage removes a stage's text, and the stage itself once it has no objects.
func (inv *Inventory) DropStage(stage string) {
	delete(inv.texts, stage)
	i := slices.Index(inv.order, stage)
	if i >= 0 && len(inv.InStage(stage)) == 0 {
		inv.order = slices.Delete(inv.order, i, i+1)
		delete(inv.edges, stage)
		delete(inv.healthyWith, stage)
		delete(inv.releases, stage)
		inv.changed = true
	}
}

// DropUndeclared is DropStage for each stage that the Composition no longer has.
func (inv *Inventory) DropUndeclared() {
	for _, stage := range slices.AppendSeq(inv.Stages(), maps.Keys(inv.texts)) {
		if !slices.Contains(inv.declared, stage) {
			inv.DropStage(stage)
		}
	}
}

// SetText records what a stage rendered. It must hold no Secret's value.
func (inv *Inventory) SetText(stage string, text v1alpha1.StageText) { inv.texts[stage] = text }

// Text returns what is recorded of a stage's render.
func (inv *Inventory) Text(stage string) v1alpha1.StageText { return inv.texts[stage] }

// HasText says whether anything is recorded of a stage's render.
func (inv *Inventory) HasText(stage string) bool {
	_, ok := inv.texts[stage]
	return ok
}

// StillRecorded returns the status of a stage that a reconcile did not reach, without
// the children that have left it since, and with what is now known of the others.
func (inv *Inventory) StillRecorded(stage string, status v1alpha1.StageStatus) v1alpha1.StageStatus {
	children := status.LastApplied
	status.LastApplied = nil
	for _, child := range children {
		entry := inv.Entry(RefOf(child.ObjectReference))
		if entry.Stage == stage {
			child.UID = entry.UID
			child.Fields = entry.Fields
			child.Digest = entry.Digest
			status.LastApplied = append(status.LastApplied, child)
		}
	}
	return status
}
