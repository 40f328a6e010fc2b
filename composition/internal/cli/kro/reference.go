package kro

import (
	"fmt"

	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// This file has the code by which Segue reads what kro knows by a resource's id.

// indexAnnotation holds an object's position in its collection. A stage passes its objects on
// in the order of applying, whereas kro keeps the order of forEach.
const indexAnnotation = "compositions.google.com/index"

// objectCode gives the object of a resource that is no collection.
func (r *resource) objectCode(optional bool) string {
	mark := ""
	if optional && len(r.when) > 0 {
		mark = "?"
	}
	if r.isExternal() {
		return "values." + mark + r.valuesKey + "." + objectKey
	}
	return "stages." + r.ID + "[" + mark + "0]"
}

// unorderedCode gives a list that is as long as a collection.
func (r *resource) unorderedCode() string {
	if r.isExternal() {
		return "values." + r.valuesKey
	}
	return "stages." + r.ID
}

// listCode gives the objects of a collection, in kro's order.
func (r *resource) listCode() string {
	if r.isExternal() {
		return r.unorderedCode() + ".map(o, o." + objectKey + ")"
	}
	return r.unorderedCode() + `.sortBy(o, int(o.metadata.annotations["` + indexAnnotation + `"]))`
}

// includedCode is the condition that the resource is not excluded.
func (r *resource) includedCode() string {
	switch {
	case r.isExternal():
		return "has(values." + r.valuesKey + ")"
	case r.isCollection():
		// An excluded collection has no objects, but so may one that is included.
		return enclose(allOf(r.when...), operators.LogicalAnd)
	default:
		return "size(stages." + r.ID + ") > 0"
	}
}

// bytesFields names the map of a kind whose values are base64 text to Segue, and bytes to kro.
var bytesFields = map[schema.GroupKind]string{{Kind: "Secret"}: "data", {Kind: "ConfigMap"}: "binaryData"}

// mayReadBytes says whether steps from the resource's object may lead to what kro has as bytes.
// A whole ConfigMap does not count, since few have binary data and the code for it is long.
func (r *resource) mayReadBytes(steps []step) bool {
	field := bytesFields[r.kind.GroupKind()]
	if len(steps) == 0 || steps[0].key == "" {
		return field == "data"
	}
	return steps[0].key == field
}

// decode returns code for an object of the resource, with bytes in the place of base64 text.
func (r *resource) decode(object string) string {
	const format = "%s.transformMap(k, v, k == %q ? dyn(v.transformMap(name, text, base64.decode(text))) : v)"
	return fmt.Sprintf(format, object, bytesFields[r.kind.GroupKind()])
}

// decodeEach is decode for the list of a collection.
func (r *resource) decodeEach(list string) string {
	if !r.mayReadBytes(nil) {
		return list
	}
	return list + ".map(o, " + r.decode("o") + ")"
}

// timestampConversion returns the function that gives a field of any object the type that it has
// in kro, or "" if it needs none.
func timestampConversion(steps []step) string {
	if len(steps) == 2 && startsWith(steps, "metadata", "creationTimestamp") {
		return "timestamp"
	}
	return ""
}
