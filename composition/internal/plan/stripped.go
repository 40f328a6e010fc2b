package plan

import "github.com/segue-project/segue/composition/internal/kube"

// IsStripped says whether an object is the one from which the server has stripped Segue's labels
// or annotations. Applying them again would not bring them back.
func (e Entry) IsStripped(live *kube.Object) bool { return e.Stripped && e.UID == live.GetUID() }

// RecordStripped records whether the server strips Segue's labels or annotations from an object.
// The UID of such an object may be the only proof of its ownership, so that has to be stored.
func (inv *Inventory) RecordStripped(ref kube.Ref, stripped bool) {
	entry := inv.entries[ref]
	if entry != nil {
		inv.changed = inv.changed || entry.Stripped != stripped || stripped && entry.UID != entry.storedUID
		entry.Stripped = stripped
	}
}

// RecordKeep records whether an object has to be kept although no annotation on it says so.
func (inv *Inventory) RecordKeep(ref kube.Ref, keep bool) {
	entry := inv.entries[ref]
	if entry != nil {
		inv.changed = inv.changed || entry.Keep != keep
		entry.Keep = keep
	}
}
