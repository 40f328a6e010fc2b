// Package family decides what a facade may take from other facades, and when it has to wait for them.
//
// A family is a facade with all that are nested in it, at any depth. Two facades that are not of one
// family can agree on a hand-over (handover.go), and one can hold up the other's deletion by reading
// it (readers.go). The package learns of others only from their Plans, so they may be in any shard.
//
// Its invariants:
//   - Family is proved by the UIDs in inventories. An annotation only says where to look.
//   - An object is taken only if its facade's stored Plan offers it.
//   - Whatever cannot be told about a relative holds a prune back.
package family

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/internal/limits"
)

// Cluster is where the other facades are.
type Cluster interface {
	// FacadeKind finds a kind. It returns false if there is none, or if its objects are no facades.
	FacadeKind(ctx context.Context, kind schema.GroupKind) (kube.Kind, bool, error)
	// Facade returns a facade and its Plan. Either may be nil. nested says that the facade is a child.
	Facade(ctx context.Context, kind kube.Kind, ref kube.Ref, nested bool) (*kube.Object, *v1alpha1.Plan, error)
}

// Controller is a Cluster in which facades are reconciled.
type Controller interface {
	Cluster

	// Behind names one of some facades that has yet to be reconciled with its revision or its inputs
	// as they are now. It returns nil if there is none.
	Behind(ctx context.Context, members []*Member) (*Member, error)
	// Object returns the object of any facade's entry, or nil.
	Object(ctx context.Context, entry plan.Entry) (*kube.Object, error)
	// Readers asks the server for the facades whose Plans protect one.
	Readers(ctx context.Context, source kube.Ref) ([]kube.Ref, error)
	// MarkRead gives a facade the annotation that has its deletion look for readers.
	MarkRead(ctx context.Context, source *kube.Object) error
}

// Member is a facade with its Plan.
type Member struct {
	Ref kube.Ref
	// Facade is nil if it does not exist, and Inventory if there is no Plan. Plan is also nil for the
	// facade that is being reconciled.
	Facade    *kube.Object
	Plan      *v1alpha1.Plan
	Inventory *plan.Inventory

	// parent is set by descendants. So is leaving, if the facade or one above it is about to go.
	parent  *Member
	leaving bool
	// claimed is set by HoldPrunes, for the facade that is being reconciled.
	claimed map[kube.Ref]bool
}

func (m *Member) isDeleting() bool {
	return m.Facade == nil && m.Inventory != nil || m.Facade != nil && m.Facade.Deleting()
}

func (m *Member) relations() plan.Relations {
	if m.Inventory == nil {
		return plan.Relations{}
	}
	return m.Inventory.Relations()
}

// unrendered says whether the Plan shows that a change has yet to reach one of the facade's stages.
func (m *Member) unrendered() bool {
	return m.Facade == nil || m.Inventory == nil || m.relations().Unrendered || m.Inventory.UnsearchedGroups() != "" ||
		m.Plan != nil && !plan.Describes(m.Plan, m.Facade)
}

// Tree finds the facades above and below others.
type Tree struct {
	Cluster Cluster
	// Self, if set, takes the place of what the Cluster has of that facade.
	Self *Member
}

// Load returns a facade with its Plan. Both are missing if its kind is no facade's.
func (t Tree) Load(ctx context.Context, ref kube.Ref) (*Member, error) {
	return t.load(ctx, ref, false)
}

func (t Tree) load(ctx context.Context, ref kube.Ref, nested bool) (*Member, error) {
	if t.Self != nil && t.Self.Ref == ref {
		return &Member{Ref: ref, Facade: t.Self.Facade, Inventory: t.Self.Inventory}, nil
	}
	m := &Member{Ref: ref}
	kind, isFacade, err := t.Cluster.FacadeKind(ctx, ref.GroupKind())
	if isFacade {
		m.Facade, m.Plan, err = t.Cluster.Facade(ctx, kind, ref, nested)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	if m.Plan != nil && m.Plan.Inventory != nil {
		m.Inventory = plan.Open(m.Plan)
	}
	return m, nil
}

// Lineage is a facade, followed by the one that it is nested in, and so on.
type Lineage struct {
	Members []*Member
	// Unproved is a further facade that may be above them, and has yet to record that, or nil.
	Unproved *Member
}

// Root returns the facade at the top.
func (l Lineage) Root() *Member { return l.Members[len(l.Members)-1] }

func (l Lineage) index(ref kube.Ref) int {
	return slices.IndexFunc(l.Members, func(m *Member) bool { return m.Ref == ref })
}

// Lineage finds the facades above one.
func (t Tree) Lineage(ctx context.Context, m *Member) (Lineage, error) {
	lineage := Lineage{Members: []*Member{m}}
	for m.Facade != nil && len(lineage.Members) <= limits.Nesting {
		ref, named := apply.NamedFacade(m.Facade)
		if !named || lineage.index(ref) >= 0 {
			break
		}
		parent, err := t.Load(ctx, ref)
		if err != nil {
			return lineage, err
		}
		if parent.Inventory == nil || parent.Inventory.Entry(m.Ref).UID != m.Facade.GetUID() {
			if parent.Inventory == nil && parent.Facade != nil || parent.Inventory != nil && apply.IsChildOf(parent.Inventory, m.Facade) {
				lineage.Unproved = parent
			}
			break
		}
		lineage.Members = append(lineage.Members, parent)
		m = parent
	}
	return lineage, nil
}

// descendants returns a facade and all that are nested in it, each after its parent. The order of
// reading matters: a parent that shows no change under way has given its facades their specs.
func (t Tree) descendants(ctx context.Context, root *Member) ([]*Member, error) {
	root.leaving = root.isDeleting()
	members := []*Member{root}
	seen := map[kube.Ref]bool{root.Ref: true}
	for i := 0; i < len(members); i++ {
		parent := members[i]
		entries, err := t.nestedIn(ctx, parent.Inventory)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			m, err := t.load(ctx, entry.Ref, true)
			if err != nil {
				return nil, err
			}
			if seen[entry.Ref] || m.Facade != nil && !apply.IsChildOf(parent.Inventory, m.Facade) {
				continue
			}
			m.parent, m.leaving = parent, parent.leaving || entry.Offered || m.isDeleting()
			members = append(members, m)
			seen[entry.Ref] = true
		}
	}
	return members, nil
}

// Below returns the children of a facade, and those of all the facades that are nested in it.
func (t Tree) Below(ctx context.Context, root *Member) (map[kube.Ref]bool, error) {
	members, err := t.descendants(ctx, &Member{Ref: root.Ref, Inventory: root.Inventory})
	below := map[kube.Ref]bool{}
	for _, m := range members {
		if m.Inventory == nil {
			continue
		}
		for _, entry := range m.Inventory.All() {
			below[entry.Ref] = true
		}
	}
	return below, err
}

// nestedIn returns the entries of an inventory that are facades. The inventory may be nil.
func (t Tree) nestedIn(ctx context.Context, inventory *plan.Inventory) (nested []plan.Entry, _ error) {
	if inventory == nil {
		return nil, nil
	}
	for _, entry := range inventory.Entries(func(entry plan.Entry) bool { return !kube.IsBuiltIn(entry.GroupKind()) }) {
		_, isFacade, err := t.Cluster.FacadeKind(ctx, entry.GroupKind())
		if err != nil {
			return nil, err
		}
		if isFacade {
			nested = append(nested, entry)
		}
	}
	return nested, nil
}

// Family answers for the facade that is being reconciled. It implements pipeline.Family and apply.Givers.
type Family struct {
	Tree

	controller Controller
	// giver is set by CheckTakeFrom, once both sides have agreed.
	giver *Member
}

// New returns the Family of a facade, which is nil if only its Plan is left.
func New(controller Controller, facade *kube.Object, inventory *plan.Inventory) *Family {
	self := &Member{Ref: plan.RefOf(inventory.Facade.ObjectReference), Facade: facade, Inventory: inventory}
	return &Family{Tree: Tree{Cluster: controller, Self: self}, controller: controller}
}

// Exists says whether the facade may have any relative, or a giver. It makes no request.
func (f *Family) Exists(ctx context.Context) bool {
	if f.Self.relations().TakingFrom.Name != "" || f.Self.Facade != nil && f.Self.Facade.Annotation(v1alpha1.AnnotationOwner) != "" {
		return true
	}
	nested, err := f.nestedIn(ctx, f.Self.Inventory)
	return len(nested) > 0 || err != nil
}

// MarkRead has the deletion of a facade look for its readers.
func (f *Family) MarkRead(ctx context.Context, source *kube.Object) error {
	if source.Annotation(v1alpha1.AnnotationHasReaders) != "" {
		return nil
	}
	return f.controller.MarkRead(ctx, source)
}
