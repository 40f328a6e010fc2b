package apply

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// DryRun returns a Set whose Apply and Remove make the same decisions, and store nothing.
// They take every change for approved. The Result of a replacement has the old object, and
// that of an adoption has yet to go through AfterAdoption.
func (s Set) DryRun() Set {
	s.dryRun = true
	s.Client = s.Client.DryRun()
	s.Store = noRequests{}
	s.Inputs = noRequests{}
	s.Repairs = &Repairs{}
	s.Operation.Approval = v1alpha1.ApprovalNever
	return s
}

// noRequests stores no inventory and confirms any inputs, since a dry run deletes nothing.
type noRequests struct{}

func (noRequests) StoreInventory(context.Context) error { return nil }

func (noRequests) ConfirmInputs(context.Context) error { return nil }

// AfterAdoption completes the dry run of an adoption. A real one takes kubectl's fields, or kro's, in a
// write of its own, and so removes those that the manifest lacks.
func (s Set) AfterAdoption(ctx context.Context, object *manifest.Object, adopted *kube.Object) (*kube.Object, error) {
	if object.Policy.KeepsLiveValues() {
		return adopted, nil
	}
	live, entries, err := s.Actor().GetWithFields(ctx, object.Kind, object.Namespace, object.Name)
	if live == nil {
		return adopted, err
	}
	isTaken := isKubectlApply
	if s.Owner().Inherits(live) {
		isTaken = isKroApply
	}
	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return !isTaken(entry) })
	if len(entries) == 0 {
		return adopted, nil
	}
	// The server sets the removed fields again where they have defaults.
	return s.Actor().CheckUpdate(ctx, object.Kind, live, Withdraw(adopted.Object, object.Content, entries))
}

// Applied returns the part of a child that Segue has applied.
func (s Set) Applied(ctx context.Context, object *manifest.Object) (map[string]any, error) {
	live, entries, err := s.Actor().GetWithFields(ctx, object.Kind, object.Namespace, object.Name)
	if live == nil {
		return nil, err
	}
	var part map[string]any
	for _, entry := range entries {
		if appliedBy(entry, s.Owner().manager) {
			part, _ = extract(live.Object, decodeFields(entry)).(map[string]any)
		}
	}
	return kube.Merge(part, object.Bare().Content), nil
}

// Withdraw returns an object without the fields that some managers have and that a
// manifest lacks, as an apply by those managers would leave it.
func Withdraw(live, content map[string]any, managers []metav1.ManagedFieldsEntry) map[string]any {
	for _, entry := range managers {
		fields := decodeFields(entry)
		if entry.Subresource == "" && len(fields) > 0 {
			live, _ = withdraw(live, content, fields).(map[string]any)
		}
	}
	return live
}

// withdraw is Withdraw for one value and one manager's fields. It returns nil for a value
// that is removed altogether.
func withdraw(live, desired any, fields fieldSet) any {
	switch {
	case fields == nil:
		return live
	case fields.whole():
		return desired
	}
	switch live := live.(type) {
	case map[string]any:
		wanted, _ := desired.(map[string]any)
		left := maps.Clone(live)
		for name, value := range live {
			inner := fields.at("f:" + name)
			if inner.whole() && wanted[name] != nil && !isMap(value) {
				continue
			}
			left[name] = withdraw(value, wanted[name], inner)
			if left[name] == nil {
				delete(left, name)
			}
		}
		if len(left) > 0 || desired != nil {
			return left
		}
		return nil
	case []any:
		wanted, _ := desired.([]any)
		var left []any
		for _, item := range live {
			key := fields.item(item)
			at := slices.IndexFunc(wanted, func(other any) bool { return identifies(key, other) })
			if at >= 0 {
				left = append(left, withdraw(item, wanted[at], fields.at(key)))
			} else if key == "" {
				left = append(left, item)
			}
		}
		if len(left) > 0 {
			return left
		}
		return nil
	}
	return live
}

func isMap(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}
