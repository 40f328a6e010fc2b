package family

import (
	"context"
	"fmt"
	"slices"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

// AwaitReaders says which facades the deletion of this one waits for, because they read it with
// protect. It returns "" if there are none, and makes no request for a facade that nobody has read so.
func (f *Family) AwaitReaders(ctx context.Context) (string, error) {
	readers, err := f.readersOf(ctx, f.Self)
	if err != nil || len(readers) == 0 {
		return "", err
	}
	own, err := f.Lineage(ctx, f.Self)
	if err != nil {
		return "", err
	}
	var awaited []kube.Ref
	for _, reader := range readers {
		deadlock, err := f.waitsFor(ctx, reader, own, map[kube.Ref]bool{})
		if err != nil {
			return "", err
		}
		if !deadlock {
			awaited = append(awaited, reader.Ref)
		}
	}
	if len(awaited) == 0 {
		return "", nil
	}
	slices.SortFunc(awaited, manifest.Compare)
	return fmt.Sprintf("waiting until its readers are gone or have stopped reading it: %s", listRefs(awaited)), nil
}

// readersOf returns the facades whose Plans protect one.
func (f *Family) readersOf(ctx context.Context, source *Member) ([]*Member, error) {
	if source.Facade == nil || source.Facade.Annotation(v1alpha1.AnnotationHasReaders) == "" {
		return nil, nil
	}
	refs, err := f.controller.Readers(ctx, source.Ref)
	if err != nil {
		return nil, fmt.Errorf("looking for the readers of %s: %w", source.Ref, err)
	}
	var readers []*Member
	for _, ref := range refs {
		reader, err := f.Load(ctx, ref)
		if err != nil {
			return nil, err
		}
		// The cache is what shows when the reader goes, so it has to agree with the server now.
		if reader.Facade != nil && !slices.Contains(reader.relations().Protects, source.Ref) {
			return nil, kube.Stale(fmt.Errorf("the Plan of %s has changed since it was listed", ref))
		}
		readers = append(readers, reader)
	}
	return readers, nil
}

// waitsFor says whether a reader cannot go before the first facade of a lineage has gone.
func (f *Family) waitsFor(ctx context.Context, reader *Member, source Lineage, seen map[kube.Ref]bool) (bool, error) {
	if seen[reader.Ref] {
		return false, nil
	}
	seen[reader.Ref] = true
	lineage, err := f.Lineage(ctx, reader)
	if err != nil || goesLater(lineage, source) {
		return err == nil, err
	}
	// A deletion that is under way waits for its own readers in turn.
	for _, m := range lineage.Members {
		if !m.isDeleting() {
			continue
		}
		readers, err := f.readersOf(ctx, m)
		if err != nil {
			return false, err
		}
		for _, next := range readers {
			if waits, err := f.waitsFor(ctx, next, source, seen); waits || err != nil {
				return waits, err
			}
		}
	}
	return false, nil
}

// goesLater says whether the deletion of a facade that two lineages share takes the first of one only
// after the first of the other.
func goesLater(reader, source Lineage) bool {
	for r, shared := range reader.Members {
		s := source.index(shared.Ref)
		switch {
		case s < 0:
			continue
		case !shared.isDeleting():
			return false
		case r == 0 || s == 0:
			return true
		}
		order := shared.Inventory.Stages()
		position := func(m *Member) int { return slices.Index(order, shared.Inventory.Entry(m.Ref).Stage) }
		return position(reader.Members[r-1]) < position(source.Members[s-1]) && !reader.Members[r-1].isDeleting()
	}
	return false
}
