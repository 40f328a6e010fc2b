package diff

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/composition/internal/kube"
)

// variation is what a probe does to the values that are still to come. Whatever the probe
// then renders differently depends on those values.
type variation int

const (
	// unvaried is for a run that is no probe.
	unvaried variation = iota
	// altered gives each such value another of the same form.
	altered
	// emptied leaves statuses without fields, for templates that test for one.
	emptied
)

// allocated names the fields that the server chooses for a new Service.
var allocated = []string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}

// of returns an object as the run is to see it.
func (v variation) of(e *effect) *kube.Object {
	if v == unvaried || e.live == nil || !e.changed && !e.created && !e.statusPending {
		return e.live
	}
	content := runtime.DeepCopyJSON(e.live.Object)
	metadata, _ := content["metadata"].(map[string]any)
	metadata["resourceVersion"] = "1" + e.live.GetResourceVersion()
	if e.statusPending && v == emptied {
		content["status"] = map[string]any{}
	} else if e.statusPending {
		content["status"] = alter(content["status"])
	}
	if !e.created {
		return kube.NewObject(content)
	}
	metadata["creationTimestamp"] = "2001-02-03T04:05:06Z"
	var given map[string]any
	if e.object != nil {
		given = e.object.Content
	}
	uid := string(e.live.GetUID())
	service := e.live.GetAPIVersion() == "v1" && e.live.GetKind() == "Service"
	// walk alters each copy of the UID, and each address or port that the manifest does not give.
	var walk func(value, given any, key string) any
	walk = func(value, given any, key string) any {
		if value == uid || service && given == nil && slices.Contains(allocated, key) && !strings.Contains(fmt.Sprint(value), "None") {
			return alter(value)
		}
		switch value := value.(type) {
		case map[string]any:
			fields, _ := given.(map[string]any)
			for key := range value {
				value[key] = walk(value[key], fields[key], key)
			}
		case []any:
			items, _ := given.([]any)
			for i := range value {
				var item any
				if i < len(items) {
					item = items[i]
				}
				value[i] = walk(value[i], item, "")
			}
		}
		return value
	}
	walk(content, given, "")
	return kube.NewObject(content)
}

// alter changes a value in place where it can, and keeps its type and form.
func alter(value any) any {
	switch value := value.(type) {
	case string:
		return strings.Map(func(r rune) rune {
			switch {
			case r >= '0' && r <= '9':
				return r ^ 1
			case r >= 'a' && r <= 'z':
				return 'a' + ((r - 'a') ^ 1)
			case r >= 'A' && r <= 'Z':
				return 'A' + ((r - 'A') ^ 1)
			}
			return r
		}, value)
	case bool:
		return !value
	case int64:
		return value + 1
	case float64:
		return value + 1
	case map[string]any:
		for key := range value {
			value[key] = alter(value[key])
		}
	case []any:
		for i := range value {
			value[i] = alter(value[i])
		}
	}
	return value
}
