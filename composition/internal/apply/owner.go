// Package apply is the only code that writes to children.
//
// Its invariants:
//   - It changes or deletes only what the facade owns, and every such request
//     names the UID that was checked.
//   - It creates with a request that fails if the object exists.
//   - It makes no request for a child that is as it was applied.
//   - It takes an object for gone only when the server says so.
package apply

import (
	"context"
	"fmt"
	"maps"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/plan"
)

// Cache is what is known of the cluster without asking. It may be behind.
type Cache interface {
	Kind(ctx context.Context, gvk schema.GroupVersionKind) (kube.Kind, error)
	KindRemoved(ctx context.Context, kind schema.GroupKind) (bool, error)
	Child(ctx context.Context, kind kube.Kind, namespace, name string) (*kube.Object, error)
	SawChild(kind kube.Kind, object *kube.Object)
}

// Set is the children of one facade.
type Set struct {
	Client *kube.Client
	Cache  Cache
	Plan   *plan.Draft
}

// owner is what marks an object as one facade's.
type owner struct {
	setID   string
	name    string
	manager string
}

func ownerOf(facade v1alpha1.FacadeReference, planName string) owner {
	kind := schema.GroupKind{Group: facade.Group, Kind: facade.Kind}
	return owner{
		setID:   plan.SetID(plan.Namespace(kube.Ref{Namespace: facade.Namespace}), planName),
		name:    kind.String() + " " + path.Join(facade.Namespace, facade.Name),
		manager: facade.Resource + "-controller",
	}
}

func (s Set) owner() owner { return ownerOf(s.Plan.Facade, s.Plan.Name) }

// owns says whether a live object is the facade's. A label alone is no proof:
// controllers copy labels from one object to another.
func (o owner) owns(live *kube.Object, entry plan.Entry) bool {
	labelled := live.Label(plan.MemberLabel) == o.setID
	if name := live.Annotation(v1alpha1.AnnotationOwner); name != "" && name != o.name {
		// Another facade has it, unless someone has only edited the annotation.
		return labelled && entry.UID == live.GetUID()
	}
	return entry.UID == live.GetUID() || labelled && (entry.Restored || live.AppliedFields(o.manager) != "")
}

// mark returns the manifest to apply, with the owner's marks and its own digest.
func (o owner) mark(object *manifest.Object, stage string) (content map[string]any, digest string) {
	content = maps.Clone(object.Content)
	metadata := cloneField(content, "metadata")
	labels, annotations := cloneField(metadata, "labels"), cloneField(metadata, "annotations")
	labels[plan.MemberLabel], labels[v1alpha1.LabelStage] = o.setID, stage
	annotations[v1alpha1.AnnotationOwner] = o.name
	delete(annotations, v1alpha1.AnnotationDigest)
	digest = kube.Digest(content)
	annotations[v1alpha1.AnnotationDigest] = digest
	return content, digest
}

// cloneField replaces a map within parent by a copy, and returns the copy.
func cloneField(parent map[string]any, field string) map[string]any {
	original, _ := parent[field].(map[string]any)
	clone := make(map[string]any, len(original)+2)
	maps.Copy(clone, original)
	parent[field] = clone
	return clone
}

// ConflictError says that a rendered object exists and is not the facade's.
type ConflictError struct {
	// Holder says whose it is.
	Holder string
	// Watched says that a watch will show when the object goes.
	Watched bool
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("it exists already and %s, so it is left untouched: remove it, or render another name", e.Holder)
}

func (o owner) conflict(live *kube.Object) *ConflictError {
	conflict := &ConflictError{Holder: "was not made by this facade", Watched: live.Label(plan.MemberLabel) != ""}
	name := live.Annotation(v1alpha1.AnnotationOwner)
	switch controller := metav1.GetControllerOf(live); {
	case name != "" && name != o.name && conflict.Watched:
		conflict.Holder = "belongs to the facade " + name
	case controller != nil:
		conflict.Holder = fmt.Sprintf("belongs to %s %s", controller.Kind, controller.Name)
	case len(live.Managers) > 0:
		conflict.Holder = fmt.Sprintf("is managed by %q", live.Managers[0].Name)
	}
	return conflict
}
