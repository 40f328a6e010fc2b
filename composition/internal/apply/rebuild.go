package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// rediscoveryTimeout bounds the discovery of a group that has failed before. Every reconcile of
// the facade waits for that.
const rediscoveryTimeout = 5 * time.Second

// Rebuild reconstructs the inventory of a lost Plan, which had one of these names. It lists
// every kind for the members of those Plans' ApplySets, and takes the ones that the facade
// provably owns. With restored, the facade comes from a backup, so its children may have lost
// their field managers too.
//
// The inventory records the groups whose discovery or lists fail, for ResumeSearch.
func Rebuild(ctx context.Context, client kube.Interface, facade v1alpha1.FacadeReference, names []string, restored bool) (*plan.Inventory, error) {
	kinds, failed, err := client.DiscoverAll(ctx)
	if err != nil {
		return nil, fmt.Errorf("looking for the children of a lost Plan: %w", err)
	}
	search := newChildSearch(client, facade, names, restored)
	maps.Copy(search.failed, failed)
	search.list(ctx, kinds)
	if len(search.children) == 0 && search.failed[""] != nil {
		// The API server itself may be failing, and then nothing is known of the facade's past.
		return nil, fmt.Errorf("looking for the children of a lost Plan: %w", search.failed[""])
	}
	inventory := plan.New(cmp.Or(search.planName, names[0]), facade)
	search.recordIn(ctx, inventory)
	return inventory, ctx.Err()
}

// ResumeSearch searches the groups that Rebuild could not, and adds the children that it finds to
// the inventory. It returns the error of the first group that still cannot be searched, or nil.
func ResumeSearch(ctx context.Context, client kube.Interface, inventory *plan.Inventory) error {
	unfinished := inventory.UnfinishedSearch()
	if len(unfinished.Groups) == 0 {
		return nil
	}
	names := plan.Names(inventory.Facade.Resource, plan.RefOf(inventory.Facade.ObjectReference))
	search := newChildSearch(client, inventory.Facade, names, unfinished.Restored)
	for _, group := range unfinished.Groups {
		bounded, cancel := context.WithTimeout(ctx, rediscoveryTimeout)
		kinds, err := client.DiscoverGroup(bounded, group)
		cancel()
		if err != nil {
			search.failed[group] = err
		}
		search.list(ctx, kinds)
	}
	search.recordIn(ctx, inventory)
	if len(search.failed) == 0 {
		return nil
	}
	return search.failed[inventory.UnfinishedSearch().Groups[0]]
}

// childSearch finds the children of a lost Plan by their labels.
type childSearch struct {
	client kube.Interface
	// owners has one for each name that the Plan may have had.
	owners   []Owner
	selector string
	// namespaces has "" for all of them, and then the facade's. Segue may have the permission
	// to list a kind only there.
	namespaces []string
	restored   bool

	children []*kube.Object
	// kinds holds the kinds that have been listed.
	kinds map[schema.GroupKind]kube.Kind
	// planName is the name that the children show the Plan to have had.
	planName string
	// failed holds an error for each group that could not be searched in full.
	failed map[string]error
}

func newChildSearch(client kube.Interface, facade v1alpha1.FacadeReference, names []string, restored bool) *childSearch {
	search := &childSearch{
		client: client, namespaces: slices.Compact([]string{"", facade.Namespace}), restored: restored,
		kinds: map[schema.GroupKind]kube.Kind{}, failed: map[string]error{},
	}
	for _, name := range names {
		search.owners = append(search.owners, ownerOf(facade, name))
	}
	search.selector = plan.MemberSelector(search.owners[0].plan.Namespace, names...)
	return search
}

// list searches some kinds. It skips those that Segue may not list.
func (s *childSearch) list(ctx context.Context, kinds []kube.Kind) {
	for _, kind := range kinds {
		if errors.Is(s.failed[kind.Group], context.DeadlineExceeded) {
			continue // the group's other kinds would take as long
		}
		s.kinds[kind.GroupKind()] = kind
		err := s.listKind(ctx, kind)
		if err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) && !apierrors.IsMethodNotSupported(err) {
			s.failed[kind.Group] = fmt.Errorf("listing %s: %w", kind.Resource, err)
		}
	}
}

func (s *childSearch) listKind(ctx context.Context, kind kube.Kind) (err error) {
	for _, namespace := range s.namespaces {
		err = s.client.Visit(ctx, kind, namespace, s.selector, s.visit)
		if !apierrors.IsForbidden(err) || !kind.Namespaced {
			break
		}
	}
	return err
}

func (s *childSearch) visit(object *kube.Object) bool {
	for _, owner := range s.owners {
		if owner.Owns(object, plan.Entry{}) || s.restored && owner.isRestoredChild(object) {
			s.planName = owner.plan.Name
			s.children = append(s.children, object)
		}
	}
	return true
}

// recordIn gives an inventory the children that it lacks, and the groups that remain.
func (s *childSearch) recordIn(ctx context.Context, inventory *plan.Inventory) {
	var unknown []*kube.Object
	for _, child := range s.children {
		entry := inventory.Entry(child.Ref())
		if entry.Stage == "" {
			unknown = append(unknown, child)
		} else if entry.UID == "" {
			// A stage has rendered it meanwhile. After a restore, only the UID makes it the facade's.
			entry.UID = child.GetUID()
			inventory.Add(entry)
		}
	}
	inventory.AddFound(unknown)
	for _, child := range unknown {
		kind := s.kinds[child.Ref().GroupKind()]
		if !namesFacade(child) {
			child = withAppliedAnnotations(ctx, s.client, kind, child, s.owners[0].manager)
			if manifest.Kept(child) {
				keepWithHolders(inventory, kind, child.Ref())
			}
		}
		// Only KCC Compositions applied children that do not name their facade.
		inventory.TakenOver = inventory.TakenOver || !namesFacade(child) || child.Annotation(v1alpha1.AnnotationTakenOver) != ""
	}
	inventory.SetUnfinishedSearch(v1alpha1.UnfinishedSearch{Groups: slices.Sorted(maps.Keys(s.failed)), Restored: s.restored})
}

func namesFacade(child *kube.Object) bool {
	return child.Annotation(v1alpha1.AnnotationOwner) != "" || child.Annotation(v1alpha1.AnnotationDigest) != ""
}

// FromBackup says whether a facade that has Segue's finalizer did not get it from Segue. One
// that is being deleted does not count, since it is safer to leave its children.
func FromBackup(facade *kube.Object) bool {
	return !facade.Deleting() && !slices.ContainsFunc(facade.Managers, func(manager kube.Manager) bool { return manager.Name == kube.UserAgent })
}
