package apply

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/internal/fieldpath"
)

// flowMap decodes the content of a YAML flow map.
func flowMap(t *testing.T, text string) map[string]any {
	t.Helper()
	documents, err := manifest.Parse([]byte("it: {" + text + "}"))
	if err != nil {
		t.Fatal(err)
	}
	return documents[0].Objects[0]["it"].(map[string]any)
}

func TestLeave(t *testing.T) {
	const (
		webImage = `f:c: {'k:{"name":"web"}': {.: {}, f:name: {}, f:image: {}}}`
		webName  = `f:c: {'k:{"name":"web"}': {.: {}, f:name: {}}}`
		port     = `f:p: {'k:{"port":80,"protocol":"TCP"}': {.: {}, f:port: {}, f:to: {}}}`
		injected = "c: [{name: sidecar, image: s}, {name: web, image: live}]"
	)
	for name, test := range map[string]struct{ path, desired, live, ours, theirs, want string }{
		"Segue's gets its live value":    {"s.r", "s: {r: 1, x: 1}", "s: {r: 2, x: 2}", "f:s: {f:r: {}, f:x: {}}", "f:z: {}", "s: {r: 2, x: 1}"},
		"another's is left out":          {"s.r", "s: {r: 1, x: 1}", "s: {r: 2}", "f:s: {f:x: {}}", "f:s: {f:r: {}}", "s: {x: 1}"},
		"a removed one stays away":       {"s.r", "s: {r: 1, x: 1}", "s: {}", "f:s: {f:x: {}}", "f:z: {}", "s: {x: 1}"},
		"one that has left the template": {"s.r", "s: {x: 1}", "s: {r: 0}", "f:s: {f:r: {}}", "f:z: {}", "s: {r: 0, x: 1}"},
		"Segue's part of a map":          {"d", "d: {a: 1, c: 1}", "d: {a: 2, b: 2}", "f:d: {f:a: {}}", "f:d: {f:b: {}}", "d: {a: 2}"},
		"within an atomic map":           {"s.r", "s: {r: 1, x: 1}", "s: {r: 2, x: 2}", "f:z: {}", "f:s: {}", "s: {r: 2, x: 1}"},
		"within an atomic list":          {"l[1]", "l: [1, 1]", "l: [2, 2, 2]", "f:z: {}", "f:l: {}", "l: [1, 2]"},
		"an item is found by its key":    {"c[0].image", "c: [{name: web, image: a}]", injected, webImage, "f:z: {}", "c: [{name: web, image: live}]"},
		"another's field of an item":     {"c[0].image", "c: [{name: web, image: a}]", injected, webName, webImage, "c: [{name: web}]"},
		"a new item is set whole":        {"c[0].image", "c: [{name: new, image: a}]", injected, webImage, "f:z: {}", "c: [{name: new, image: a}]"},
		"Segue's part of a list":         {"c", "c: []", injected, webImage, "f:z: {}", "c: [{name: web, image: live}]"},
		"a key with a default":           {"p[0].to", "p: [{port: 80, to: 1}]", "p: [{port: 80, protocol: TCP, to: 2}]", port, "f:z: {}", "p: [{port: 80, to: 2}]"},
		"an item keeps its whole key":    {"p", "p: []", "p: [{port: 80, protocol: TCP, to: 2}]", port, "f:z: {}", "p: [{port: 80, protocol: TCP, to: 2}]"},
		"a set":                          {"s", "s: [c]", "s: [a, b]", `f:s: {'v:"b"': {}}`, "f:z: {}", "s: [b]"},
		"an index past the end":          {"l[1]", "l: [1]", "l: [2, 2]", "f:l: {}", "f:z: {}", "l: [1]"},
		"a path through a scalar":        {"s.r.x", "s: 1", "s: 2", "f:s: {}", "f:z: {}", "s: 1"},
	} {
		paths, err := fieldpath.ParseList(test.path)
		if err != nil {
			t.Fatal(err)
		}
		desired, live := flowMap(t, test.desired), flowMap(t, test.live)
		got := leave(desired, live, managers{ours: flowMap(t, test.ours), theirs: []fieldSet{flowMap(t, test.theirs)}}, paths[0])
		diff := cmp.Diff(flowMap(t, test.want), got)
		if diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if !cmp.Equal(desired, flowMap(t, test.desired)) || !cmp.Equal(live, flowMap(t, test.live)) {
			t.Errorf("%s: an argument has changed", name)
		}
	}
}
