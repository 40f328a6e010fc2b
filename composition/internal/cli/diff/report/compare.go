package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/plan"
	"github.com/segue-project/segue/composition/internal/redact"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Unknown stands in for a value that only the real apply will tell.
const Unknown = "(known after apply)"

// changed follows a hidden value that differs from the one before it.
const changed = " (changed)"

// unshown is a merge patch that removes what the server and Segue keep for
// themselves. kubectl's annotation is a copy of the object, a Secret's too.
var unshown = map[string]any{
	"status": nil,
	"metadata": map[string]any{
		"uid": nil, "resourceVersion": nil, "generation": nil, "creationTimestamp": nil, "managedFields": nil,
		"labels": map[string]any{plan.MemberLabel: nil, v1alpha1.LabelStage: nil, v1alpha1.LabelShard: nil},
		"annotations": map[string]any{
			v1alpha1.AnnotationDigest: nil, v1alpha1.AnnotationOwner: nil, v1alpha1.AnnotationDepth: nil,
			v1alpha1.AnnotationTakenOver: nil, corev1.LastAppliedConfigAnnotation: nil,
		},
	},
}

// visible returns the part of an object in which a difference is a change.
func visible(object map[string]any) map[string]any {
	if object == nil {
		return nil
	}
	object = kube.Merge(object, unshown)
	metadata, _ := object["metadata"].(map[string]any)
	finalizers, _ := metadata["finalizers"].([]any)
	metadata["finalizers"] = slices.DeleteFunc(slices.Clone(finalizers), func(f any) bool { return f == v1alpha1.Finalizer })
	for _, field := range []string{"labels", "annotations", "finalizers"} {
		if reflect.ValueOf(metadata[field]).Len() == 0 {
			delete(metadata, field)
		}
	}
	return object
}

// Same says whether two forms of an object differ in nothing that is shown.
func Same(a, b map[string]any) bool { return reflect.DeepEqual(visible(a), visible(b)) }

// Masking says what must not be shown.
type Masking struct {
	Secrets *redact.Secrets
	// Old says that any text which the object has now may be a Secret's.
	Old bool
}

// Describe fills in how an object changes. before is nil for a new one.
func (c *Change) Describe(before, after map[string]any, masking Masking) {
	before, after = visible(before), visible(after)
	shownBefore, shownAfter := masking.Secrets.Value(before), masking.Secrets.Value(after)
	if before == nil {
		var essence strings.Builder
		differences(nil, map[string]any{}, shownAfter, func(path fieldpath.Path, _, to any) { fmt.Fprintf(&essence, "%s %s\n", path, compact(to)) })
		c.Diff, c.essence = unified(nil, shownAfter), essence.String()
		return
	}
	shownBefore, shownAfter = contrast(before, after, shownBefore, shownAfter, masking)
	var essence strings.Builder
	differences(nil, shownBefore, shownAfter, func(path fieldpath.Path, from, to any) {
		c.Fields = append(c.Fields, path.String())
		old, next := trimShared(compact(from), compact(to))
		fmt.Fprintf(&essence, "%s %s %s\n", path, old, next)
	})
	c.Diff, c.essence = unified(shownBefore, shownAfter), essence.String()
}

// contrast makes the masked forms of two values differ where the real ones do. What
// a hidden value replaces is hidden too, since it may be the Secret's last value.
func contrast(before, after, shownBefore, shownAfter any, masking Masking) (any, any) {
	if reflect.DeepEqual(before, after) {
		return shownBefore, shownAfter
	}
	switch from := shownBefore.(type) {
	case map[string]any:
		to, _ := shownAfter.(map[string]any)
		realFrom, _ := before.(map[string]any)
		realTo, _ := after.(map[string]any)
		for key := range realFrom {
			shown := masking.Secrets.Text(key)
			old, next := contrast(realFrom[key], realTo[key], from[shown], to[shown], masking)
			from[shown] = old
			if next != nil {
				to[shown] = next
			}
		}
	case []any:
		to, _ := shownAfter.([]any)
		realFrom, _ := before.([]any)
		realTo, _ := after.([]any)
		for i := range min(len(from), len(realFrom)) {
			at := Counterpart(realFrom, i, realTo)
			if at >= 0 && at < len(to) {
				from[i], to[at] = contrast(realFrom[i], realTo[at], from[i], to[at], masking)
			} else {
				from[i], _ = contrast(realFrom[i], nil, from[i], nil, masking)
			}
		}
	case string:
		to, isText := shownAfter.(string)
		if from == before && (masking.Old || strings.Contains(to, redact.Redacted)) {
			from = redact.Redacted
		}
		if isText && from == to {
			return from, to + changed
		}
		return from, shownAfter
	}
	return shownBefore, shownAfter
}

// Counterpart finds the item of another list that stands for a list's item: the one
// of the same name, or else in the same place. It returns -1 if there is none.
func Counterpart(items []any, index int, others []any) int {
	name := func(item any) string {
		fields, _ := item.(map[string]any)
		text, _ := fields["name"].(string)
		return text
	}
	wanted := name(items[index])
	if wanted != "" && (index >= len(others) || name(others[index]) != wanted) {
		return slices.IndexFunc(others, func(other any) bool { return name(other) == wanted })
	}
	if index < len(others) {
		return index
	}
	return -1
}

// differences visits the places where two values differ.
func differences(at fieldpath.Path, from, to any, visit func(path fieldpath.Path, from, to any)) {
	fromFields, fromMap := from.(map[string]any)
	toFields, toMap := to.(map[string]any)
	fromItems, fromList := from.([]any)
	toItems, toList := to.([]any)
	switch {
	case reflect.DeepEqual(from, to):
	case (fromMap || from == nil) && (toMap || to == nil) && len(fromFields)+len(toFields) > 0:
		keys := slices.AppendSeq(slices.Collect(maps.Keys(fromFields)), maps.Keys(toFields))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			differences(at.Key(key), fromFields[key], toFields[key], visit)
		}
	case fromList && toList:
		matched := map[int]bool{}
		for i, item := range toItems {
			var old any
			j := Counterpart(toItems, i, fromItems)
			if j >= 0 {
				old, matched[j] = fromItems[j], true
			}
			differences(at.Index(i), old, item, visit)
		}
		for i, item := range fromItems {
			if !matched[i] {
				visit(at.Index(i), item, nil)
			}
		}
		if len(matched) == len(fromItems) && len(matched) == len(toItems) && reordered(fromItems, toItems) {
			visit(at, nil, "reordered")
		}
	default:
		visit(at, from, to)
	}
}

func reordered(from, to []any) bool {
	for i := range to {
		if Counterpart(to, i, from) != i {
			return true
		}
	}
	return false
}

func compact(value any) string {
	encoded, _ := json.Marshal(value) // decoded JSON always encodes
	return string(encoded)
}

var token = regexp.MustCompile(`(?s)[\pL\pN.]+|.`)

// trimShared drops the words with which both texts begin and end.
func trimShared(a, b string) (string, string) {
	x, y := token.FindAllString(a, -1), token.FindAllString(b, -1)
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	return strings.Join(x, ""), strings.Join(y, "")
}

func unified(before, after any) string {
	lines := func(value any) []string {
		if value == nil {
			return nil
		}
		text, _ := yaml.Marshal(value) // decoded JSON always encodes
		return slices.Collect(strings.Lines(string(text)))
	}
	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(before), B: lines(after), Context: 3}) // it writes to memory
	return diff
}
