package kube

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/internal/facadeschema"
	"github.com/segue-project/segue/internal/spelling"
)

// StableKinds lists the built-in kinds that a cluster serves by default, the core group last.
// The caller must not change it.
var StableKinds = sync.OnceValue(func() []schema.GroupVersionKind {
	all := slices.DeleteFunc(slices.Collect(maps.Keys(BuiltInTypes())), func(gvk schema.GroupVersionKind) bool {
		return strings.Contains(gvk.Version, "alpha") || strings.Contains(gvk.Version, "beta")
	})
	slices.SortFunc(all, func(a, b schema.GroupVersionKind) int { return strings.Compare(b.String(), a.String()) })
	return all
})

// BuiltInVersions lists the versions of a built-in kind, the preferred one first. Any other
// kind has none.
func BuiltInVersions(kind schema.GroupKind) (versions []string) {
	for known := range BuiltInTypes() {
		if known.GroupKind() == kind {
			versions = append(versions, known.Version)
		}
	}
	slices.SortFunc(versions, func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
	return versions
}

// IsClosedGroup says whether a group is Kubernetes' or Segue's, or has no dot and so cannot be a CRD's.
func IsClosedGroup(group string) bool {
	return group == v1alpha1.GroupVersion.Group || scheme.Scheme.IsGroupRegistered(group) || !strings.Contains(group, ".")
}

// CheckSpelling says why a kind does not exist, or probably does not: its group and its name
// are each within two typos of a built-in kind's. custom lists the versions that a CRD gives
// the kind. Any other kind may yet be installed, and passes.
func CheckSpelling(gvk schema.GroupVersionKind, custom []string) error {
	served := custom
	if len(served) == 0 {
		served = BuiltInVersions(gvk.GroupKind())
	}
	switch {
	case len(served) > 0 && gvk.Version == "", slices.Contains(served, gvk.Version):
		return nil
	case len(served) > 0, IsClosedGroup(gvk.Group):
		return SuggestKind(&UnknownKindError{Kind: gvk, Served: served})
	}
	for _, known := range StableKinds() {
		if spelling.Distance(gvk.Kind, known.Kind) <= 2 && spelling.Distance(gvk.Group, known.Group) <= 2 {
			return fmt.Errorf("the group %s is not built in, and has no CRD (did you mean %s in %s?)", gvk.Group, known.Kind, known.GroupVersion())
		}
	}
	return nil
}

// SuggestKind rewords an *UnknownKindError as a typo, with the nearest of Kubernetes' and
// Segue's kinds. It returns any other error unchanged.
func SuggestKind(err error) error {
	unknown, ok := errors.AsType[*UnknownKindError](err)
	if !ok {
		return err
	}
	gvk := unknown.Kind
	problem := fmt.Sprintf("there is no kind %s in %s", gvk.Kind, cmp.Or(strings.TrimSuffix(gvk.GroupVersion().String(), "/"), "the core group"))
	if len(unknown.Served) > 0 {
		return fmt.Errorf("%s: use version %s", problem, strings.Join(unknown.Served, " or "))
	}
	groups := groupsByKind()
	if name, ok := facadeschema.Nearest(gvk.Kind, slices.Sorted(maps.Keys(groups))); ok {
		return fmt.Errorf("%s (did you mean %s in %s?)", problem, name, groups[name])
	}
	return fmt.Errorf("%s: correct apiVersion and kind", problem)
}

// groupsByKind holds the group and version of each of Segue's kinds and of StableKinds.
var groupsByKind = sync.OnceValue(func() map[string]schema.GroupVersion {
	groups := map[string]schema.GroupVersion{}
	own := runtime.NewScheme()
	_ = v1alpha1.AddToScheme(own) // it cannot fail on an empty scheme
	for name := range own.KnownTypes(v1alpha1.GroupVersion) {
		if kind, isList := strings.CutSuffix(name, "List"); isList {
			groups[kind] = v1alpha1.GroupVersion
		}
	}
	for _, known := range StableKinds() {
		groups[known.Kind] = known.GroupVersion()
	}
	return groups
})
