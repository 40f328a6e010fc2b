package apply

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// An apply removes a field only if Segue's entry of managedFields has it, and no other does.
// After a restore, and after a write of Segue's own that was no apply, the entry of that write
// has the fields. This file moves them back.

// mustClaim says whether Segue's fields are in another entry than that of its applies.
func (o Owner) mustClaim(live *kube.Object) bool {
	return live.AppliedFields(o.manager) == "" || o.hasUpdated(live)
}

// claimFields makes Segue's applies the only manager of the fields that it has written. It
// changes no value. In a dry run only the returned object has the new managers.
func (c child) claimFields(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	if len(live.Managers) == 0 {
		var err error
		live, err = c.startTracking(ctx, live)
		if err != nil || len(live.Managers) == 0 {
			return live, err
		}
	}
	if c.set.dryRun {
		entries, err := c.claimedEntries(ctx, live, live.ManagedFields())
		if err != nil {
			return nil, err
		}
		return live.WithManagedFields(entries), nil
	}
	// The object's own controller is likely to be writing its status just now.
	for range attempts {
		current, entries, err := c.set.Actor().GetWithFields(ctx, c.kind(), c.ref().Namespace, c.ref().Name)
		if err != nil {
			return nil, err
		}
		if current == nil || current.GetUID() != live.GetUID() || !c.owner.Owns(current, c.entry) {
			break
		}
		entries, err = c.claimedEntries(ctx, current, entries)
		if err != nil {
			return nil, err
		}
		claimed, err := c.patch(ctx, current, map[string]any{"managedFields": entries})
		if !errors.Is(err, kube.ErrStale) {
			return claimed, err
		}
	}
	return nil, kube.ErrStale
}

// startTracking makes an empty apply to an object that has no managers. The server then gives all
// the fields to one, and so shows which lists have keys.
func (c child) startTracking(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	empty := map[string]any{"apiVersion": c.kind().GroupVersion().String(), "kind": c.kind().Kind, "metadata": map[string]any{"name": c.ref().Name}}
	tracked, err := c.set.Actor().Apply(ctx, c.kind(), c.ref().Namespace, c.ref().Name, c.owner.updater(), onlyIfUnchanged(empty, live))
	c.recordWrite(tracked, err)
	return tracked, err
}

// claimedEntries returns the managedFields that claimFields stores.
func (c child) claimedEntries(ctx context.Context, live *kube.Object, entries []metav1.ManagedFieldsEntry) ([]metav1.ManagedFieldsEntry, error) {
	desired := withoutPaths(c.desired.Content(), c.desired.Object.Policy.Ignored)
	top := recordedValue{value: live.Object, records: append(lastApplied(live), recordOf(desired, c.desired.wasAppliedTo(live)))}
	restored := live.AppliedFields(c.owner.manager) == ""
	taken := map[string]any{}
	var result []metav1.ManagedFieldsEntry
	for _, entry := range entries {
		isUpdate := entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
		var division divider
		switch {
		case appliedBy(entry, c.owner.manager):
			taken = kube.Merge(taken, decodeFields(entry))
		case isUpdate && entry.Manager == c.owner.updater():
			// The rest of this entry is defaults, which no manager has after an apply.
			recorded, _ := division.divide(decodeFields(entry), top)
			taken = kube.Merge(taken, recorded)
		case isUpdate && restored:
			recorded, others := division.divide(decodeFields(entry), top)
			taken = kube.Merge(taken, recorded)
			// A default that has a manager would keep the map around it from being removed.
			defaults, err := c.defaultsAmong(ctx, live, division.unrecorded)
			if err != nil {
				return nil, err
			}
			if len(defaults) > 0 {
				division = divider{dropped: defaults}
				_, others = division.divide(decodeFields(entry), top)
			}
			result = append(result, withFields(entry, others))
		default:
			result = append(result, entry)
		}
	}
	if c.owner.hasUpdated(live) && c.desired.wasAppliedTo(live) {
		releaseEmptied(taken, c.desired.Content())
	}
	own := metav1.ManagedFieldsEntry{
		Manager: c.owner.manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: live.GetAPIVersion(), FieldsType: "FieldsV1",
	}
	// An entry in another version of the kind keeps that version.
	index := slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return appliedBy(entry, c.owner.manager) })
	if index >= 0 {
		own = entries[index]
	}
	return append(result, withFields(own, taken)), nil
}

// releaseEmptied drops from a set the fields within a manifest's empty maps. After an update those
// are defaults, and an apply that removed them would make the map null.
func releaseEmptied(fields fieldSet, wanted any) {
	switch wanted := wanted.(type) {
	case map[string]any:
		if len(wanted) == 0 {
			clear(fields)
		}
		for name, value := range wanted {
			releaseEmptied(fields.at("f:"+name), value)
		}
	case []any:
		for _, item := range wanted {
			releaseEmptied(fields.at(fields.item(item)), item)
		}
	}
}

// divider divides one manager's fields into those that a record has, and the others.
type divider struct {
	// dropped are fields that go into neither part.
	dropped []fieldpath.Path
	// unrecorded collects the fields of maps, outside the metadata, that the record lacks.
	unrecorded []fieldpath.Path
}

func (d *divider) divide(fields fieldSet, live recordedValue) (recorded, others map[string]any) {
	recorded, others = map[string]any{}, map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		inner := live.follow(key)
		isOurs := len(inner.records) > 0
		switch {
		case isOurs && isList(inner.value) && isEmpty(inner.value):
			// An apply does not manage an empty keyed list, and would remove one that it had.
		case key == "." || isOurs && fields.at(key).whole():
			recorded[key] = fields[key]
		case isOurs:
			innerRecorded, innerOthers := d.divide(fields.at(key), inner)
			if len(innerRecorded) > 0 {
				recorded[key] = innerRecorded
			}
			if len(innerOthers) > 0 {
				others[key] = innerOthers
			}
		case !containsPath(d.dropped, inner.path):
			others[key] = fields[key]
			if strings.HasPrefix(key, "f:") && inner.path[0].Key != "metadata" {
				d.unrecorded = append(d.unrecorded, inner.path)
			}
		}
	}
	return recorded, others
}

// recordedValue is a value of a live object, with the records that have it.
type recordedValue struct {
	value   any
	path    fieldpath.Path
	records fieldRecords
}

// follow returns the value that a key of fieldsV1 names.
func (v recordedValue) follow(key string) recordedValue {
	name, isField := strings.CutPrefix(key, "f:")
	if isField {
		fields, _ := v.value.(map[string]any)
		return recordedValue{fields[name], v.path.Key(name), v.records.field(name, fields[name])}
	}
	items, _ := v.value.([]any)
	index := slices.IndexFunc(items, func(item any) bool { return identifies(key, item) })
	if index < 0 {
		return recordedValue{}
	}
	names, _ := keyNames(key)
	return recordedValue{items[index], v.path.Index(index), v.records.item(items, index, names)}
}
