package manifest

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/composition/internal/kube"
)

// HookAnnotation makes an object of a chart a hook.
const HookAnnotation = "helm.sh/hook"

// The events at which Helm runs hooks.
const (
	PreInstall  = "pre-install"
	PostInstall = "post-install"
	PreUpgrade  = "pre-upgrade"
	PostUpgrade = "post-upgrade"
	PreDelete   = "pre-delete"
	PostDelete  = "post-delete"
)

// The policies by which Helm deletes a hook's object.
const (
	BeforeHookCreation = "before-hook-creation"
	HookSucceeded      = "hook-succeeded"
	HookFailed         = "hook-failed"
)

// Hook is an object that a chart has created at certain events.
type Hook struct {
	*Object

	Events []string
	// Unmapped says why the cluster does not serve the object's kind, or is nil.
	Unmapped error

	weight   int
	policies []string
}

// HookOf reads an object's annotations as Helm does. It returns nil if the object is no hook.
func HookOf(object *Object) *Hook {
	annotated := kube.NewObject(object.Content)
	list := func(key string) []string {
		return strings.FieldsFunc(strings.ToLower(annotated.Annotation(key)), func(r rune) bool { return r == ',' || r == ' ' })
	}
	hook := &Hook{Object: object, Events: list(HookAnnotation), policies: list(HookAnnotation + "-delete-policy")}
	if len(hook.Events) == 0 {
		return nil
	}
	if len(hook.policies) == 0 {
		hook.policies = []string{BeforeHookCreation}
	}
	hook.weight, _ = strconv.Atoi(annotated.Annotation(HookAnnotation + "-weight")) // for Helm too, any other weight is 0
	return hook
}

// HooksFor returns the hooks of one event, in the order in which they run.
func HooksFor(event string, hooks []*Hook) []*Hook {
	hooks = slices.DeleteFunc(slices.Clone(hooks), func(hook *Hook) bool { return !slices.Contains(hook.Events, event) })
	slices.SortStableFunc(hooks, func(a, b *Hook) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.Name, b.Name), cmp.Compare(RankOf(a.Ref), RankOf(b.Ref)))
	})
	return hooks
}

// RunsAt says whether the hook has one of some events.
func (h *Hook) RunsAt(events ...string) bool {
	return slices.ContainsFunc(h.Events, func(event string) bool { return slices.Contains(events, event) })
}

// IsDeletedAt says whether the hook's object is to be deleted under a policy. An old Job or Pod always
// has to go before a new one. A CRD never does, and nor does an object that is to keep its values.
func (h *Hook) IsDeletedAt(policy string) bool {
	switch {
	case h.GroupKind() == kube.CRDs.GroupKind() || h.Policy.Keep || h.Policy.KeepsLiveValues():
		return false
	case policy == BeforeHookCreation && RunsOnce(h.GroupKind()):
		return true
	}
	return slices.Contains(h.policies, policy)
}

// Rename gives the hook's object another name.
func (h *Hook) Rename(name string) {
	metadata, _ := h.Content["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	h.Name, metadata["name"], h.Content["metadata"] = name, name, metadata
	h.memo = nil
}
