package health

import (
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// fields is a map within a live object, such as its status or a condition. It may be nil.
// A field that is absent or of another type reads as zero.
type fields map[string]any

func specOf(object *unstructured.Unstructured) fields { return fields(object.Object).child("spec") }

func statusOf(object *unstructured.Unstructured) fields { return fields(object.Object).child("status") }

func findCondition(object *unstructured.Unstructured, conditionType string) fields {
	return statusOf(object).condition(conditionType)
}

func (f fields) child(name string) fields {
	child, _ := f[name].(map[string]any)
	return child
}

func (f fields) list(name string) []fields {
	items, _ := f[name].([]any)
	list := make([]fields, len(items))
	for i, item := range items {
		list[i], _ = item.(map[string]any)
	}
	return list
}

func (f fields) text(name string) string {
	text, _ := f[name].(string)
	return text
}

func (f fields) number(name string) int64 {
	number, _ := f[name].(int64)
	return number
}

// condition returns the item of the field "conditions" that has this type, or nil.
func (f fields) condition(conditionType string) fields {
	conditions, _ := f["conditions"].([]any)
	for _, item := range conditions {
		condition, _ := item.(map[string]any)
		if condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}

// is says whether a condition has this status.
func (f fields) is(status string) bool { return f.text("status") == status }

// detail returns a condition's reason and message.
func (f fields) detail() string { return message([]string{f.text("reason"), f.text("message")}) }

// behind says whether a status describes an earlier generation of the object.
func (f fields) behind(object *unstructured.Unstructured) bool {
	switch observed := f["observedGeneration"].(type) {
	case int64:
		return observed < object.GetGeneration()
	case string: // Some controllers write the number as text.
		number, err := strconv.ParseInt(observed, 10, 64)
		return err == nil && number < object.GetGeneration()
	default:
		return false
	}
}

// outdated says whether a condition describes an earlier generation of the object. On a
// condition, generation zero is a field left unset.
func (f fields) outdated(object *unstructured.Unstructured) bool {
	return f["observedGeneration"] != int64(0) && f.behind(object)
}
