package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// Release returns a copy of what is recorded of a stage's chart, or nil.
func (inv *Inventory) Release(stage string) *v1alpha1.HelmRelease {
	return inv.releases[stage].DeepCopy()
}

// SetRelease records how far a stage's chart has come, or with nil that it runs no hooks.
func (inv *Inventory) SetRelease(stage string, release *v1alpha1.HelmRelease) {
	if equality.Semantic.DeepEqual(release, inv.releases[stage]) {
		return
	}
	inv.addStage(stage)
	inv.releases[stage] = release.DeepCopy()
	inv.changed = true
}

// RecordHook adds the object of a hook that is about to be applied, unless it is shared.
func (inv *Inventory) RecordHook(stage string, hook *manifest.Hook) {
	entry := inv.Entry(hook.Ref)
	if hook.Policy.Mode != manifest.Shared && (entry.Stage != stage || entry.Version != hook.Kind.Version || !entry.Hook || entry.Offered) {
		entry.Stage, entry.Version, entry.Hook, entry.Offered = stage, hook.Kind.Version, true, false
		inv.Add(entry)
	}
}

// HooksAreDue says whether a stage's hooks for an event of the facade's deletion have yet to run.
func (inv *Inventory) HooksAreDue(stage, event string) bool {
	return inv.releases[stage] != nil && slices.Contains(inv.releases[stage].DueOnDelete, event)
}

// FinishHooks records that such hooks have run, or are skipped.
func (inv *Inventory) FinishHooks(event string, stages ...string) {
	for _, stage := range stages {
		if release := inv.Release(stage); release != nil {
			release.DueOnDelete = slices.DeleteFunc(release.DueOnDelete, func(due string) bool { return due == event })
			inv.SetRelease(stage, release)
		}
	}
}
