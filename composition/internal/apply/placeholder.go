package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/segue-project/segue/composition/internal/kube"
)

// A manifest may have an empty value where a controller is to put the real one. Applying that
// again would wipe the real value, so it is left to the controller.

// leavePlaceholders returns a manifest whose apply changes no placeholder that has been filled in.
func leavePlaceholders(content map[string]any, live *kube.Object, own string) map[string]any {
	if emptyDeniesAccess(live.Ref(), content) {
		return content
	}
	controllers := slices.DeleteFunc(slices.Clone(live.Managers), isEditByHand)
	top := placeholders{all: managersOf(live.Managers, own), controllers: managersOf(controllers, own), applied: lastApplied(live)}
	return top.inFields(content, live.Object)
}

// emptyDeniesAccess says whether filling in an empty value of an object would grant access. That
// is drift, whoever does it.
func emptyDeniesAccess(ref kube.Ref, content map[string]any) bool {
	return ref.Group == networkingv1.GroupName && ref.Kind == "NetworkPolicy" || ref.Group == rbacv1.GroupName && content["aggregationRule"] == nil
}

// isEditByHand says whether a manager is kubectl. What kubectl create has made may be a restore.
func isEditByHand(manager kube.Manager) bool {
	return strings.HasPrefix(manager.Name, "kubectl") && manager.Name != "kubectl-create"
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func holdsEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0 || slices.ContainsFunc(slices.Collect(maps.Values(value)), holdsEmpty)
	case []any:
		return len(value) == 0 || slices.ContainsFunc(value, holdsEmpty)
	}
	return isEmpty(value)
}

// placeholders holds what is known of one place of an object.
type placeholders struct {
	// all are its managers, and controllers those that are not kubectl.
	all, controllers managers
	// applied is the record of the last manifest.
	applied fieldRecords
}

func (p placeholders) at(key string, applied fieldRecords) placeholders {
	return placeholders{all: p.all.at(key), controllers: p.controllers.at(key), applied: applied}
}

func (p placeholders) inFields(wanted, live map[string]any) map[string]any {
	result := maps.Clone(wanted)
	for name, want := range wanted {
		if isEmpty(live[name]) || !holdsEmpty(want) {
			continue
		}
		inner := p.at("f:"+name, p.applied.field(name, live[name]))
		if name == "caBundle" {
			inner.controllers = inner.all // the job that injects one often runs kubectl
		}
		atomic := inner.all.replacedWhole()
		taken := atomic && len(inner.controllers.theirs) > 0
		switch {
		case taken && isEmpty(want) && inner.all.ours == nil:
			delete(result, name)
		case taken && !isEmpty(want):
			// An atomic value is applied whole, so its placeholders get their live values.
			result[name] = filling{all: true}.fill(want, live[name])
		case atomic && inner.all.ours != nil:
			// Such an apply makes Segue the only manager of what a controller has filled in.
			result[name] = filling{applied: inner.applied}.fill(want, live[name])
		default:
			result[name] = inner.inValue(want, live[name])
		}
	}
	return result
}

func (p placeholders) inValue(wanted, live any) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		return p.inFields(wanted, liveFields)
	case []any:
		names, keyed := p.all.listKeys()
		if !keyed {
			return wanted
		}
		liveItems, _ := live.([]any)
		result := slices.Clone(wanted)
		for i, index := range pairItems(wanted, liveItems, p.all, names) {
			if index >= 0 {
				inner := p.at(p.all.item(liveItems[index]), p.applied.item(liveItems, index, names))
				result[i] = inner.inValue(wanted[i], liveItems[index])
			}
		}
		return result
	}
	return wanted
}

// filling says which empty fields within an atomic value keep their live values: all, or those
// that were empty in the last manifest too. The others hold a value that has left the template.
type filling struct {
	all     bool
	applied fieldRecords
}

// fill gives empty fields their live values. An item of a list takes them from the live item
// that agrees with it in all else, preferably the one in its place.
func (f filling) fill(wanted, live any) any {
	switch wanted := wanted.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		result := maps.Clone(wanted)
		for name, want := range wanted {
			mayFill := f.all || len(f.applied.field(name, nil)) > 0
			if mayFill && isEmpty(want) && !isEmpty(liveFields[name]) {
				result[name] = liveFields[name]
			} else {
				result[name] = filling{f.all, f.applied.field(name, liveFields[name])}.fill(want, liveFields[name])
			}
		}
		return result
	case []any:
		liveItems, _ := live.([]any)
		result := slices.Clone(wanted)
		for i, item := range wanted {
			index := i
			if i >= len(liveItems) || !agrees(item, liveItems[i]) {
				index = slices.IndexFunc(liveItems, func(other any) bool { return agrees(item, other) })
			}
			if index >= 0 {
				result[i] = filling{f.all, f.applied.index(index)}.fill(item, liveItems[index])
			}
		}
		return result
	}
	return wanted
}

// agrees says whether a live value has all the single values of a manifest's that are not empty.
func agrees(wanted, live any) bool {
	switch wanted := wanted.(type) {
	case map[string]any:
		liveFields, _ := live.(map[string]any)
		for name, want := range wanted {
			if !agrees(want, liveFields[name]) {
				return false
			}
		}
		return true
	case []any:
		liveItems, _ := live.([]any)
		return len(wanted) == 0 || slices.EqualFunc(wanted, liveItems, agrees)
	}
	return isEmpty(wanted) || reflect.DeepEqual(wanted, live)
}
