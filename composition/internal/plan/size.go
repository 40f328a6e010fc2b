package plan

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	// maxBytes leaves room for metadata and conditions under etcd's 1.5 MiB.
	maxBytes = 1300 << 10
	// entryBytes and statusBytes are the JSON sizes of an entry and of a child's status, without
	// the object's names.
	entryBytes  = 120
	statusBytes = 275
	// escapedBytes is the most that JSON makes of one byte.
	escapedBytes = 6
)

// TooLarge takes the place of a text that a Plan has no room for.
var TooLarge = v1alpha1.StageText{Omitted: "The text is left out, because the Plan would be too large to store. It is applied all the same."}

// sizes estimates the bytes of the inventory, and of the list of the same objects in the status.
func (inv *Inventory) sizes() (inventory, status int) {
	for _, entry := range inv.entries {
		names := len(entry.Group) + len(entry.Version) + len(entry.Kind) + len(entry.Namespace) + len(entry.Name)
		inventory += names + entryBytes
		if entry.Finished != nil {
			inventory += jsonSize(entry.Finished)
		}
		status += names + statusBytes
	}
	return inventory + len(inv.approved.Changes)*statusBytes, status
}

// fitTexts leaves out the largest texts until the Plan can be stored.
func (inv *Inventory) fitTexts() {
	inventory, status := inv.sizes()
	room := maxBytes - inventory - status
	raw := 0
	for _, text := range inv.texts {
		raw += len(text.Manifest) + len(text.Values)
	}
	if raw*escapedBytes <= room {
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

// FitStatus shortens a status that the Plan has no room for, which takes
// thousands of children with long names or long messages. Messages go first, then
// the lists; without those, each reconcile applies every child again.
func (inv *Inventory) FitStatus(status *v1alpha1.PlanStatus) {
	inventory, _ := inv.sizes()
	room := maxBytes - inventory - jsonSize(inv.texts)
	if status.PendingApproval != nil && jsonSize(status) > room {
		status.PendingApproval.Manifest = ""
	}
	if len(status.Blockers) > 1 && jsonSize(status) > room {
		for i := range status.Blockers {
			status.Blockers[i].Message = ""
			status.Blockers[i].HoldsBack = nil
		}
	}
	for _, shorten := range []func([]v1alpha1.ChildStatus) []v1alpha1.ChildStatus{withoutMessages, firstFew} {
		if jsonSize(status) <= room {
			return
		}
		status.LastPruned = firstFew(status.LastPruned)
		status.PendingPrune = firstFew(status.PendingPrune)
		for name, stage := range status.Stages {
			stage.LastApplied = shorten(stage.LastApplied)
			status.Stages[name] = stage
		}
	}
}

func withoutMessages(children []v1alpha1.ChildStatus) []v1alpha1.ChildStatus {
	children = slices.Clone(children)
	for i := range children {
		children[i].Status = ""
	}
	return children
}

func firstFew(children []v1alpha1.ChildStatus) []v1alpha1.ChildStatus {
	return children[:min(len(children), 5)]
}

func jsonSize[T any](value T) int {
	encoded, _ := json.Marshal(value) // the API's types always encode
	return len(encoded)
}
