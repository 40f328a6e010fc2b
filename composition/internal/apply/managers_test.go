package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
)

func TestItemsAreClaimedByTheirKeys(t *testing.T) {
	const tcp, udp = "{port: 53, protocol: TCP}", "{port: 53, protocol: UDP}"
	const north, south = "{name: a, zone: north}", "{name: a, zone: south}"
	for name, test := range map[string]struct {
		keys string
		// applied is the list before the restore, and next is the manifest's if that differs.
		applied, next, live string
		// claimed has the indexes in the live list.
		claimed []int
	}{
		"a name that is not the key": {
			keys: "path", applied: "{name: data, path: /a}", live: "{name: data, path: /b}, {name: data, path: /a}", claimed: []int{1},
		},
		"another value that is not": {keys: "port", applied: "{app: http, port: 80}", live: "{app: http, port: 80}, {app: http, port: 81}", claimed: []int{0}},
		"a value that was edited":   {keys: "port", applied: "{name: a, port: 80}", live: "{name: b, port: 80}", claimed: []int{0}},
		"half of a key":             {keys: "port protocol", applied: udp, live: tcp + ", " + udp, claimed: []int{1}},
		"halves of two keys":        {keys: "port protocol", applied: udp + ", {port: 80, protocol: TCP}", live: tcp + ", " + udp, claimed: []int{1}},
		"the default protocol":      {keys: "port protocol", applied: "{port: 53}", live: udp + ", " + tcp, claimed: []int{1}},
		"another default":           {keys: "name zone", applied: "{name: a}", live: north + ", {name: b, zone: north}", claimed: []int{0}},
		"one that is in doubt":      {keys: "name zone", applied: "{name: a}", live: north + ", " + south},
		"a new item's whole key":    {keys: "name zone", applied: north, next: south, live: north + ", " + south, claimed: []int{0, 1}},
		"half of a new item's key":  {keys: "name zone", applied: "{name: b}", next: "{name: a}", live: south},
	} {
		applied := decodeYAML(t, "{l: ["+test.applied+"]}")
		desired := Desired{Object: &manifest.Object{Content: applied}, Digest: "sum"}
		if test.next != "" {
			desired.Object.Content, desired.Digest = decodeYAML(t, "{l: ["+test.next+"]}"), "other"
		}
		live := kube.NewObject(decodeYAML(t, "{l: ["+test.live+"]}"))
		live.SetAnnotations(map[string]string{v1alpha1.AnnotationDigest: "sum." + encodeRecord(applied)})
		var keys []string
		fields := map[string]any{}
		for _, item := range live.Object["l"].([]any) {
			parts := maps.Clone(item.(map[string]any))
			maps.DeleteFunc(parts, func(name string, _ any) bool { return !slices.Contains(strings.Fields(test.keys), name) })
			text, _ := json.Marshal(parts)
			keys = append(keys, "k:"+string(text))
			fields["k:"+string(text)] = map[string]any{".": map[string]any{}}
		}
		restore := withFields(metav1.ManagedFieldsEntry{Manager: "restore", Operation: metav1.ManagedFieldsOperationUpdate}, map[string]any{"f:l": fields})

		entries, err := child{owner: Owner{manager: "segue"}, desired: desired}.claimedEntries(t.Context(), live, []metav1.ManagedFieldsEntry{restore})
		if err != nil {
			t.Fatal(err)
		}
		var claimed []int
		for i, key := range keys {
			if decodeFields(entries[1]).at("f:l").at(key) != nil {
				claimed = append(claimed, i)
			}
		}
		if !slices.Equal(claimed, test.claimed) {
			t.Errorf("%s: the items %v are claimed, want %v", name, claimed, test.claimed)
		}
	}
}

func TestReleaseEmptied(t *testing.T) {
	const item = `'k:{"name":"a"}'`
	for name, test := range map[string]struct{ fields, wanted, want string }{
		"an empty map":   {"{'f:a': {.: {}, 'f:mode': {}}}", "{a: {}}", "{'f:a': {}}"},
		"one in an item": {"{'f:l': {" + item + ": {'f:a': {'f:mode': {}}}}}", "{l: [{name: a, a: {}}]}", "{'f:l': {" + item + ": {'f:a': {}}}}"},
		"no other map":   {"{'f:a': {'f:mode': {}}, 'f:b': {'f:mode': {}}}", "{a: {hour: 1}, c: {}}", "{'f:a': {'f:mode': {}}, 'f:b': {'f:mode': {}}}"},
	} {
		fields := decodeYAML(t, test.fields)
		releaseEmptied(fields, decodeYAML(t, test.wanted))
		if !reflect.DeepEqual(fields, decodeYAML(t, test.want)) {
			t.Errorf("%s: got %v", name, fields)
		}
	}
}
