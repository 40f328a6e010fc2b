package apply

import (
	"context"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// ForgetAbsent takes out of the inventory those of some entries for which the server shows no
// object of the facade's. It records the UIDs of the others, and writes nothing. An entry that
// cannot be checked stays as it is, and its prune reports the error.
func (s Set) ForgetAbsent(ctx context.Context, entries []plan.Entry) {
	children := make([]*kube.Object, len(entries))
	errs := make([]error, len(entries))
	span{end: len(entries)}.inParallel(func(i int) { children[i], errs[i] = s.FindChild(ctx, entries[i]) })
	for i, entry := range entries {
		switch {
		case errs[i] != nil:
		case children[i] == nil:
			s.Inventory.Forget(entry.Ref)
		case entry.UID != children[i].GetUID():
			s.Inventory.RecordLive(entry.Ref, children[i].GetUID(), "")
		}
	}
}

// FindChild returns the facade's object of an entry. It returns nil only on the server's word.
func (s Set) FindChild(ctx context.Context, entry plan.Entry) (*kube.Object, error) {
	live, err := s.Find(ctx, entry)
	if live == nil || !s.Owner().Owns(live, entry) {
		return nil, err
	}
	return live, nil
}

// Find returns the object of an entry, whoever owns it. Only the facade's own comes from the cache.
func (s Set) Find(ctx context.Context, entry plan.Entry) (*kube.Object, error) {
	kind, removed, err := s.kindOf(ctx, entry)
	if err != nil || removed {
		return nil, err
	}
	live, _ := s.Cache.Child(ctx, kind, entry.Namespace, entry.Name) // without a watch the server is asked
	if live != nil && s.Owner().Owns(live, entry) {
		return live, nil
	}
	return s.read(ctx, kind, entry.Ref)
}

// Inherits says whether an object exists, and an apply would go on with it: it is the facade's, may be
// adopted, or may be handed over. For any other object that exists, it returns the conflict.
func (s Set) Inherits(ctx context.Context, stage string, object *manifest.Object) (bool, error) {
	live, err := s.lookUp(ctx, object.Kind, object.Ref)
	if live == nil {
		return false, err
	}
	conflict := s.child(s.Owner(), stage, object).decide(live).Conflict
	if conflict == nil {
		return true, nil
	}
	if conflict.Movable && s.Givers != nil {
		offer, err := s.Givers.Offer(ctx, live)
		if err != nil || offer.From != nil || offer.Awaited != "" {
			return err == nil, err
		}
	}
	return false, conflict
}
