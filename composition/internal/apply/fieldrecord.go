package apply

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// A restore drops managedFields, and nothing else would tell the fields that Segue has applied
// from those of others. So the digest annotation ends in a record of them: a dot, and a
// checksum of each field's path.
//
// A manifest does not show which fields are a list's key. So an item is recorded under its index,
// with each of its single values, and is looked up by the key that managedFields show later.

// maxRecorded keeps the annotation under 3 KB. The fields nearest to the top are recorded.
const maxRecorded = 512

// DigestOf returns the digest of the manifest that was last applied to an object, or "".
func DigestOf(live *kube.Object) string {
	digest, _, _ := strings.Cut(live.Annotation(v1alpha1.AnnotationDigest), ".")
	return digest
}

// checksum identifies a path. That of the top of an object is zero.
type checksum uint32

func (c checksum) then(step string) checksum {
	return checksum(crc32.Update(uint32(c), crc32.IEEETable, []byte("\x00"+step)))
}

// field leads to a field of a map. An empty one has a checksum of its own, so that a placeholder
// does not count as Segue's once someone has filled it in.
func (c checksum) field(name string, empty bool) checksum {
	if empty {
		name += "\x00"
	}
	return c.then(name)
}

// index leads to an item of a list of maps.
func (c checksum) index(i int) checksum { return c.then(fmt.Sprint("[", i, "]")) }

// value stands for the value of an item's field, or without a name for an item that is no map.
func (c checksum) value(name string, value any) checksum { return c.then(fmt.Sprint(name, "=", value)) }

// encodeRecord returns the record of a manifest, as the annotation has it.
func encodeRecord(content map[string]any) string {
	var encoded []byte
	for _, sum := range checksums(content, maxRecorded) {
		encoded = binary.BigEndian.AppendUint32(encoded, uint32(sum))
	}
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// checksums returns those of a manifest's paths, level by level, up to a limit.
func checksums(content map[string]any, limit int) []checksum {
	// These say what the object is, and no manager has them.
	content = kube.Merge(content, map[string]any{"apiVersion": nil, "kind": nil, "metadata": map[string]any{"name": nil, "namespace": nil}})
	nodes := []node{{value: content}}
	var sums []checksum
	for i := 0; i < len(nodes) && len(sums) < limit; i++ {
		children := nodes[i].children()
		if nodes[i].isItem && len(sums)+len(children) > limit {
			break // half of an item's key could be taken for another item's
		}
		nodes = append(nodes, children...)
		for _, child := range children {
			sums = append(sums, child.sum)
		}
	}
	return sums[:min(len(sums), limit)]
}

// node is a value of a manifest, with the checksum of its path.
type node struct {
	sum    checksum
	value  any
	isItem bool
}

func (n node) children() []node {
	var children []node
	switch value := n.value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			inner := value[name]
			children = append(children, node{sum: n.sum.field(name, isEmpty(inner)), value: inner})
			if n.isItem && inner != nil && !isMap(inner) && !isList(inner) {
				children = append(children, node{sum: n.sum.value(name, inner)})
			}
		}
	case []any:
		for i, item := range value {
			if isMap(item) {
				children = append(children, node{sum: n.sum.index(i), value: item, isItem: true})
			} else {
				children = append(children, node{sum: n.sum.value("", item)})
			}
		}
	}
	return children
}

// fieldRecord is the record of one manifest, as seen from one of its paths.
type fieldRecord struct {
	sums map[checksum]bool
	at   checksum
	// applied says that the manifest has been applied, so that the live object has its items.
	applied bool
}

// fieldRecords holds the records that have one place of a live object. It is empty where
// the value is not Segue's.
type fieldRecords []fieldRecord

// lastApplied returns the record in an object's annotation. It has no fields if there is none.
func lastApplied(live *kube.Object) fieldRecords {
	_, text, _ := strings.Cut(live.Annotation(v1alpha1.AnnotationDigest), ".")
	encoded, err := base64.RawURLEncoding.DecodeString(text)
	record := fieldRecord{sums: map[checksum]bool{}, applied: true}
	for ; err == nil && len(encoded) >= 4; encoded = encoded[4:] {
		record.sums[checksum(binary.BigEndian.Uint32(encoded))] = true
	}
	return fieldRecords{record}
}

// recordOf returns the record of all of a manifest's fields.
func recordOf(content map[string]any, applied bool) fieldRecord {
	record := fieldRecord{sums: map[checksum]bool{}, applied: applied}
	for _, sum := range checksums(content, math.MaxInt) {
		record.sums[sum] = true
	}
	return record
}

// has says whether a record has the field at a path of a live object.
func (r fieldRecords) has(live map[string]any, managed managers, path fieldpath.Path) bool {
	var value any = live
	for _, step := range path {
		if step.InList {
			items, _ := value.([]any)
			names, _ := managed.listKeys()
			value = items[step.Index]
			r, managed = r.item(items, step.Index, names), managed.at(managed.item(value))
		} else {
			fields, _ := value.(map[string]any)
			value = fields[step.Key]
			r, managed = r.field(step.Key, value), managed.at("f:"+step.Key)
		}
	}
	return len(r) > 0
}

// follow takes one step in each record, and returns those that have the new path.
func (r fieldRecords) follow(step func(checksum) checksum) fieldRecords {
	var next fieldRecords
	for _, record := range r {
		record.at = step(record.at)
		if record.sums[record.at] {
			next = append(next, record)
		}
	}
	return next
}

func (r fieldRecords) field(name string, value any) fieldRecords {
	return r.follow(func(at checksum) checksum { return at.field(name, isEmpty(value)) })
}

func (r fieldRecords) index(i int) fieldRecords {
	return r.follow(func(at checksum) checksum { return at.index(i) })
}

// item follows an item of a live list, whose key consists of the named fields.
func (r fieldRecords) item(live []any, index int, names []string) fieldRecords {
	if !isMap(live[index]) {
		return r.follow(func(at checksum) checksum { return at.value("", live[index]) })
	}
	var next fieldRecords
	for _, list := range r {
		for i := 0; list.sums[list.at.index(i)]; i++ {
			item := list
			item.at = list.at.index(i)
			if item.isItem(live, index, names) {
				next = append(next, item)
			}
		}
	}
	return next
}

// isItem says whether a recorded item is a certain one of a live list. If the manifest has left
// a part of the key to an unknown default, it must be the only one that fits.
func (r fieldRecord) isItem(live []any, index int, names []string) bool {
	fits, certain := r.fitsKey(live[index], names)
	if !fits || certain {
		return fits
	}
	for i, other := range live {
		otherFits, _ := r.fitsKey(other, names)
		if otherFits && i != index {
			return false
		}
	}
	return r.applied
}

// fitsKey compares a live item's key with the parts of it that a recorded item has. certain
// says that no part is in doubt.
func (r fieldRecord) fitsKey(item any, names []string) (fits, certain bool) {
	fields, _ := item.(map[string]any)
	certain = true
	for _, name := range names {
		switch {
		case r.sums[r.at.value(name, fields[name])]:
			fits = true
		case r.sums[r.at.field(name, false)]:
			return false, false
		case name == "protocol" && fields[name] == "TCP":
			// Every built-in list of ports has this default.
		default:
			certain = false
		}
	}
	return fits, certain
}
