package manifest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/spelling"
)

// Keep is the value of the on-delete annotation.
const Keep = "keep"

const helmResourcePolicy = "helm.sh/resource-policy"

// Mode says how a child is applied.
type Mode string

// The values of the apply annotation.
const (
	// Always keeps the child as it is rendered.
	Always Mode = ""
	// Once creates the child and never updates it.
	Once Mode = "once"
	// Fill creates the child, and then only adds the keys that it lacks.
	Fill Mode = "fill"
	// Shared creates the object if it is absent, and then only reads it. It is no child.
	Shared Mode = "shared"
	// Replace deletes the child and creates it again when an immutable field changes.
	Replace Mode = "replace"
)

// Policy is what a child's annotations ask of Segue.
type Policy struct {
	Mode Mode
	// Keep says that the child is released where it would be deleted.
	Keep bool
	// Ignored lists the fields that are set at creation and then left to others.
	Ignored []fieldpath.Path
	// ReadyIf is the child's own readiness rule, or empty.
	ReadyIf string
}

// KeepsLiveValues says whether the values of an existing object win over its manifest's. The
// manifest may then differ between renders, and adopting the object leaves its content alone.
// Every package asks this, and not the Mode, so a new mode of that sort is added here.
func (p Policy) KeepsLiveValues() bool { return p.Mode == Once || p.Mode == Fill || p.Mode == Shared }

// policyKeys lists the annotations of a Policy, each with the edit distance up to which
// another name counts as a typo for it. Short names get less, since they are close to
// other words.
var policyKeys = []struct {
	key      string
	maxEdits int
}{
	{v1alpha1.AnnotationOnDelete, 2}, {v1alpha1.AnnotationIgnoreFields, 2}, {v1alpha1.AnnotationApply, 1}, {v1alpha1.AnnotationReadyIf, 1},
}

// prefixMaxEdits is large enough to catch the API group written for the annotation prefix,
// and too small to match a subdomain of either.
const prefixMaxEdits = 2

// policyKeyFor returns the Policy annotation that a key is, or is a typo for. It returns
// "" for any other key, even with Segue's prefix, since templates copy such keys from
// facades and live objects.
func policyKeyFor(key string) string {
	prefix, name, _ := strings.Cut(key, "/")
	ownPrefix, _, _ := strings.Cut(v1alpha1.AnnotationOnDelete, "/")
	if !near(prefix, ownPrefix, prefixMaxEdits) {
		return ""
	}
	for _, known := range policyKeys {
		_, own, _ := strings.Cut(known.key, "/")
		if near(name, own, known.maxEdits) {
			return known.key
		}
	}
	return ""
}

// near says whether two names are within an edit distance. It compares their lengths
// first, which is cheaper.
func near(a, b string, maxEdits int) bool {
	return a == b || max(len(a)-len(b), len(b)-len(a)) <= maxEdits && spelling.Distance(a, b) <= maxEdits
}

// checkPolicyKeys refuses a Policy annotation that is misspelt or written as a label,
// since it would have no effect.
func checkPolicyKeys(labels, annotations map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		known := policyKeyFor(key)
		if known != "" && known != key {
			return fmt.Errorf("the annotation %q has no effect (did you mean %s?)", key, known)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		known := policyKeyFor(key)
		if known != "" {
			return fmt.Errorf("the label %q has no effect (did you mean the annotation %s?)", key, known)
		}
	}
	return nil
}

// policyOf reads the Policy from an object's metadata. It refuses misspelt keys and
// unknown values, since ignoring a misspelt "keep" would let the object be deleted.
func policyOf(metadata map[string]any) (Policy, error) {
	labels, _ := metadata["labels"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	if err := checkPolicyKeys(labels, annotations); err != nil {
		return Policy{}, err
	}
	if value, ok := annotations[v1alpha1.AnnotationOnDelete]; ok && value != Keep {
		return Policy{}, fmt.Errorf("the annotation %s is %q: write %s, or leave the annotation out", v1alpha1.AnnotationOnDelete, value, Keep)
	}
	text := func(key string) string { value, _ := annotations[key].(string); return value }
	policy := Policy{
		Mode:    Mode(text(v1alpha1.AnnotationApply)),
		Keep:    text(v1alpha1.AnnotationOnDelete) == Keep || helmKeeps(text(helmResourcePolicy)),
		ReadyIf: strings.TrimSpace(text(v1alpha1.AnnotationReadyIf)),
	}
	if !slices.Contains([]Mode{Always, Once, Fill, Shared, Replace}, policy.Mode) {
		return Policy{}, fmt.Errorf("the annotation %s is %q: write once, fill, shared or replace, or leave the annotation out", v1alpha1.AnnotationApply, policy.Mode)
	}
	var err error
	policy.Ignored, err = parseIgnored(text(v1alpha1.AnnotationIgnoreFields))
	if err != nil {
		return Policy{}, fmt.Errorf("the annotation %s: %w", v1alpha1.AnnotationIgnoreFields, err)
	}
	return policy, nil
}

// parseIgnored refuses the fields that identify a child or mark it as Segue's.
func parseIgnored(text string) ([]fieldpath.Path, error) {
	paths, err := fieldpath.ParseList(text)
	for _, path := range paths {
		oneKey := len(path) == 3 && (path[1].Key == "labels" || path[1].Key == "annotations") &&
			!strings.HasPrefix(path[2].Key, "compositions.google.com/") && !strings.HasPrefix(path[2].Key, "applyset.kubernetes.io/")
		top := path[0].Key
		if top == "apiVersion" || top == "kind" || top == "metadata" && !oneKey {
			return nil, fmt.Errorf(`%s cannot be ignored: of the metadata, name single labels and annotations of your own, as in metadata.labels["a"]`, path)
		}
	}
	return paths, err
}

// helmKeeps reads the annotation as Helm does.
func helmKeeps(policy string) bool { return strings.EqualFold(strings.TrimSpace(policy), Keep) }

// Kept says whether a live object asks never to be deleted. Someone may have set
// the annotation by hand, unchecked, so any value counts, as does a misspelt key or a label.
func Kept(object *kube.Object) bool {
	for _, entries := range []map[string]string{object.GetAnnotations(), object.GetLabels()} {
		for key, value := range entries {
			if value != "" && policyKeyFor(key) == v1alpha1.AnnotationOnDelete {
				return true
			}
		}
	}
	return helmKeeps(object.Annotation(helmResourcePolicy))
}

// LivePolicy returns what a live child's annotations say of its mode and its readiness.
func LivePolicy(live *kube.Object) Policy {
	return Policy{Mode: Mode(live.Annotation(v1alpha1.AnnotationApply)), ReadyIf: strings.TrimSpace(live.Annotation(v1alpha1.AnnotationReadyIf))}
}

// Protected says whether an object has the label that refuses its deletion. Whoever misspells
// the value wants the object to stay, so every value but "false" counts.
func Protected(object *kube.Object) bool {
	value, labelled := object.GetLabels()[v1alpha1.LabelProtected]
	return labelled && value != "false"
}

// dataKinds holds the built-in kinds whose deletion may lose data.
var dataKinds = []schema.GroupKind{
	{Kind: "PersistentVolumeClaim"}, {Kind: "PersistentVolume"}, {Group: "apps", Kind: "StatefulSet"},
	kube.Secrets.GroupKind(), kube.Namespaces.GroupKind(), kube.CRDs.GroupKind(),
}

// MayHoldData says whether deleting an object may lose what its manifest cannot bring back.
func MayHoldData(kind schema.GroupKind, policy Policy) bool {
	return policy.KeepsLiveValues() || slices.Contains(dataKinds, kind) || !kube.IsBuiltIn(kind)
}
