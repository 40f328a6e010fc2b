package family

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/apply"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/requeue"
)

// Two facades agree on a hand-over in their annotations. Each copies its side into its Plan, and the
// giver changes no child from then on. The taker begins only when the giver's Plan shows that.

// PeerName returns the value by which the annotations name a facade.
func PeerName(facade kube.Ref) string { return facade.GroupKind().String() + "/" + facade.Name }

// Peer returns the facade that one of a facade's annotations names. It has no name if the facade lacks
// the annotation.
func Peer(facade *kube.Object, annotation string) (kube.Ref, error) {
	value := strings.TrimSpace(facade.Annotation(annotation))
	if value == "" {
		return kube.Ref{}, nil
	}
	kindName, name, _ := strings.Cut(value, "/")
	kind := schema.ParseGroupKind(kindName)
	peer := kube.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: facade.GetNamespace(), Name: name}
	switch {
	case kind.Kind == "" || len(validation.IsDNS1123Subdomain(kind.Group)) > 0 || len(validation.IsDNS1123Subdomain(name)) > 0:
		return kube.Ref{}, fmt.Errorf("%q is not of the form KIND.GROUP/NAME: for a facade of this kind, write %s/NAME", diag.Shorten(value, 200), facade.Ref().GroupKind())
	case peer == facade.Ref():
		return kube.Ref{}, errors.New("it names the facade itself: name the other one")
	}
	return peer, nil
}

// names says whether an annotation of a facade, which may be nil, names a peer.
func names(facade *kube.Object, annotation string, peer kube.Ref) bool {
	if facade == nil {
		return false
	}
	named, _ := Peer(facade, annotation) // one that is not valid names nobody
	return named == peer
}

// Agree says whether the annotations of two facades, either of which may be nil, ask for a hand-over.
func Agree(giver, taker *kube.Object) bool {
	return giver != nil && taker != nil &&
		names(giver, v1alpha1.AnnotationHandOverTo, taker.Ref()) && names(taker, v1alpha1.AnnotationTakeFrom, giver.Ref())
}

// HandsOver says whether a facade has been told to stop, and to offer its children.
func HandsOver(facade *kube.Object) bool {
	return strings.TrimSpace(facade.Annotation(v1alpha1.AnnotationHandOverTo)) != ""
}

func invalidHandOver(annotation string, err error) *diag.Diagnostic {
	return diag.Terminal(diag.InvalidHandOver, v1alpha1.ReasonInvalidHandOver, fmt.Errorf("the annotation %s: %w", annotation, err))
}

// checkKind says why no facade can have a peer's name, or returns nil.
func (f *Family) checkKind(ctx context.Context, annotation string, peer kube.Ref) *diag.Diagnostic {
	kind, isFacade, err := f.Cluster.FacadeKind(ctx, peer.GroupKind())
	switch {
	case err != nil:
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	case !isFacade:
		return invalidHandOver(annotation, fmt.Errorf("no Composition serves a kind %s: write the kind as the facade's manifest does, then a dot and its API group", peer.GroupKind()))
	case kind.Namespaced != (peer.Namespace != ""):
		return invalidHandOver(annotation, errors.New("one of the two kinds is cluster-scoped, and children move only within a namespace or between cluster-scoped facades"))
	}
	return nil
}

// CheckTakeFrom records the facade that this one is to take children from. It returns the problem that
// keeps the stages from running, or else perhaps a note for the facade's message.
func (f *Family) CheckTakeFrom(ctx context.Context) (problem *diag.Diagnostic, note string) {
	before := f.Self.relations()
	peer, err := Peer(f.Self.Facade, v1alpha1.AnnotationTakeFrom)
	if err != nil {
		problem = invalidHandOver(v1alpha1.AnnotationTakeFrom, err)
	} else if peer.Name != "" && peer != before.TakingFrom {
		// This is checked once, so that the giver's kind may be retired after the move.
		problem = f.checkKind(ctx, v1alpha1.AnnotationTakeFrom, peer)
	}
	if problem != nil {
		peer = kube.Ref{}
	}
	f.Self.Inventory.EditRelations(func(r *plan.Relations) {
		r.Unrendered = r.Unrendered || peer.Name != "" && peer != r.TakingFrom
		r.TakingFrom, r.HandingOverTo, r.HandedOver, r.Moved = peer, kube.Ref{}, false, nil
	})
	if peer.Name == "" {
		return problem, ""
	}

	giver, err := f.Load(ctx, peer)
	switch {
	case err != nil:
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err), ""
	case giver.relations().HandingOverTo == f.Self.Ref:
		f.giver = giver
	case names(giver.Facade, v1alpha1.AnnotationHandOverTo, f.Self.Ref):
		return diag.Wait(diag.HandingOver, v1alpha1.ReasonWaitingForHandOver, fmt.Sprintf("waiting for %s to stop changing its children", peer)), ""
	case giver.Facade != nil:
		return nil, fmt.Sprintf("it takes nothing from %s, which lacks the annotation %s: %s", peer, v1alpha1.AnnotationHandOverTo, PeerName(f.Self.Ref))
	case !before.Received:
		return nil, fmt.Sprintf("it takes nothing from %s, which does not exist", peer)
	}
	return nil, ""
}

// RecordHandOver records whom the facade offers its children to, and returns the problem of an annotation
// that is not valid. If only the Plan is left, what that has recorded stays.
func (f *Family) RecordHandOver(ctx context.Context) *diag.Diagnostic {
	if f.Self.Facade == nil {
		return nil
	}
	var problem *diag.Diagnostic
	peer, err := Peer(f.Self.Facade, v1alpha1.AnnotationHandOverTo)
	if err != nil {
		problem = invalidHandOver(v1alpha1.AnnotationHandOverTo, err)
	} else if peer.Name != "" {
		problem = f.checkKind(ctx, v1alpha1.AnnotationHandOverTo, peer)
	}
	if problem == nil && peer.Name != "" {
		problem = f.checkCircle(ctx, peer)
	}
	if problem != nil {
		peer = kube.Ref{}
	}
	f.Self.Inventory.EditRelations(func(r *plan.Relations) { r.HandingOverTo, r.HandedOver = peer, r.HandedOver && r.HandingOverTo == peer })
	return problem
}

// checkCircle follows the hand-overs from the taker on, and refuses one that comes back.
func (f *Family) checkCircle(ctx context.Context, next kube.Ref) *diag.Diagnostic {
	chain := []string{f.Self.Ref.String()}
	for seen := map[kube.Ref]bool{}; next.Name != "" && !seen[next]; {
		seen[next] = true
		chain = append(chain, next.String())
		if next == f.Self.Ref {
			err := fmt.Errorf("the hand-overs form a circle, %s: take the annotation off the facade that is to have the children", strings.Join(chain, " to "))
			return invalidHandOver(v1alpha1.AnnotationHandOverTo, err)
		}
		m, err := f.Load(ctx, next)
		if err != nil {
			return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
		} else if m.Facade == nil {
			break
		}
		next, _ = Peer(m.Facade, v1alpha1.AnnotationHandOverTo) // that facade reports its own error
	}
	return nil
}

// CheckAnyMoved is for a hand-over that waits for nothing more. A taker that renders none of the
// children has most likely a typo in its spec, so that is no reason to delete them.
func (f *Family) CheckAnyMoved() *diag.Diagnostic {
	relations := f.Self.relations()
	if len(relations.Moved) > 0 || len(f.Self.Inventory.All()) == 0 {
		return nil
	}
	return diag.Wait(diag.HandingOver, v1alpha1.ReasonHandingOver,
		fmt.Sprintf("%s renders none of its children: an object moves only if both give it the same kind and name", relations.HandingOverTo))
}

// AwaitTaker returns what the recorded hand-over waits for. It returns nil once the taker has taken
// all that it renders.
func (f *Family) AwaitTaker(ctx context.Context) *diag.Diagnostic {
	awaited, err := f.awaitTaker(ctx)
	if err != nil {
		return diag.ForRequest(v1alpha1.ReasonApplyFailed, err)
	}
	f.Self.Inventory.EditRelations(func(r *plan.Relations) { r.HandedOver = awaited == "" })
	if awaited == "" {
		return nil
	}
	problem := diag.Wait(diag.HandingOver, v1alpha1.ReasonHandingOver, awaited)
	problem.Requeue = requeue.WithBackoff(requeue.RelatedFacade)
	return problem
}

func (f *Family) awaitTaker(ctx context.Context) (string, error) {
	taker, err := f.Load(ctx, f.Self.relations().HandingOverTo)
	switch {
	case err != nil:
		return "", err
	case taker.Facade == nil:
		return fmt.Sprintf("waiting for %s to exist", taker.Ref), nil
	case taker.Facade.Deleting():
		return fmt.Sprintf("%s is being deleted, and takes nothing", taker.Ref), nil
	case !names(taker.Facade, v1alpha1.AnnotationTakeFrom, f.Self.Ref):
		return fmt.Sprintf("waiting for %s to have the annotation %s: %s", taker.Ref, v1alpha1.AnnotationTakeFrom, PeerName(f.Self.Ref)), nil
	case HandsOver(taker.Facade):
		return fmt.Sprintf("%s is handing its own children over, and takes nothing meanwhile", taker.Ref), nil
	case taker.relations().TakingFrom != f.Self.Ref:
		return hasYetToRender(taker), nil
	}
	takers, err := f.descendants(ctx, taker)
	if err != nil {
		return "", err
	}
	givers, err := f.descendants(ctx, &Member{Ref: f.Self.Ref, Inventory: f.Self.Inventory})
	if err != nil {
		return "", err
	}
	awaited, err := f.awaitTakers(ctx, givers, takers)
	// This looks last, so that it sees all that the takers have been found to have.
	return awaited, cmp.Or(err, f.recordMovedFromNested(ctx, givers[1:], takers))
}

func (f *Family) awaitTakers(ctx context.Context, givers, takers []*Member) (string, error) {
	behind, err := f.firstBehind(ctx, takers)
	if err != nil {
		return "", err
	} else if behind != nil {
		return hasYetToRender(behind), nil
	}
	return f.firstWanted(ctx, givers, takers)
}

// recordMovedFromNested records what the takers have taken from the facades that are nested in this one.
func (f *Family) recordMovedFromNested(ctx context.Context, nested, takers []*Member) error {
	for _, giver := range nested {
		if giver.Inventory == nil {
			continue
		}
		for _, entry := range giver.Inventory.All() {
			at := slices.IndexFunc(takers, func(m *Member) bool { return m.renders(entry.Ref) })
			if at < 0 || slices.Contains(f.Self.relations().Moved, entry.Ref) {
				continue
			}
			live, err := f.controller.Object(ctx, entry)
			if err != nil {
				return err
			}
			if live != nil && apply.IsChildOf(takers[at].Inventory, live) {
				f.Self.Inventory.EditRelations(func(r *plan.Relations) { r.Moved = append(r.Moved, entry.Ref) })
			}
		}
	}
	return nil
}

// DescribeHandOver says what has moved, and what is left.
func (f *Family) DescribeHandOver() string {
	var left []kube.Ref
	for _, entry := range f.Self.Inventory.All() {
		left = append(left, entry.Ref)
	}
	text := fmt.Sprintf("moved: %s; left: %s", listRefs(f.Self.relations().Moved), listRefs(left))
	if len(f.Self.relations().Moved) > 0 && len(left) > 0 && f.Self.Inventory.IsOnDeleteDue() {
		text += "; the onDelete stages will not run for what is left"
	}
	return text
}

func listRefs(refs []kube.Ref) string {
	const shown = 4
	var words []string
	for _, ref := range refs[:min(len(refs), shown)] {
		words = append(words, ref.String())
	}
	switch {
	case len(refs) == 0:
		return "nothing"
	case len(refs) > shown:
		words = append(words, fmt.Sprintf("and %d more", len(refs)-shown))
	}
	return strings.Join(words, ", ")
}
