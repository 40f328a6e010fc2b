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

// Entry is an object of the inventory.
type Entry struct {
	kube.Ref

	Version string
	Stage   string
	// UID is empty until the object has been seen.
	UID types.UID
	// Fields is the digest of Segue's fields just after its last apply.
	Fields string
	// Restored says that name and label are enough to recognise the object.
	Restored bool
	// Finished is the outcome of a Job that its TTL may have removed.
	Finished *v1alpha1.FinishedJob

	storedUID types.UID
}

// DeletionConfig are what a deletion needs of the Composition.
type DeletionConfig struct {
	Composition    string
	DeletionPolicy v1alpha1.DeletionPolicy
	// Account has no name if Segue acts as itself.
	Account v1alpha1.ServiceAccountRef
}

// DeletionConfigOf returns a Composition's terms for the facades of one namespace.
func DeletionConfigOf(composition string, operation v1alpha1.Operation, namespace string) DeletionConfig {
	terms := DeletionConfig{Composition: composition, DeletionPolicy: cmp.Or(operation.DeletionPolicy, v1alpha1.DeletionPolicyDelete)}
	if account := operation.ServiceAccount; account != nil {
		terms.Account = v1alpha1.ServiceAccountRef{Name: account.Name, Namespace: cmp.Or(account.Namespace, namespace)}
	}
	return terms
}

// Inventory is a Plan as a pass changes it.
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

	// Revision is stored with the next write, and at the end of the pass at the latest.
	Revision v1alpha1.PlanRevision

	deletion DeletionConfig
	approved v1alpha1.PlanApproval
	order    []string
	entries  map[kube.Ref]*Entry
	texts    map[string]v1alpha1.StageText
	// declared lists the Composition's stages, or is nil if it is not known.
	declared []string
	// changed says that the inventory differs from the stored one in more than UIDs.
	changed bool
}

// New returns an empty Plan.
func New(name string, facade v1alpha1.FacadeReference) *Inventory {
	return &Inventory{Name: name, Facade: facade, entries: map[kube.Ref]*Entry{}, texts: map[string]v1alpha1.StageText{}, changed: true}
}

// Open returns a draft of a stored Plan that has an inventory.
func Open(stored *v1alpha1.Plan) *Inventory {
	d := New(stored.Name, stored.Inventory.Facade)
	d.changed, d.UID, d.TakenOver = false, stored.UID, stored.Inventory.TakenOver
	d.Shard, d.Moved = shard.Of(stored), stored.Annotations[v1alpha1.AnnotationMoved] != ""
	d.deletion = DeletionConfig{Composition: stored.Inventory.Composition, DeletionPolicy: stored.Inventory.DeletionPolicy}
	if account := stored.Inventory.ServiceAccount; account != nil {
		d.deletion.Account = *account
	}
	d.Revision, d.approved = ptr.Deref(stored.Revision, d.Revision), ptr.Deref(stored.Approved, d.approved)
	maps.Copy(d.texts, stored.Spec.Stages)
	for _, stage := range stored.Inventory.Stages {
		d.order = append(d.order, stage.Name)
		for _, object := range stage.Objects {
			ref := RefOf(object.ObjectReference)
			d.entries[ref] = &Entry{
				Ref: ref, Version: object.Version, Stage: stage.Name,
				UID: object.UID, Restored: object.Restored, Finished: object.Finished, storedUID: object.UID,
			}
		}
	}
	if stored.Status.PlanUID != stored.UID {
		return d
	}
	for name, stage := range stored.Status.Stages {
		for _, child := range stage.LastApplied {
			if entry := d.entries[RefOf(child.ObjectReference)]; entry != nil && entry.Stage == name && child.UID != "" && !entry.Restored {
				entry.UID, entry.Fields = child.UID, child.Fields
			}
		}
	}
	return d
}

// Resume returns the draft that a live facade's pass starts with. held says that the
// facade has Segue's finalizer. For a Plan of KCC Compositions the draft is empty.
func Resume(stored *v1alpha1.Plan, facade v1alpha1.FacadeReference, held bool) *Inventory {
	if stored.Inventory == nil {
		d := New(stored.Name, facade)
		d.UID = stored.UID
		return d
	}
	d := Open(stored)
	d.Bind(facade, held || FromBackup(stored))
	return d
}

// Bind gives the Plan to a live facade. If that is not the one recorded, no UID of
// the inventory means anything any more. With restored, the facade has had children
// before, so it comes from a backup and has not merely been created again.
func (d *Inventory) Bind(facade v1alpha1.FacadeReference, restored bool) {
	if facade.UID != d.Facade.UID {
		for _, entry := range d.entries {
			entry.UID, entry.Fields, entry.Restored = "", "", restored
		}
	}
	d.changed = d.changed || facade != d.Facade
	d.Facade = facade
}

// MarkRelabelled notes that all the children have the label of the Plan's shard.
func (d *Inventory) MarkRelabelled() { d.Moved, d.changed = false, true }

// Watches says whether the cache of the Plan's shard follows an object.
func (d *Inventory) Watches(live *kube.Object) bool {
	return live.Label(MemberLabel) != "" && d.Shard.Matches(live)
}

// Changed says whether the inventory has to be stored.
func (d *Inventory) Changed() bool { return d.changed }

// DeletionConfig returns the terms that were last set.
func (d *Inventory) DeletionConfig() DeletionConfig { return d.deletion }

// SetDeletionConfig records the Composition's terms.
func (d *Inventory) SetDeletionConfig(terms DeletionConfig) {
	d.changed = d.changed || terms != d.deletion
	d.deletion = terms
}

// DeclareStages gives the Composition's stages. The inventory takes their order, and a
// stage that is no longer among them stays behind the one that it followed.
func (d *Inventory) DeclareStages(stages []string) {
	d.declared = stages
	d.reorder()
}

func (d *Inventory) reorder() {
	order := slices.DeleteFunc(slices.Clone(d.declared), func(name string) bool { return !slices.Contains(d.order, name) })
	for i, name := range d.order {
		if slices.Contains(order, name) {
			continue
		}
		at := 0
		if i > 0 {
			at = slices.Index(order, d.order[i-1]) + 1
		}
		order = slices.Insert(order, at, name)
	}
	d.changed = d.changed || !slices.Equal(order, d.order)
	d.order = order
}

// Stages lists the stages of the inventory, in order.
func (d *Inventory) Stages() []string { return slices.Clone(d.order) }

// Entry returns what the inventory holds of an object, which may be nothing.
func (d *Inventory) Entry(ref kube.Ref) Entry {
	if entry := d.entries[ref]; entry != nil {
		return *entry
	}
	return Entry{Ref: ref}
}

// Entries returns the entries that match, in the order of applying.
func (d *Inventory) Entries(match func(Entry) bool) []Entry {
	var found []Entry
	for _, entry := range d.entries {
		if match(*entry) {
			found = append(found, *entry)
		}
	}
	slices.SortFunc(found, func(a, b Entry) int { return manifest.Compare(a.Ref, b.Ref) })
	return found
}

// InStage returns the entries of one stage, in the order of applying.
func (d *Inventory) InStage(stage string) []Entry {
	return d.Entries(func(e Entry) bool { return e.Stage == stage })
}

// Record enters the objects that a stage renders, but for the shared ones. Those
// that it no longer renders stay, for the prune.
func (d *Inventory) Record(stage string, objects []*manifest.Object) {
	d.addStage(stage)
	rendered := make(map[kube.Ref]bool, len(objects))
	for _, object := range objects {
		if object.Policy.Mode == manifest.Shared {
			continue
		}
		rendered[object.Ref] = true
		entry := d.Entry(object.Ref)
		if entry.Stage != stage || entry.Version != object.Kind.Version {
			entry.Stage, entry.Version = stage, object.Kind.Version
			d.Add(entry)
		}
	}
	for ref, entry := range d.entries {
		// The stage's status is about to forget this one.
		if entry.Stage == stage && !rendered[ref] && entry.UID != entry.storedUID {
			d.changed = true
		}
	}
}

// Add enters an object.
func (d *Inventory) Add(entry Entry) {
	d.addStage(entry.Stage)
	d.entries[entry.Ref] = &entry
	d.changed = true
}

func (d *Inventory) addStage(stage string) {
	if !slices.Contains(d.order, stage) {
		d.order, d.changed = append(d.order, stage), true
		d.reorder()
	}
}

// RecordLive notes that an object of the inventory exists and is the facade's.
func (d *Inventory) RecordLive(ref kube.Ref, uid types.UID, fields string) {
	if entry := d.entries[ref]; entry != nil {
		d.changed = d.changed || entry.Restored
		entry.UID, entry.Fields, entry.Restored = uid, fields, false
	}
}

// RecordJobOutcome records the outcome of a Job, or with nil that it has none yet.
func (d *Inventory) RecordJobOutcome(ref kube.Ref, outcome *v1alpha1.FinishedJob) {
	if entry := d.entries[ref]; entry != nil && !equality.Semantic.DeepEqual(entry.Finished, outcome) {
		entry.Finished, d.changed = outcome, true
	}
}

// Forget removes an object that is gone, released or someone else's.
func (d *Inventory) Forget(ref kube.Ref) {
	if d.entries[ref] != nil {
		delete(d.entries, ref)
		d.changed = true
	}
}

// DropStage removes a stage's text, and the stage itself once it has no objects.
func (d *Inventory) DropStage(stage string) {
	delete(d.texts, stage)
	if i := slices.Index(d.order, stage); i >= 0 && len(d.InStage(stage)) == 0 {
		d.order, d.changed = slices.Delete(d.order, i, i+1), true
	}
}

// DropUndeclared is DropStage for each stage that the Composition no longer has.
func (d *Inventory) DropUndeclared() {
	for _, stage := range slices.AppendSeq(d.Stages(), maps.Keys(d.texts)) {
		if !slices.Contains(d.declared, stage) {
			d.DropStage(stage)
		}
	}
}

// SetText records what a stage rendered. It must hold no Secret's value.
func (d *Inventory) SetText(stage string, text v1alpha1.StageText) { d.texts[stage] = text }

// Text returns what is recorded of a stage's render.
func (d *Inventory) Text(stage string) v1alpha1.StageText { return d.texts[stage] }

// HasText says whether anything is recorded of a stage's render.
func (d *Inventory) HasText(stage string) bool {
	_, ok := d.texts[stage]
	return ok
}

// StillRecorded returns the status of a stage that a pass did not reach, without
// the children that have left it since, and with what is now known of the others.
func (d *Inventory) StillRecorded(stage string, status v1alpha1.StageStatus) v1alpha1.StageStatus {
	children := status.LastApplied
	status.LastApplied = nil
	for _, child := range children {
		if entry := d.Entry(RefOf(child.ObjectReference)); entry.Stage == stage {
			child.UID, child.Fields = entry.UID, entry.Fields
			status.LastApplied = append(status.LastApplied, child)
		}
	}
	return status
}
