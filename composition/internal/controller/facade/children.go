package facade

import (
	"context"
	"errors"
	"fmt"

	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/controller/registry"
	"github.com/segue-project/segue/composition/internal/controller/store"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/target/live"
)

// childSets gives package apply what it needs to write a facade's children.
type childSets struct {
	client       kube.Interface
	plans        planStore
	compositions *store.LiveCompositions
	repairs      *apply.Repairs
}

// of returns the children of a scope whose inventory is open.
func (c childSets) of(s *Scope) apply.Set {
	set := apply.Set{
		Client: c.client, Inventory: s.inventory, Repairs: c.repairs,
		Store:  inventoryStore{plans: c.plans, scope: s},
		Inputs: inputConfirmer{compositions: c.compositions, scope: s},
	}
	set.Cache = live.ChildCache{Reader: s.Request.Reader, Inventory: s.inventory, Actor: set.Actor}
	if s.Served != nil {
		set.Operation = s.Served.Operation
	}
	return set.StopAtTimeout(timeoutScope(s.Plan))
}

// inventoryStore implements apply.InventoryStore.
type inventoryStore struct {
	plans planStore
	scope *Scope
}

func (i inventoryStore) StoreInventory(ctx context.Context) error {
	redactJobOutcomes(i.scope)
	return i.plans.recordInventory(ctx, i.scope)
}

// inputConfirmer implements apply.InputConfirmer.
type inputConfirmer struct {
	compositions *store.LiveCompositions
	scope        *Scope
}

// ConfirmInputs fails unless the facade, the Composition and all else that the stages were
// rendered from are as the server has them now.
func (i inputConfirmer) ConfirmInputs(ctx context.Context) error {
	if err := confirmServed(ctx, i.compositions, i.scope.Served); err != nil {
		return err
	}
	return i.scope.Request.Reader.ReadSet().Confirm(ctx)
}

// confirmServed fails unless a Composition and what it refers to are as the server has them now.
func confirmServed(ctx context.Context, compositions *store.LiveCompositions, served *registry.Served) error {
	if served.Generation == 0 {
		return kube.Stale(errors.New("the Composition has been edited, and the default shard has yet to make its revision"))
	}
	composition, err := compositions.Get(ctx, served.Composition)
	if err != nil {
		return fmt.Errorf("reading the Composition again: %w", err)
	}
	if composition == nil || composition.UID != served.UID || composition.Generation != served.Generation {
		return kube.Stale(errors.New("the Composition has changed since it was read"))
	}
	return served.ReadSet.Confirm(ctx)
}
