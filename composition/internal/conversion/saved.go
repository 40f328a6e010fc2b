package conversion

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
)

// A facade's annotation holds a delta for each version whose spec the rules alone would not give
// back. This is a stored format. Anyone who can write the facade can write it too, so the result
// is validated before it is rendered.

// delta leads from the value that the rules give to the one that was there. It is for an object,
// for a list, or for any value as a whole.
type delta struct {
	// Fields is for an object. Created says that the rules gave no object at all.
	Fields  map[string]*delta `json:"fields,omitempty"`
	Created bool              `json:"created,omitempty"`
	// Items is for a list.
	Items []itemDelta `json:"items,omitempty"`
	// Instead is a digest of what the rules gave. The value is restored only while they still give
	// that. Otherwise someone has changed its counterpart, and that change wins.
	Instead string `json:"instead,omitempty"`
	Value   any    `json:"value,omitempty"`
	Unset   bool   `json:"unset,omitempty"`
	// Failed lists, in the delta of a whole spec, the fields whose rules have failed.
	Failed []Path `json:"failed,omitempty"`
}

// itemDelta finds its item by ID, so that it follows one that has moved.
type itemDelta struct {
	Index int    `json:"index"`
	ID    string `json:"id"`
	Delta *delta `json:"delta"`
}

// optional is the value of a field that may be unset, which is not the same as null.
type optional struct {
	value any
	set   bool
}

func fieldOf(object map[string]any, key string) optional {
	value, set := object[key]
	return optional{value, set}
}

func (o optional) digest() string {
	if !o.set {
		return "unset"
	}
	return kube.Digest(o.value)[:12]
}

// identify goes by an item's name, as Kubernetes does for most lists, or else by all of it.
func identify(item any) string {
	if fields, ok := item.(map[string]any); ok && fields["name"] != nil {
		item = fields["name"]
	}
	return optional{item, true}.digest()
}

// diff returns nil if the rules have given the value that was there.
func diff(was, given optional) *delta {
	if was.set == given.set && reflect.DeepEqual(was.value, given.value) {
		return nil
	}
	wasFields, wasObject := was.value.(map[string]any)
	givenFields, givenObject := given.value.(map[string]any)
	wasItems, _ := was.value.([]any)
	givenItems, _ := given.value.([]any)
	switch {
	case wasObject && (givenObject || !given.set):
		d := &delta{Fields: map[string]*delta{}, Created: !given.set}
		for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(wasFields)), maps.Keys(givenFields)) {
			if d.Fields[key] == nil {
				d.Fields[key] = diff(fieldOf(wasFields, key), fieldOf(givenFields, key))
			}
		}
		maps.DeleteFunc(d.Fields, func(_ string, inner *delta) bool { return inner == nil })
		return d
	case len(wasItems) > 0 && len(wasItems) == len(givenItems):
		d := &delta{}
		for i, item := range givenItems {
			if inner := diff(optional{wasItems[i], true}, optional{item, true}); inner != nil {
				d.Items = append(d.Items, itemDelta{Index: i, ID: identify(item), Delta: inner})
			}
		}
		return d
	}
	return &delta{Instead: given.digest(), Value: was.value, Unset: !was.set}
}

// withoutDefaults forgets that fields were unset which the API server would have set. read is the value
// with its defaults.
func (d *delta) withoutDefaults(read optional) *delta {
	if d == nil || d.Unset && read.set {
		return nil
	}
	fields, _ := read.value.(map[string]any)
	for key, inner := range d.Fields {
		if inner.withoutDefaults(fieldOf(fields, key)) == nil {
			delete(d.Fields, key)
		}
	}
	items, _ := read.value.([]any)
	d.Items = slices.DeleteFunc(d.Items, func(item itemDelta) bool { return item.Delta.withoutDefaults(optional{items[item.Index], true}) == nil })
	if len(d.Fields)+len(d.Items) == 0 && !d.Created && d.Instead == "" {
		return nil
	}
	return d
}

// restoreSpec returns the restored fields whose rules had failed. For any other such field, someone has
// set its counterpart since.
func (d *delta) restoreSpec(object map[string]any) (unconverted []Path) {
	if d == nil {
		return nil
	}
	digest := func(path Path) string {
		value, set, _ := unstructured.NestedFieldNoCopy(object, path...)
		return optional{value, set}.digest()
	}
	given := make([]string, len(d.Failed))
	for i, path := range d.Failed {
		given[i] = digest(path)
	}
	d.restoreIn(object, "spec")
	for i, path := range d.Failed {
		if digest(path) != given[i] {
			unconverted = append(unconverted, path)
		}
	}
	return unconverted
}

func (d *delta) restoreIn(object map[string]any, key string) {
	if restored := d.restore(fieldOf(object, key)); restored.set {
		object[key] = restored.value
	} else {
		delete(object, key)
	}
}

// restore may change the value that it is given.
func (d *delta) restore(given optional) optional {
	switch {
	case d == nil:
		return given
	case d.Instead != "" && d.Instead == given.digest():
		return optional{d.Value, !d.Unset}
	case d.Created && !given.set:
		given = optional{map[string]any{}, true}
	}
	switch value := given.value.(type) {
	case map[string]any:
		for key, inner := range d.Fields {
			inner.restoreIn(value, key)
		}
	case []any:
		d.restoreItems(value)
	}
	return given
}

func (d *delta) restoreItems(items []any) {
	places := map[string][]int{}
	for i, item := range items {
		id := identify(item)
		places[id] = append(places[id], i)
	}
	for _, item := range d.Items {
		if free := places[item.ID]; len(free) > 0 {
			at, found := slices.BinarySearch(free, item.Index)
			if !found {
				at = 0
			}
			items[free[at]] = item.Delta.restore(optional{items[free[at]], true}).value
			places[item.ID] = slices.Delete(free, at, at+1)
		}
	}
}

// savedIn returns an object's deltas by version. It takes an annotation that it cannot read for none.
func savedIn(object map[string]any) map[string]*delta {
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	var saved map[string]*delta
	if text, ok := annotations[v1alpha1.AnnotationConversionData].(string); !ok || json.Unmarshal([]byte(text), &saved) != nil || saved == nil {
		return map[string]*delta{}
	}
	return saved
}

// withSaved returns metadata that has the deltas, and no others.
func withSaved(original any, saved map[string]*delta) (any, error) {
	metadata, _ := original.(map[string]any)
	before, _ := metadata["annotations"].(map[string]any)
	if len(saved) == 0 && before[v1alpha1.AnnotationConversionData] == nil {
		return original, nil
	}
	changed, annotations := map[string]any{}, map[string]any{}
	maps.Copy(changed, metadata)
	maps.Copy(annotations, before)
	changed["annotations"] = annotations
	delete(annotations, v1alpha1.AnnotationConversionData)
	if len(saved) > 0 {
		encoded, _ := json.Marshal(saved) // decoded JSON always encodes
		annotations[v1alpha1.AnnotationConversionData] = string(encoded)
	} else if len(annotations) == 0 {
		delete(changed, "annotations")
	}
	size := 0
	for key, value := range annotations {
		text, _ := value.(string)
		size += len(key) + len(text)
	}
	if size > validation.TotalAnnotationSizeLimitB {
		return nil, fmt.Errorf("the fields that the other version lacks do not fit into the %d KiB of annotations: make them smaller", validation.TotalAnnotationSizeLimitB>>10)
	}
	return changed, nil
}
