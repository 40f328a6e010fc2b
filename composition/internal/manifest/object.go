package manifest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/helmrelease"
)

// Object is a rendered object.
type Object struct {
	kube.Ref

	// Kind has only its group, version and kind until ResolveMapping is called.
	Kind   kube.Kind
	Policy Policy
	// Content is the manifest to apply. Its top-level map and its metadata are copies;
	// everything else is shared with the Document.
	Content map[string]any
	// Fingerprint is a digest of Content without Secret values, which a Plan may
	// store. Only a Job needs one.
	Fingerprint string
	// Chart is set only for a shared CRD that a chart has rendered.
	Chart *helmrelease.Chart

	memo *memo
}

// memo is the last result of Memo.
type memo struct {
	// of tells the object from a copy of it, which may have other content.
	of    *Object
	key   any
	value string
}

// Memo returns what derive has returned the last time, if the key is the same. It is for a value
// that follows from a finished render and the key, which must be comparable.
func (o *Object) Memo(key any, derive func() string) string {
	if o.memo == nil || o.memo.of != o || o.memo.key != key {
		o.memo = &memo{of: o, key: key, value: derive()}
	}
	return o.memo.value
}

// WithoutIgnored returns the object without the fields that it leaves to others. They may differ in every render.
func (o *Object) WithoutIgnored() *Object {
	rest := *o
	for _, path := range o.Policy.Ignored {
		rest.Content, _ = path.Without(rest.Content)
	}
	return &rest
}

// ErrNoKind says that a document is not a Kubernetes object.
var ErrNoKind = errors.New("an object needs an apiVersion, such as apps/v1, and a kind")

// NewObject checks a decoded manifest and drops the fields that only a server sets.
func NewObject(decoded map[string]any) (*Object, error) {
	apiVersion, _ := decoded["apiVersion"].(string)
	kind, _ := decoded["kind"].(string)
	gv, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || gv.Version == "" || kind == "" || strings.ContainsAny(gv.Group+gv.Version, "%?# ") || strings.HasPrefix(gv.Group, ".") {
		return nil, ErrNoKind
	}
	metadata, _ := decoded["metadata"].(map[string]any)
	name, err := metadataString(metadata, "name")
	if err != nil {
		return nil, fmt.Errorf("a %s: %w", kind, err)
	}
	if name == "" {
		return nil, fmt.Errorf("a %s has no metadata.name: give it one, so that it can be found again", kind)
	}
	object := &Object{
		Ref:     kube.Ref{Group: gv.Group, Kind: kind, Name: name},
		Kind:    kube.Kind{GroupVersionKind: gv.WithKind(kind)},
		Content: maps.Clone(decoded),
	}
	metadata = maps.Clone(metadata)
	object.Content["metadata"] = metadata
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields", "selfLink"} {
		delete(metadata, field)
	}
	if err := object.check(metadata); err != nil {
		return nil, fmt.Errorf("%s %s: %w", kind, name, err)
	}
	return object, nil
}

func (o *Object) check(metadata map[string]any) (err error) {
	o.Namespace, err = metadataString(metadata, "namespace")
	if err != nil {
		return err
	}
	for _, field := range []string{"labels", "annotations"} {
		if err := checkStrings("metadata."+field, metadata[field]); err != nil {
			return err
		}
	}
	o.Policy, err = policyOf(metadata)
	if err != nil {
		return err
	}
	if o.GroupKind() == kube.Secrets.GroupKind() {
		for _, path := range o.Policy.Ignored {
			if path[0].Key == "stringData" {
				path[0].Key = "data"
			}
		}
		return o.encodeStringData()
	}
	return nil
}

func metadataString(metadata map[string]any, field string) (string, error) {
	value, ok := metadata[field].(string)
	if !ok && metadata[field] != nil {
		return "", fmt.Errorf("metadata.%s is %v, which is not a string: quote it", field, metadata[field])
	}
	problems := content.IsPathSegmentName(value)
	if len(problems) > 0 {
		return "", fmt.Errorf("metadata.%s %q %s", field, value, problems[0])
	}
	return value, nil
}

// checkStrings checks that a value is a map of strings. Its errors do not show the value,
// which may be a Secret's.
func checkStrings(path string, value any) error {
	entries, ok := value.(map[string]any)
	if !ok && value != nil {
		return fmt.Errorf("%s is not a map", path)
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, ok := entries[key].(string); !ok && entries[key] != nil {
			return fmt.Errorf("%s[%q] is not a string: quote it", path, key)
		}
	}
	return nil
}

// encodeStringData does what the server would. Left to the server, Segue would
// own stringData, which is never stored, and not notice edits to data.
func (o *Object) encodeStringData() error {
	data := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		if err := checkStrings(field, o.Content[field]); err != nil {
			return err
		}
		entries, _ := o.Content[field].(map[string]any)
		for key, value := range entries {
			text, _ := value.(string)
			if field == "stringData" {
				text = base64.StdEncoding.EncodeToString([]byte(text))
			}
			data[key] = text
		}
		delete(o.Content, field)
	}
	if len(data) > 0 {
		o.Content["data"] = data
	}
	return nil
}

// ResolveMapping sets the object's kind, as the cluster serves it, and its namespace.
func (o *Object) ResolveMapping(kind kube.Kind, mode v1alpha1.NamespaceMode, facadeNamespace string) error {
	explicit := mode == v1alpha1.NamespaceModeExplicit
	metadata, _ := o.Content["metadata"].(map[string]any)
	o.Kind = kind
	switch {
	case !kind.Namespaced && !explicit:
		return fmt.Errorf("%s %s is cluster-scoped: set the Composition's namespaceMode to explicit", kind.Kind, o.Name)
	case !kind.Namespaced:
		o.Namespace = ""
		delete(metadata, "namespace")
		return nil
	case !explicit || o.Namespace == "":
		o.Namespace = facadeNamespace
	}
	if o.Namespace == "" {
		return fmt.Errorf("%s %s needs a metadata.namespace, since the facade has none", kind.Kind, o.Name)
	}
	metadata["namespace"] = o.Namespace
	return nil
}

// Annotate sets an annotation.
func (o *Object) Annotate(key, value string) {
	metadata, _ := o.Content["metadata"].(map[string]any)
	earlier, _ := metadata["annotations"].(map[string]any)
	annotations := make(map[string]any, len(earlier)+1)
	maps.Copy(annotations, earlier)
	annotations[key] = value
	metadata["annotations"] = annotations
	o.memo = nil
}

// Bare returns a copy of the object with only its identity and, if it is to be kept, the
// on-delete annotation.
func (o *Object) Bare() *Object {
	metadata := map[string]any{"name": o.Name}
	if o.Namespace != "" {
		metadata["namespace"] = o.Namespace
	}
	bare := &Object{
		Ref: o.Ref, Kind: o.Kind, Policy: o.Policy,
		Content: map[string]any{"apiVersion": o.Content["apiVersion"], "kind": o.Content["kind"], "metadata": metadata},
	}
	if o.Policy.Keep {
		bare.Annotate(v1alpha1.AnnotationOnDelete, Keep)
	}
	return bare
}

// TTL returns how long after it has finished a Job is removed, if it is.
func (o *Object) TTL() (time.Duration, bool) {
	spec, _ := o.Content["spec"].(map[string]any)
	seconds, ok := spec["ttlSecondsAfterFinished"].(int64)
	return time.Duration(seconds) * time.Second, ok && o.GroupKind() == kube.Jobs.GroupKind()
}

// Defines says whether the object is the CRD of a kind.
func (o *Object) Defines(kind schema.GroupKind) bool {
	return o.GroupKind() == kube.CRDs.GroupKind() && DefinedBy(o.Content) == kind
}

// DefinedBy returns the kind that a CRD defines.
func DefinedBy(crd map[string]any) schema.GroupKind {
	spec, _ := crd["spec"].(map[string]any)
	names, _ := spec["names"].(map[string]any)
	group, _ := spec["group"].(string)
	kind, _ := names["kind"].(string)
	return schema.GroupKind{Group: group, Kind: kind}
}
