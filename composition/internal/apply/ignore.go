package apply

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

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

// fieldSet is a decoded fieldsV1, or a part of one. An empty one that is not nil
// means a value that is managed as a whole.
type fieldSet map[string]any

func (f fieldSet) whole() bool { return f != nil && len(f) == 0 }

func (f fieldSet) at(key string) fieldSet {
	inner, _ := f[key].(map[string]any)
	return inner
}

// item returns the key under which the set has an item of a list, or "".
func (f fieldSet) item(item any) string {
	for _, key := range slices.Sorted(maps.Keys(f)) {
		if identifies(key, item) {
			return key
		}
	}
	return ""
}

// identifies compares a key of fieldsV1 with an item, which may lack the parts of
// the key that have defaults.
func identifies(key string, item any) bool {
	form, text, _ := strings.Cut(key, ":")
	var named any
	if form != "k" && form != "v" || json.Unmarshal([]byte(text), &named) != nil {
		return false
	}
	if form == "v" {
		return reflect.DeepEqual(named, item)
	}
	fields, _ := item.(map[string]any)
	parts, _ := named.(map[string]any)
	matched := false
	for name, want := range parts {
		if value, ok := fields[name]; ok {
			if !reflect.DeepEqual(value, want) {
				return false
			}
			matched = true
		}
	}
	return matched
}

// managers holds the fields at one place of an object that Segue manages, and those that
// each other manager does.
type managers struct {
	ours   fieldSet
	theirs []fieldSet
}

func (m managers) atomic() bool {
	return m.ours.whole() || slices.ContainsFunc(m.theirs, fieldSet.whole)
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
		for _, fields := range append([]fieldSet{managed.ours}, managed.theirs...) {
			key = fields.item(items[step.Index])
			if key != "" {
				break
			}
		}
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

// extract returns the part of a live value that a manager has, or nil.
func extract(live any, fields fieldSet) any {
	if fields == nil {
		return nil
	}
	if fields.whole() {
		return live
	}
	switch live := live.(type) {
	case map[string]any:
		part := map[string]any{}
		for name, value := range live {
			value = extract(value, fields.at("f:"+name))
			if value != nil {
				part[name] = value
			}
		}
		return part
	case []any:
		part := []any{}
		for _, item := range live {
			key := fields.item(item)
			kept := extract(item, fields.at(key))
			if kept == nil {
				continue
			}
			// An item must have its whole key, also the parts that the server gave it.
			if keptFields, ok := kept.(map[string]any); ok && !fields.at(key).whole() {
				_ = json.Unmarshal([]byte(strings.TrimPrefix(key, "k:")), &keptFields) // it has been decoded before
			}
			part = append(part, kept)
		}
		return part
	}
	return live
}
