// Package kro reads the marks that kro leaves on a CRD, an instance and its children, and gives
// the patches that take them off.
//
// Its invariants:
//   - It makes no request, and changes no kube.Object.
//   - Labels alone never prove that an object is an instance's child, since controllers copy them.
package kro

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applyset "sigs.k8s.io/kubebuilder-declarative-pattern/applylib/forked/github.com/kubernetes/kubectl/pkg/cmd/apply"

	"github.com/segue-project/segue/composition/internal/kube"
)

const (
	// Finalizer is the one that kro puts on an instance.
	Finalizer = "kro.run/finalizer"
	// Manager is the field manager with which kro applies children.
	Manager = "kro.run/applyset"
	// AnnotationReconcile suspends an instance.
	AnnotationReconcile = "kro.run/reconcile"

	labelOwned           = "kro.run/owned"
	labelVersion         = "kro.run/kro-version"
	labelDefinition      = "kro.run/resource-graph-definition-name"
	labelInstanceID      = "kro.run/instance-id"
	labelManagedBy       = "app.kubernetes.io/managed-by"
	annotationApplyOrder = "internal.kro.run/apply-order"
)

// An instance may be the child of another. So the marks of the one role leave out those that the
// other role needs as proof.
var (
	definitionLabels    = []string{labelOwned, labelVersion, labelDefinition, "kro.run/resource-graph-definition-id"}
	instanceLabels      = append([]string{applyset.ApplySetParentIDLabel}, definitionLabels...)
	instanceAnnotations = []string{
		applyset.ApplySetToolingAnnotation, applyset.ApplySetGKsAnnotation, applyset.ApplySetAdditionalNamespacesAnnotation,
		"internal.kro.run/applyset-inventory-hash",
	}
	childLabels = []string{
		labelOwned, labelVersion, labelInstanceID, "kro.run/instance-name", "kro.run/instance-namespace", "kro.run/instance-group",
		"kro.run/instance-version", "kro.run/instance-kind", "kro.run/node-id", "kro.run/collection-index", "kro.run/collection-size",
	}
	conditionTypes = []any{"InstanceManaged", "GraphResolved", "ResourcesReady", "ReconciliationSuspended"}
)

// DefinitionOf returns the name of the ResourceGraphDefinition for which kro made a CRD, or "".
func DefinitionOf(crd *kube.Object) string {
	if crd.Label(labelOwned) != "true" {
		return ""
	}
	return crd.Label(labelDefinition)
}

// UnmarkCRD takes kro's marks off the metadata of a CRD. Without its labels, kro neither
// updates nor deletes the CRD. Without the owner reference, the garbage collector does not.
func UnmarkCRD(crd *metav1.ObjectMeta) {
	maps.DeleteFunc(crd.Labels, func(key, value string) bool {
		return slices.Contains(definitionLabels, key) || key == labelManagedBy && value == "kro"
	})
	crd.OwnerReferences = slices.DeleteFunc(crd.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == "ResourceGraphDefinition" && strings.HasPrefix(owner.APIVersion, "kro.run/")
	})
}

// Instance identifies the children that kro made for one instance. The zero value has none.
type Instance struct {
	uid   types.UID
	setID string
}

// InstanceOf returns the identity of an instance.
func InstanceOf(ref kube.Ref, uid types.UID) Instance {
	hash := sha256.Sum256([]byte(strings.Join([]string{ref.Name, ref.Namespace, ref.Kind, ref.Group}, ".")))
	return Instance{uid: uid, setID: "applyset-" + base64.RawURLEncoding.EncodeToString(hash[:]) + "-v1"}
}

// Selector returns the label selector of the instance's ApplySet.
func (i Instance) Selector() string { return applyset.ApplysetPartOfLabel + "=" + i.setID }

// Has says whether kro has applied an object for this very instance.
func (i Instance) Has(live *kube.Object) bool {
	return i.uid != "" && live.Label(labelInstanceID) == string(i.uid) && live.Label(applyset.ApplysetPartOfLabel) == i.setID &&
		live.AppliedFields(Manager) != ""
}

// IsMarked says whether an instance still has kro's finalizer, or kro's record of its children.
func IsMarked(instance *kube.Object) bool {
	return slices.Contains(instance.GetFinalizers(), Finalizer) || hasApplySet(instance)
}

func hasApplySet(instance *kube.Object) bool {
	return strings.HasPrefix(instance.Annotation(applyset.ApplySetToolingAnnotation), "kro/")
}

// IsSuspended says whether kro was told to leave an instance's children as they are.
func IsSuspended(instance *kube.Object) bool {
	value := strings.ToLower(instance.Annotation(AnnotationReconcile))
	return value == "suspended" || value == "disabled"
}

// WhereChildrenAre returns the kinds and the namespaces that kro has recorded on an instance.
func WhereChildrenAre(instance *kube.Object) (kinds []schema.GroupKind, namespaces []string) {
	list := func(annotation string) []string {
		return strings.FieldsFunc(instance.Annotation(annotation), func(r rune) bool { return r == ',' || r == ' ' })
	}
	for _, name := range list(applyset.ApplySetGKsAnnotation) {
		kinds = append(kinds, schema.ParseGroupKind(name))
	}
	namespaces = list(applyset.ApplySetAdditionalNamespacesAnnotation)
	if instance.GetNamespace() != "" && !slices.Contains(namespaces, instance.GetNamespace()) {
		namespaces = append(namespaces, instance.GetNamespace())
	}
	return kinds, namespaces
}

// NamedInstance returns the instance that an object's labels name. They are no proof, so the answer
// never justifies a write.
func NamedInstance(child *kube.Object) (instance kube.Ref, found bool) {
	label := func(part string) string { return child.Label("kro.run/instance-" + part) }
	return kube.Ref{Group: label("group"), Kind: label("kind"), Namespace: label("namespace"), Name: label("name")}, label("kind") != "" && label("name") != ""
}

// ApplyOrder returns a child's place in kro's order of applying, from 1, or 0 if that is unknown.
func ApplyOrder(child *kube.Object) int {
	order, _ := strconv.Atoi(child.Annotation(annotationApplyOrder))
	return max(order, 0)
}

// UnmarkChild returns the merge patch of metadata that takes kro's marks off a child. It leaves
// the label of the ApplySet, which the caller replaces or removes.
func UnmarkChild(child *kube.Object) map[string]map[string]any {
	labels := removals(child.GetLabels(), childLabels)
	if child.Label(labelManagedBy) == "kro" {
		labels[labelManagedBy] = nil
	}
	return map[string]map[string]any{"labels": labels, "annotations": removals(child.GetAnnotations(), []string{annotationApplyOrder})}
}

// UnmarkInstance returns the merge patch of metadata that takes kro's finalizer off an instance,
// and those of kro's labels and annotations for which keep is false. It is empty if none is left.
func UnmarkInstance(instance *kube.Object, keep func(key string) bool) map[string]any {
	patch := map[string]any{}
	for field, removed := range map[string]map[string]any{
		"labels":      removals(instance.GetLabels(), instanceLabels),
		"annotations": removals(instance.GetAnnotations(), instanceAnnotations),
	} {
		maps.DeleteFunc(removed, func(key string, _ any) bool { return keep(key) })
		if len(removed) > 0 {
			patch[field] = removed
		}
	}
	if slices.Contains(instance.GetFinalizers(), Finalizer) {
		patch["finalizers"] = slices.DeleteFunc(instance.GetFinalizers(), func(name string) bool { return name == Finalizer })
	}
	return patch
}

// removals returns the merge patch that removes those of some keys that are present.
func removals(present map[string]string, keys []string) map[string]any {
	patch := map[string]any{}
	for _, key := range keys {
		if _, ok := present[key]; ok {
			patch[key] = nil
		}
	}
	return patch
}

// WithoutState returns an instance whose status lacks kro's state and conditions. Until Segue has
// written a status, all the conditions count as kro's, since a definition may name its own.
func WithoutState(instance *kube.Object) *kube.Object {
	status, _ := instance.Object["status"].(map[string]any)
	if status == nil {
		return instance
	}
	status = maps.Clone(status)
	delete(status, "state")
	conditions, _ := status["conditions"].([]any)
	status["conditions"] = slices.DeleteFunc(slices.Clone(conditions), func(item any) bool {
		condition, _ := item.(map[string]any)
		return status["composition"] == nil || slices.Contains(conditionTypes, condition["type"])
	})
	content := maps.Clone(instance.Object)
	content["status"] = status
	return &kube.Object{Unstructured: &unstructured.Unstructured{Object: content}, Managers: instance.Managers}
}
