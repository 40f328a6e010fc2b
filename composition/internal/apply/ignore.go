package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// leaveIgnored returns a manifest whose apply changes none of the ignored fields.
// An ignored field that Segue manages gets its live value, since leaving it out would
// remove it. The others are left out, or each edit of them would look like drift.
func (c child) leaveIgnored(ctx context.Context, live *kube.Object, content map[string]any) (map[string]any, error) {
	if len(c.desired.Object.Policy.Ignored) == 0 {
		return content, nil
	}
	entries, err := c.readFields(ctx, live)
	if err != nil {
		return nil, err
	}
	var managed managers
	for _, entry := range entries {
		var fields fieldSet
		if entry.FieldsV1 != nil {
			if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields); err != nil {
				return nil, fmt.Errorf("reading its managedFields: %w", err)
			}
		}
		if appliedBy(entry, c.owner.manager) {
			managed.ours = fields
		} else if len(fields) > 0 {
			managed.theirs = append(managed.theirs, fields)
		}
	}
	for _, path := range c.desired.Object.Policy.Ignored {
		content, _ = leave(content, live.Object, managed, path).(map[string]any)
	}
	return withMetadata(content, "resourceVersion", live.GetResourceVersion()), nil
}

// below returns the managers one level down. Within an atomic value everything counts as
// Segue's, because an apply replaces that value as a whole.
func (m managers) below(key string) managers {
	if m.atomic() {
		return managers{ours: fieldSet{}}
	}
	next := managers{ours: m.ours.at(key)}
	for _, fields := range m.theirs {
		next.theirs = append(next.theirs, fields.at(key))
	}
	return next
}

// leave returns what to apply in place of desired so that the live value at a path
// stays. It returns nil for a value that is to be left out.
func leave(desired, live any, managed managers, path fieldpath.Path) any {
	if len(path) == 0 {
		return extract(live, managed.ours)
	}
	step := path[0]
	if fields, ok := desired.(map[string]any); ok && !step.InList {
		liveFields, _ := live.(map[string]any)
		fields = maps.Clone(fields)
		fields[step.Key] = leave(fields[step.Key], liveFields[step.Key], managed.below("f:"+step.Key), path[1:])
		if fields[step.Key] == nil {
			delete(fields, step.Key)
		}
		return fields
	}
	items, _ := desired.([]any)
	if !step.InList || step.Index >= len(items) {
		return desired
	}
	// Others may have added items, so the live list's indexes are not the manifest's.
	liveItems, _ := live.([]any)
	var key string
	at := step.Index
	if !managed.atomic() {
		key = managed.item(items[step.Index])
		at = slices.IndexFunc(liveItems, func(item any) bool { return identifies(key, item) })
	}
	if at < 0 || at >= len(liveItems) {
		return desired // the item is being created
	}
	items = slices.Clone(items)
	items[step.Index] = leave(items[step.Index], liveItems[at], managed.below(key), path[1:])
	if items[step.Index] == nil {
		return slices.Delete(items, step.Index, step.Index+1)
	}
	return items
}
