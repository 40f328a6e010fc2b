package apply

import (
	"reflect"
	"strings"
	"testing"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

func decodeYAML(t *testing.T, text string) map[string]any {
	t.Helper()
	var content map[string]any
	if err := utilyaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

// managedObject returns an object whose fields "segue" has applied, and another manager has updated.
func managedObject(t *testing.T, content, ours, other, theirs string) *kube.Object {
	t.Helper()
	object := decodeYAML(t, content)
	object["metadata"] = map[string]any{"managedFields": []any{
		map[string]any{"manager": "segue", "operation": "Apply", "fieldsV1": decodeYAML(t, ours)},
		map[string]any{"manager": other, "operation": "Update", "fieldsV1": decodeYAML(t, theirs)},
	}}
	return kube.NewObject(object)
}

func TestMerge(t *testing.T) {
	const port80, port83 = `'k:{"port":80,"protocol":"TCP"}'`, `'k:{"port":83,"protocol":"TCP"}'`
	for name, test := range map[string]struct {
		live, ours, theirs, wanted, merged string
		// extras has a ! after one that is foreign, and a ? after one that is suspect.
		extras string
	}{
		"a changed value leaves the defaults unsuspected": {
			live: "{image: 'a:1', pull: Never}", ours: "{'f:image': {}}", wanted: "{image: 'a:2'}", merged: "{image: 'a:2', pull: Never}", extras: "pull",
		},
		"an image that becomes the latest does not": {
			live: "{image: 'a:1', pull: Never}", ours: "{'f:image': {}}", wanted: "{image: 'host:5000/a'}", merged: "{image: 'host:5000/a', pull: Never}", extras: "pull?",
		},
		"nor does another mode": {
			live: "{type: Rolling, rolling: {a: 1}}", ours: "{'f:type': {}}", wanted: "{type: Never}", merged: "{type: Never, rolling: {a: 1}}", extras: "rolling?",
		},
		"an alias is suspect whoever has it, and a number never": {
			live: "{account: x, alias: x, other: z, port: 1}", ours: "{'f:account': {}}", theirs: "{'f:alias': {}, 'f:other': {}}",
			wanted: "{}", merged: "{alias: x, other: z, port: 1}", extras: "alias!? other! port",
		},
		"all of a default map is suspect once the manifest has the map": {
			live: "{a: {mode: Daily, hour: 3}, b: {hour: 3}}", wanted: "{a: {mode: Daily}, b: {}}",
			merged: "{a: {mode: Daily, hour: 3}, b: {hour: 3}}", extras: "a.hour? b.hour?",
		},
		"a map leaves with its defaults, but not with the fields of others": {
			live: "{a: {x: 1, default: 1}, b: {x: 1, z: 1}}", ours: "{'f:a': {'f:x': {}}, 'f:b': {'f:x': {}}}", theirs: "{'f:b': {'f:z': {}}}",
			wanted: "{}", merged: "{b: {z: 1}}", extras: "b!",
		},
		"null takes no more from others than an empty value does": {
			live: "{a: {x: 1, z: 1}, b: {x: 1}, l: [1, 2]}", ours: "{'f:a': {'f:x': {}}, 'f:b': {'f:x': {}}, 'f:l': {'v:1': {}}}",
			theirs: "{'f:a': {'f:z': {}}, 'f:l': {'v:2': {}}}",
			wanted: "{a: null, b: null, l: null}", merged: "{a: {z: 1}, b: null, l: [2]}", extras: "a.z! l[0]!",
		},
		"an atomic value is replaced": {
			live: "{a: {x: 1}, b: [1]}", theirs: "{'f:a': {}, 'f:b': {}}", wanted: "{a: {z: 1}, b: [2]}", merged: "{a: {z: 1}, b: [2]}",
		},
		"items pair without the defaults of their keys, and keep their places": {
			live: "{ports: [{port: 83, protocol: TCP}, {port: 80, protocol: TCP, node: 1}, {port: 9, protocol: TCP}]}",
			ours: "{'f:ports': {" + port80 + ": {.: {}, 'f:port': {}}}}", theirs: "{'f:ports': {" + port83 + ": {.: {}}}}", wanted: "{ports: [{port: 80}]}",
			merged: "{ports: [{port: 83, protocol: TCP}, {port: 80, node: 1}, {port: 9, protocol: TCP}]}", extras: "ports[0]! ports[1].node ports[2]",
		},
	} {
		live := managedObject(t, test.live, test.ours, "other", test.theirs)
		got := merge(decodeYAML(t, test.wanted), live.Object, managersOf(live.Managers, "segue"))
		delete(got.content, "metadata")
		var extras []string
		for _, e := range got.extras {
			extras = append(extras, e.path.String()+map[bool]string{true: "!"}[e.foreign]+map[bool]string{true: "?"}[e.suspect])
		}
		if !reflect.DeepEqual(got.content, decodeYAML(t, test.merged)) || strings.Join(extras, " ") != test.extras {
			t.Errorf("%s: got %v with the extras %v", name, got.content, extras)
		}
	}
}

func TestLeavePlaceholders(t *testing.T) {
	const role = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, "
	for name, test := range map[string]struct{ live, ours, manager, theirs, wanted, want string }{
		"filled by a controller": {"{a: x}", "", "operator", "{'f:a': {}}", "{a: ''}", "{}"},
		"filled by hand":         {"{a: x}", "", "kubectl-edit", "{'f:a': {}}", "{a: ''}", "{a: ''}"},
		"a bundle, by kubectl":   {"{caBundle: x}", "", "kubectl-patch", "{'f:caBundle': {}}", "{caBundle: ''}", "{}"},
		"Segue's own old value":  {"{a: x}", "{'f:a': {}}", "operator", "{'f:a': {}}", "{a: ''}", "{a: ''}"},
		"no placeholder":         {"{a: x}", "", "operator", "{'f:a': {}}", "{a: z}", "{a: z}"},
		"a plain role":           {"{" + role + "rules: [1]}", "", "operator", "{'f:rules': {}}", "{rules: []}", "{rules: []}"},
		"an aggregated role":     {"{" + role + "rules: [1]}", "", "operator", "{'f:rules': {}}", "{aggregationRule: {}, rules: []}", "{aggregationRule: {}}"},
		"in a keyed list": {
			"{l: [{name: a, ca: x}]}", "", "operator", `{'f:l': {'k:{"name":"a"}': {'f:ca': {}}}}`, "{l: [{name: a, ca: ''}]}", "{l: [{name: a}]}",
		},
		"in an atomic list": {
			"{l: [{host: a, ca: x}]}", "", "operator", "{'f:l': {}}", "{l: [{host: b, ca: ''}, {host: a, ca: ''}]}", "{l: [{host: b, ca: ''}, {host: a, ca: x}]}",
		},
	} {
		got := leavePlaceholders(decodeYAML(t, test.wanted), managedObject(t, test.live, test.ours, test.manager, test.theirs), "segue")
		if !reflect.DeepEqual(got, decodeYAML(t, test.want)) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestFieldRecord(t *testing.T) {
	live := kube.NewObject(decodeYAML(t, "{a: 2, b: 1, token: filled, none: [], l: [{name: theirs, v: 1}, {name: ours, v: 2, w: 1}], ports: [{default: x, port: 80}]}"))
	applied := decodeYAML(t, "{a: 1, token: '', none: [], l: [{name: ours, v: 1}], ports: [{port: 80}]}")
	live.SetAnnotations(map[string]string{"compositions.google.com/digest": "sum." + encodeRecord(applied)})
	if DigestOf(live) != "sum" {
		t.Errorf("the digest is %q", DigestOf(live))
	}
	managed := managers{ours: decodeYAML(t, `{'f:l': {'k:{"name":"ours"}': {}}, 'f:ports': {'k:{"port":80}': {}}}`)}
	for text, want := range map[string]bool{
		"a": true, "b": false, "token": false, "none": true, "l[0].v": false, "l[1].v": true, "l[1].w": false, "ports[0].port": true, "ports[0].default": false,
	} {
		path, err := fieldpath.Parse(text)
		if err != nil || lastApplied(live).has(live.Object, managed, path) != want {
			t.Errorf("%s: want %t (%v)", text, want, err)
		}
	}
}

func TestAnItemIsRecordedWholeOrNotAtAll(t *testing.T) {
	// The metadata, the list and its item have a checksum each, and each single value has two.
	for limit, want := range map[int]int{2: 2, 5: 3, 6: 3, 7: 7} {
		got := len(checksums(decodeYAML(t, "{l: [{port: 53, protocol: UDP}]}"), limit))
		if got != want {
			t.Errorf("a limit of %d gives %d checksums, want %d", limit, got, want)
		}
	}
}
