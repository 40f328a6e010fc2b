package apply

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// A mutating webhook or policy may strip Segue's labels or annotations from a child in every write.
// The reply to a write shows that. The inventory then takes over the jobs of that metadata: to
// prove ownership, to have the child watched, to tell the manifest last applied, and to keep it.

// recordStripped records which of a stage's children the server strips. If there are any, it stores
// the inventory and has them watched. It returns the results with the errors of that.
func (s Set) recordStripped(ctx context.Context, stage string, objects []*manifest.Object, results []Result) []Result {
	owner := s.Owner()
	var stripped []int
	for i, result := range results {
		object := objects[i]
		if result.Live == nil || isExpiredJob(result.Live) || result.Live.Deleting() || object.Policy.Mode == manifest.Shared {
			continue
		}
		// Only a write shows that stripping has begun.
		entry := s.Inventory.Entry(object.Ref)
		if result.Action == Unchanged && !entry.Stripped {
			continue
		}
		desired := owner.Desired(object, stage)
		isStripped := owner.lacksMetadata(desired, result.Live)
		s.Inventory.RecordStripped(object.Ref, isStripped)
		s.recordKeep(object, result.Live)
		if isStripped {
			s.recordDigest(desired, result)
			stripped = append(stripped, i)
		}
	}
	if len(stripped) == 0 {
		return results
	}

	notStored := s.Store.StoreInventory(ctx)
	for _, i := range stripped {
		_, notWatched := s.Cache.Child(ctx, objects[i].Kind, objects[i].Namespace, objects[i].Name)
		results[i].Err = cmp.Or(results[i].Err, notStored, notWatched)
	}
	return results
}

// lacksMetadata says whether a child lacks one of the labels and annotations that Segue needs on it.
func (o Owner) lacksMetadata(desired Desired, live *kube.Object) bool {
	missing := o.missingMetadata(desired, live)
	// An object that is applied once may have been adopted without a digest.
	lacksDigest := !desired.Object.Policy.KeepsLiveValues() && live.Annotation(v1alpha1.AnnotationDigest) == ""
	return missing["labels"] != nil || missing["annotations"] != nil || lacksDigest
}

// recordKeep records whether a child asks to be kept and does not show it.
func (s Set) recordKeep(object *manifest.Object, live *kube.Object) {
	if object.Policy.Keep && !manifest.Kept(live) {
		keepWithHolders(s.Inventory, object.Kind, object.Ref)
	} else if !manifest.RankOf(object.Ref).HoldsObjects() {
		s.Inventory.RecordKeep(object.Ref, false)
	}
}

// keepWithHolders has the inventory keep a child. It keeps the child's Namespace and CRD too, and for
// good: once the child is released, nothing tells that they hold it.
func keepWithHolders(inventory *plan.Inventory, kind kube.Kind, child kube.Ref) {
	inventory.RecordKeep(child, true)
	inventory.RecordKeep(kube.Namespaces.Ref("", child.Namespace), true)
	inventory.RecordKeep(kube.CRDs.Ref("", kind.Resource+"."+kind.Group), true)
}

// withAppliedAnnotations is for a child whose Plan is lost. It returns the child with the annotations
// that a manager has applied, if the server has stripped Segue's, and otherwise as it is. They are
// still in managedFields, which the server computes before admission. Their values are not, so each
// gets the one that asks for the child to be kept.
func withAppliedAnnotations(ctx context.Context, client kube.Interface, kind kube.Kind, child *kube.Object, manager string) *kube.Object {
	_, entries, _ := client.GetWithFields(ctx, kind, child.GetNamespace(), child.GetName()) // Segue may only be allowed to list it
	annotations := map[string]any{}
	for _, entry := range entries {
		if appliedBy(entry, manager) {
			for field := range decodeFields(entry).at("f:metadata").at("f:annotations") {
				annotations[strings.TrimPrefix(field, "f:")] = manifest.Keep
			}
		}
	}
	if annotations[v1alpha1.AnnotationOwner] == nil {
		return child
	}
	return kube.NewObject(withMetadata(child.Object, "annotations", annotations))
}

// recordDigest records the manifest that a stripped child now has.
func (s Set) recordDigest(desired Desired, result Result) {
	if !desired.Object.Policy.KeepsLiveValues() || result.Action.IsCreation() {
		s.Inventory.RecordDigest(desired.Object.Ref, desired.Digest)
		s.Repairs.digests.cache().Add(result.Live.GetUID(), desired.Digest)
	}
}

// recordedDigest returns the digest of the manifest last applied to a stripped child, or "".
func (s Set) recordedDigest(entry plan.Entry) string {
	if !entry.Stripped {
		return ""
	}
	return cmp.Or(s.Repairs.digests.get(entry.UID), entry.Digest)
}

// maxStrippedDigests is how many children's digests a process remembers.
const maxStrippedDigests = 20_000

// strippedDigests remembers the digests of stripped children by their UIDs. A Plan must not store
// that of a manifest which holds a Secret's value. The zero value is ready for concurrent use.
type strippedDigests struct {
	once  sync.Once
	byUID *lru.Cache
}

func (d *strippedDigests) cache() *lru.Cache {
	d.once.Do(func() { d.byUID = lru.New(maxStrippedDigests) })
	return d.byUID
}

func (d *strippedDigests) get(child types.UID) string {
	value, _ := d.cache().Get(child)
	digest, _ := value.(string)
	return digest
}
