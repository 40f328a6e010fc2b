package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/limits"
)

const (
	// maxBytes is the size to which the texts and the status may fill a Plan.
	maxBytes = 1300 << 10
	// storableBytes leaves room for only the metadata under etcd's 1.5 MiB.
	storableBytes = 1500 << 10
	// MaxOutputBytes bounds the outputs together, which both the facade and its Plan store.
	MaxOutputBytes = 128 << 10
	// These are the JSON sizes of an entry, a child's status and an approved change without the
	// object's names, of the key of a group, of a digest of fields, and of a stage without names.
	entryBytes  = 95
	statusBytes = 275
	changeBytes = 120
	groupBytes  = 11
	fieldsBytes = 44
	stageBytes  = 90
	// escapedBytes is the most that JSON makes of one byte.
	escapedBytes = 6
	// fewChildren is how many children a shortened list keeps.
	fewChildren = 5
)

// TooLarge takes the place of a text that a Plan has no room for.
var TooLarge = v1alpha1.StageText{Omitted: "The text is left out, because the Plan would be too large to store. It is applied all the same."}

// completed takes the place of a Job's status that a Plan has no room for.
var completed = &apiextensionsv1.JSON{Raw: []byte(`{"conditions":[{"status":"True","type":"Complete"}]}`)}

func namesSize(ref kube.Ref, version string) int {
	size := len(version) + len(ref.Kind) + len(ref.Namespace) + len(ref.Name)
	if ref.Group != "" {
		size += groupBytes + len(ref.Group)
	}
	return size
}

// sizes estimates the bytes of the inventory, and of the list of the same objects in the status.
// It counts a UID for every entry, and a digest of fields for as many as can be rendered.
func (inv *Inventory) sizes() (inventory, status int) {
	namespaces := map[string]bool{}
	for _, entry := range inv.entries {
		names := namesSize(entry.Ref, entry.Version)
		inventory += names + entryBytes
		if entry.Finished != nil {
			inventory += jsonSize(entry.Finished)
		}
		if entry.Stripped {
			inventory += len(`"stripped":true,"keep":true,`)
		}
		if entry.Offered {
			inventory += len(`"offered":true,`)
		}
		status += names + statusBytes
		namespaces[entry.Namespace] = true
	}
	// The ApplySet's annotation lists the namespaces.
	for namespace := range namespaces {
		inventory += len(namespace) + 1
	}
	for _, stage := range inv.order {
		inventory += len(stage) + stageBytes
		for _, ancestor := range inv.edges[stage] {
			inventory += len(ancestor) + len(`"",`)
		}
	}
	for _, ref := range inv.relations.Protects {
		inventory += namesSize(ref, "") + len(protectsPrefix) + changeBytes
	}
	for _, ref := range inv.relations.Moved {
		inventory += namesSize(ref, "")
	}
	for _, change := range inv.approved.Changes {
		inventory += namesSize(RefOf(change.ObjectReference), change.Version) + changeBytes
	}
	return inventory + min(len(inv.entries), limits.Objects)*fieldsBytes, status
}

// room returns how many bytes the inventory may still grow by. That is negative past the limit.
func (inv *Inventory) room() int {
	inventory, _ := inv.sizes()
	return limits.InventoryBytes - inv.outputBytes - inventory
}

// ExceedsLimit says whether the inventory is larger than limits.InventoryBytes allows.
func (inv *Inventory) ExceedsLimit() bool { return inv.room() < 0 }

// MakeRoomFor returns an error that names the limit if the inventory cannot take the objects that
// a stage renders. It may shorten the statuses of Jobs.
func (inv *Inventory) MakeRoomFor(objects []*manifest.Object) error {
	added, needed := 0, 0
	for _, object := range objects {
		if object.Policy.Mode != manifest.Shared && inv.entries[object.Ref] == nil {
			added++
			needed += namesSize(object.Ref, object.Kind.Version) + entryBytes
		}
	}
	if added == 0 {
		return nil
	}
	needed += min(added, max(limits.Objects-len(inv.entries), 0)) * fieldsBytes
	if needed > inv.room() {
		inv.shortenJobStatuses()
	}
	if needed <= inv.room() {
		return nil
	}
	return fmt.Errorf("%w with %d new objects beside the %d that it has, and an object leaves it only when its stage is healthy: "+
		"go back to the objects that were last applied until the facade is Ready, then add or rename fewer at a time",
		limits.ErrInventory, added, len(inv.entries))
}

// shortenJobStatuses keeps no more of each Job without a TTL than that it has completed. Its status
// is read from the Job itself, unless a restore has skipped that.
func (inv *Inventory) shortenJobStatuses() {
	for _, entry := range inv.entries {
		job := entry.Finished
		if job != nil && job.NoTTL && !entry.Restored && job.Status != nil && len(job.Status.Raw) > len(completed.Raw) {
			entry.Finished = &v1alpha1.FinishedJob{Digest: job.Digest, UID: job.UID, Status: completed, NoTTL: true}
			inv.changed = true
		}
	}
}

// fit readies the inventory and the texts for storing. If the status may have no room to list the
// children, the inventory takes what tells that a child needs no write.
func (inv *Inventory) fit() {
	inventory, status := inv.sizes()
	if inventory+status+MaxOutputBytes > maxBytes {
		if inv.ExceedsLimit() {
			inv.shortenJobStatuses()
		}
		// An earlier release may have stored a Plan past the limit. That must not grow.
		inv.storesFields = inv.storesFields || !inv.ExceedsLimit()
		for _, entry := range inv.entries {
			inv.changed = inv.changed || inv.storesFields && (entry.UID != entry.storedUID || entry.Fields != entry.storedFields)
		}
	}
	inv.fitTexts(maxBytes - inventory - status)
}

// mostTextBytes bounds the JSON of the texts, without the cost of encoding them.
func (inv *Inventory) mostTextBytes() (bytes int) {
	for name, text := range inv.texts {
		bytes += stageBytes + escapedBytes*(len(name)+len(text.Manifest)+len(text.Values)+len(text.Omitted))
	}
	return bytes
}

// fitTexts leaves out the largest texts until the rest has room.
func (inv *Inventory) fitTexts(room int) {
	if inv.mostTextBytes() <= room {
		return
	}
	sizes := map[string]int{}
	for name, text := range inv.texts {
		if text.Manifest != "" || text.Values != "" {
			sizes[name] = jsonSize(text)
			room -= sizes[name]
		}
	}
	names := slices.Sorted(maps.Keys(sizes))
	slices.SortStableFunc(names, func(a, b string) int { return sizes[b] - sizes[a] })
	for _, name := range names {
		if room >= 0 {
			return
		}
		inv.texts[name] = TooLarge
		room += sizes[name]
	}
}

// HasRoomForStatus says whether a Plan can be stored with a status. The server keeps the old
// status in an update of the rest.
func HasRoomForStatus(next *v1alpha1.Plan, status v1alpha1.PlanStatus) bool {
	return jsonSize(next)+jsonSize(status) <= storableBytes
}

// FitStatus shortens a status that the Plan has no room for, which takes thousands of children
// with long names or long messages. Messages go first, then the lists of children.
func (inv *Inventory) FitStatus(status *v1alpha1.PlanStatus) {
	inventory, _ := inv.sizes()
	if inventory+inv.mostTextBytes()+jsonSize(status) <= maxBytes {
		return
	}
	taken := inventory + jsonSize(inv.texts)
	for _, step := range []struct {
		past    int
		shorten func(*v1alpha1.PlanStatus)
	}{
		{maxBytes, dropPendingManifest},
		{maxBytes, dropBlockerMessages},
		{maxBytes, dropChildMessages},
		{maxBytes, func(status *v1alpha1.PlanStatus) { keepChildren(status, fewChildren) }},
		{storableBytes, func(status *v1alpha1.PlanStatus) { keepChildren(status, 0) }},
		{storableBytes, dropPendingChanges},
	} {
		if taken+jsonSize(status) <= step.past {
			return
		}
		step.shorten(status)
	}
}

func dropPendingManifest(status *v1alpha1.PlanStatus) {
	if status.PendingApproval != nil {
		status.PendingApproval.Manifest = ""
	}
}

// dropPendingChanges is for changes that would take the Plan past its limit if they were approved.
func dropPendingChanges(status *v1alpha1.PlanStatus) {
	if status.PendingApproval != nil {
		status.PendingApproval.Changes = first(fewChildren, status.PendingApproval.Changes)
	}
}

func dropBlockerMessages(status *v1alpha1.PlanStatus) {
	if len(status.Blockers) <= 1 {
		return
	}
	for i := range status.Blockers {
		status.Blockers[i].Message = ""
		status.Blockers[i].HoldsBack = nil
	}
}

func dropChildMessages(status *v1alpha1.PlanStatus) {
	status.LastPruned = first(fewChildren, status.LastPruned)
	status.PendingPrune = first(fewChildren, status.PendingPrune)
	for name, stage := range status.Stages {
		stage.LastApplied = slices.Clone(stage.LastApplied)
		for i := range stage.LastApplied {
			stage.LastApplied[i].Status = ""
		}
		status.Stages[name] = stage
	}
}

func keepChildren(status *v1alpha1.PlanStatus, count int) {
	status.LastPruned = first(count, status.LastPruned)
	status.PendingPrune = first(count, status.PendingPrune)
	for name, stage := range status.Stages {
		stage.LastApplied = first(count, stage.LastApplied)
		status.Stages[name] = stage
	}
}

func first[T any](count int, items []T) []T { return items[:min(len(items), count)] }

func jsonSize[T any](value T) int {
	encoded, _ := json.Marshal(value) // the API's types always encode
	return len(encoded)
}
