package crdschema

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// maxNamed is how many facades a message names for one field.
const maxNamed = 3

// Break is a change to one field that facades stand in the way of.
type Break struct {
	// Path is the field, as the annotation that allows the change names it.
	Path string
	// What completes a sentence that begins with the path.
	What string
	// Facades are those in the way, by name.
	Facades []*kube.Object
	// Precaution says that none of them would be harmed as it is now.
	Precaution bool
	// Final says that no annotation allows the change.
	Final bool
}

// Breaks is the refusal of an edit, in the order of the paths.
type Breaks []Break

// Allowed returns the paths that an object's annotation allows breaking changes at.
func Allowed(annotations map[string]string) []string {
	paths := strings.Split(annotations[v1alpha1.AnnotationAllowBreakingChanges], ",")
	for i, path := range paths {
		paths[i] = strings.TrimSpace(path)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// Abandonment is the refusal to leave a CRD's facades without their Composition.
// It is empty if there are none.
func Abandonment(path, crd string, facades []*kube.Object) Breaks {
	if len(facades) == 0 {
		return nil
	}
	return Breaks{{Path: path, What: "would leave the facades of " + crd + " without a Composition", Facades: byName(facades)}}
}

// Named returns the facades that the message names. The refusal holds until one of them
// changes, so only those need to be watched.
func (b Breaks) Named() []*kube.Object {
	var named []*kube.Object
	for _, each := range b {
		named = append(named, each.named()...)
	}
	return named
}

func (b Break) named() []*kube.Object { return b.Facades[:min(len(b.Facades), maxNamed)] }

// Error gives the remedy first, since a long message is cut short. It counts no
// facades, so that it does not change with each new one.
func (b Breaks) Error() string {
	paths, details := make([]string, len(b)), make([]string, len(b))
	for i, each := range b {
		var names []string
		for _, facade := range each.named() {
			names = append(names, strings.TrimPrefix(facade.GetNamespace()+"/"+facade.GetName(), "/"))
		}
		if len(each.Facades) > maxNamed {
			names = append(names, "others")
		}
		relation := "which affects"
		if each.Precaution {
			relation = "which could affect"
		}
		paths[i], details[i] = each.Path, fmt.Sprintf("%s %s, %s %s", each.Path, each.What, relation, strings.Join(names, ", "))
	}
	if slices.ContainsFunc(b, func(each Break) bool { return each.Final }) {
		return "the edit is not applied, because of existing facades: correct it, or change them. " + strings.Join(details, "; ")
	}
	return fmt.Sprintf("the edit is not applied, because of existing facades: undo it, change them, or list %q in the annotation %s. %s",
		strings.Join(paths, ","), v1alpha1.AnnotationAllowBreakingChanges, strings.Join(details, "; "))
}

func byName(facades []*kube.Object) []*kube.Object {
	return slices.SortedFunc(slices.Values(facades), func(a, b *kube.Object) int {
		return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
	})
}
