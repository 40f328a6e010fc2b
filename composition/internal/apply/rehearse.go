package apply

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// DryRun returns a Set whose Apply and Remove decide as ever, and store nothing.
// They take every change for approved. A replacement's Result has the old object,
// and an adoption's has yet to go through AfterAdoption.
func (s Set) DryRun() Set {
	s.Client, s.Store, s.Inputs, s.Repairs, s.rehearsed = s.Client.DryRun(), noRequests{}, noRequests{}, &Repairs{}, true
	s.Operation.Approval = v1alpha1.ApprovalNever
	return s
}

// noRequests stores no inventory and confirms any inputs, since a dry run deletes nothing.
type noRequests struct{}

func (noRequests) StoreInventory(context.Context) error { return nil }

func (noRequests) ConfirmInputs(context.Context) error { return nil }

// AfterAdoption completes a rehearsed adoption. The real one takes kubectl's fields
// in a write of its own, and so removes those that the manifest lacks.
func (s Set) AfterAdoption(ctx context.Context, object *manifest.Object, adopted *kube.Object) (*kube.Object, error) {
	if object.Policy.Mode == manifest.Once {
		return adopted, nil
	}
	live, entries, err := s.Actor().GetWithFields(ctx, object.Kind, object.Namespace, object.Name)
	if live == nil {
		return adopted, err
	}
	entries = slices.DeleteFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != "kubectl-client-side-apply" && !appliedBy(entry, "kubectl")
	})
	if len(entries) == 0 {
		return adopted, nil
	}
	// The server puts back the defaults among them.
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
		if appliedBy(entry, s.owner().manager) {
			part, _ = extract(live.Object, decodeFields(entry)).(map[string]any)
		}
	}
	return kube.Merge(part, object.Bare().Content), nil
}

// Withdraw returns an object without the fields that some managers have and that a
// manifest lacks, as an apply by those managers would leave it.
func Withdraw(live, content map[string]any, managers []metav1.ManagedFieldsEntry) map[string]any {
	for _, entry := range managers {
		if fields := decodeFields(entry); entry.Subresource == "" && len(fields) > 0 {
			live, _ = withdraw(live, content, fields).(map[string]any)
		}
	}
	return live
}

func decodeFields(entry metav1.ManagedFieldsEntry) (fields fieldSet) {
	if entry.FieldsV1 != nil {
		_ = json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) // the server has checked it
	}
	return fields
}

// withdraw returns nil for a value that goes altogether.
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
			if inner := fields.at("f:" + name); inner.whole() && wanted[name] != nil && !isMap(value) {
				continue
			} else if left[name] = withdraw(value, wanted[name], inner); left[name] == nil {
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
			if at := slices.IndexFunc(wanted, func(other any) bool { return identifies(key, other) }); at >= 0 {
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
