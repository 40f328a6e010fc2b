package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/composition/internal/kube"
)

// fieldSet is a decoded fieldsV1, or a part of one. An empty one that is not nil
// means a value that is managed as a whole.
type fieldSet map[string]any

func decodeFields(entry metav1.ManagedFieldsEntry) (fields fieldSet) {
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // the server has checked it
	}
	return fields
}

func withFields(entry metav1.ManagedFieldsEntry, fields map[string]any) metav1.ManagedFieldsEntry {
	encoded, _ := json.Marshal(fields) // decoded JSON always encodes
	entry.FieldsV1 = metav1.NewFieldsV1(string(encoded))
	return entry
}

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

// managers holds the fields at one place of an object that Segue manages, and those that
// each other manager does.
type managers struct {
	ours   fieldSet
	theirs []fieldSet
}

func (m managers) atomic() bool {
	return m.ours.whole() || slices.ContainsFunc(m.theirs, fieldSet.whole)
}

// managersOf returns the fields of one manager's apply, and those of all other managers.
func managersOf(all []kube.Manager, own string) managers {
	var managed managers
	for _, manager := range all {
		if manager.Applied && manager.Name == own {
			managed.ours = manager.FieldSet()
		} else {
			managed.theirs = append(managed.theirs, manager.FieldSet())
		}
	}
	return managed
}

// at returns the managers that have a field or an item, or something within it.
func (m managers) at(key string) managers {
	next := managers{ours: m.ours.at(key)}
	for _, fields := range m.theirs {
		if fields.at(key) != nil {
			next.theirs = append(next.theirs, fields.at(key))
		}
	}
	return next
}

func (m managers) all() []fieldSet { return append([]fieldSet{m.ours}, m.theirs...) }

// replacedWhole says whether a value has a manager, and none of its parts has.
func (m managers) replacedWhole() bool {
	return m.atomic() && !slices.ContainsFunc(m.all(), func(fields fieldSet) bool { return len(fields) > 0 })
}

// item returns the key under which any manager has an item of a list, or "".
func (m managers) item(item any) string {
	for _, fields := range m.all() {
		key := fields.item(item)
		if key != "" {
			return key
		}
	}
	return ""
}

// listKeys returns the names of the fields that identify a list's items. A set has none, and
// an atomic list is not keyed.
func (m managers) listKeys() (names []string, keyed bool) {
	for _, fields := range m.all() {
		for key := range fields {
			names, keyed = keyNames(key)
			if keyed {
				return names, true
			}
		}
	}
	return nil, false
}

// keyNames returns the names of the fields in a key of fieldsV1, and says whether it is an item's.
func keyNames(key string) (names []string, isItem bool) {
	form, text, _ := strings.Cut(key, ":")
	var parts map[string]any
	if form == "k" && json.Unmarshal([]byte(text), &parts) == nil {
		return slices.Collect(maps.Keys(parts)), true
	}
	return nil, form == "v"
}
