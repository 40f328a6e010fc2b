package apply

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// A restore drops managedFields, and nothing else would tell the fields that Segue has applied
// from those of others. So the digest annotation ends in a record of them: a dot, and a
// checksum of each field's path.

// maxRecorded keeps the annotation under 3 KB. The fields nearest to the top are recorded.
const maxRecorded = 512

// DigestOf returns the digest of the manifest that was last applied to an object, or "".
func DigestOf(live *kube.Object) string {
	digest, _, _ := strings.Cut(live.Annotation(v1alpha1.AnnotationDigest), ".")
	return digest
}

// fieldRecord holds the checksums of paths.
type fieldRecord map[uint32]bool

// recordedIn returns the record in an object's annotation. It is empty if there is none.
func recordedIn(live *kube.Object) fieldRecord {
	_, text, _ := strings.Cut(live.Annotation(v1alpha1.AnnotationDigest), ".")
	sums, err := base64.RawURLEncoding.DecodeString(text)
	record := fieldRecord{}
	for ; err == nil && len(sums) >= 4; sums = sums[4:] {
		record[binary.BigEndian.Uint32(sums)] = true
	}
	return record
}

// has says whether the record has the field at a path of a live object.
func (r fieldRecord) has(live map[string]any, path fieldpath.Path) bool {
	var current node
	for i, step := range path {
		value, _ := path[:i+1].Get(live)
		names := []node{current.field(step.Key, value)}
		if step.InList {
			names = current.item(value)
		}
		index := slices.IndexFunc(names, func(n node) bool { return r[n.sum] })
		if index < 0 {
			return false
		}
		current = names[index]
	}
	return true
}

// encodeRecord returns the record of a manifest, as the annotation has it.
func encodeRecord(content map[string]any) string {
	var encoded []byte
	for _, sum := range checksums(content, maxRecorded) {
		encoded = binary.BigEndian.AppendUint32(encoded, sum)
	}
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// node is a value, with the checksum of its path.
type node struct {
	sum   uint32
	value any
}

func (n node) child(step string, value any) node {
	return node{crc32.Update(n.sum, crc32.IEEETable, []byte("\x00"+step)), value}
}

// field returns a field of a map. An empty one has a checksum of its own, so that a placeholder
// does not count as Segue's once someone has filled it in.
func (n node) field(name string, value any) node {
	if isEmpty(value) {
		name += "\x00"
	}
	return n.child(name, value)
}

// item returns an item of a list under each checksum that may identify it. There is no schema
// to say what its key is, so any single value may. The first is the one to record.
func (n node) item(value any) []node {
	fields, ok := value.(map[string]any)
	if !ok {
		return []node{n.child(fmt.Sprint(value), value)}
	}
	var nodes []node
	for _, name := range append([]string{"name"}, slices.Sorted(maps.Keys(fields))...) {
		if !isEmpty(fields[name]) && !isMap(fields[name]) && !isList(fields[name]) {
			nodes = append(nodes, n.child(fmt.Sprint(name, "=", fields[name]), value))
		}
	}
	return nodes
}

// checksums returns those of a manifest's paths, level by level, up to a limit.
func checksums(content map[string]any, limit int) []uint32 {
	// These say what the object is, and no manager has them.
	content = kube.Merge(content, map[string]any{"apiVersion": nil, "kind": nil, "metadata": map[string]any{"name": nil, "namespace": nil}})
	nodes := []node{{value: content}}
	for i := 0; i < len(nodes) && len(nodes) <= limit; i++ {
		parent := nodes[i]
		switch value := parent.value.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				nodes = append(nodes, parent.field(name, value[name]))
			}
		case []any:
			for _, item := range value {
				names := parent.item(item)
				nodes = append(nodes, names[:min(len(names), 1)]...)
			}
		}
	}
	var sums []uint32
	for _, n := range nodes[1:] {
		sums = append(sums, n.sum)
	}
	return sums[:min(len(sums), limit)]
}
