package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// Relations is what a Plan tells other facades. v1alpha1.Inventory documents the fields.
type Relations struct {
	Protects   []kube.Ref
	Unrendered bool
	// HandingOverTo and TakingFrom have no name if there is no such facade.
	HandingOverTo, TakingFrom kube.Ref
	Moved                     []kube.Ref
	HandedOver, Received      bool
}

// Relations returns what the Plan tells other facades. The caller must not change its lists.
func (inv *Inventory) Relations() Relations { return inv.relations }

// EditRelations changes what the Plan tells other facades.
func (inv *Inventory) EditRelations(edit func(*Relations)) {
	next := inv.relations
	next.Protects, next.Moved = slices.Clone(next.Protects), slices.Clone(next.Moved)
	edit(&next)
	inv.changed = inv.changed || !equality.Semantic.DeepEqual(next, inv.relations)
	inv.relations = next
}

// Offer lets related facades take an object that no stage renders any more. Record withdraws the offer.
func (inv *Inventory) Offer(ref kube.Ref) {
	entry := inv.entries[ref]
	if entry != nil && !entry.Offered {
		entry.Offered = true
		inv.changed = true
	}
}

// protectsPrefix begins a label that a Plan has for each facade that it protects.
const protectsPrefix = "protects.compositions.google.com/"

// ProtectsLabel returns the key of the label by which the Plans that protect a facade are found.
func ProtectsLabel(facade kube.Ref) string { return protectsPrefix + kube.Digest(facade) }

func (r Relations) label(next *v1alpha1.Plan) {
	maps.DeleteFunc(next.Labels, func(key, _ string) bool { return strings.HasPrefix(key, protectsPrefix) })
	for _, facade := range r.Protects {
		next.Labels[ProtectsLabel(facade)] = "true"
	}
}

func relationsOf(stored *v1alpha1.Inventory) Relations {
	r := Relations{Protects: refsOf(stored.Protects), Unrendered: stored.Unrendered, Received: stored.Received}
	if stored.TakingFrom != nil {
		r.TakingFrom = RefOf(*stored.TakingFrom)
	}
	if stored.HandOver != nil {
		r.Moved = refsOf(stored.HandOver.Moved)
		r.HandedOver = stored.HandOver.Complete
	}
	if stored.HandOver != nil && stored.HandOver.To != nil {
		r.HandingOverTo = RefOf(*stored.HandOver.To)
	}
	return r
}

func (r Relations) writeTo(stored *v1alpha1.Inventory) {
	stored.Protects, stored.Unrendered, stored.Received = referencesTo(r.Protects), r.Unrendered, r.Received
	stored.TakingFrom = optionalReference(r.TakingFrom)
	if r.HandingOverTo.Name != "" || len(r.Moved) > 0 {
		stored.HandOver = &v1alpha1.HandOver{To: optionalReference(r.HandingOverTo), Complete: r.HandedOver, Moved: referencesTo(r.Moved)}
	}
}

func optionalReference(ref kube.Ref) *v1alpha1.ObjectReference {
	if ref.Name == "" {
		return nil
	}
	return new(Reference(ref, ""))
}

func refsOf(references []v1alpha1.ObjectReference) (refs []kube.Ref) {
	for _, reference := range references {
		refs = append(refs, RefOf(reference))
	}
	return refs
}

func referencesTo(refs []kube.Ref) (references []v1alpha1.ObjectReference) {
	for _, ref := range refs {
		references = append(references, Reference(ref, ""))
	}
	return references
}
