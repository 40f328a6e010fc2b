package specdoc_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/fieldpath/specdoc"
)

type spec struct {
	Items []item `json:"items"`
}

type item struct {
	Name string `json:"name"`
	Note string `json:"note,omitempty"`
}

func TestDecode(t *testing.T) {
	want := spec{Items: []item{{Name: "a", Note: "x"}, {Name: "b", Note: "x"}}}
	for name, config := range map[string]expanders.Config{
		"inline": {Template: "---\nitems:\n- &a {name: a, note: x}\n- {<<: *a, name: b}\n---\n"},
		"object": {Object: []byte(`{"kind":"Thing","spec":{"newer":1,"items":[{"name":"a","note":"x"},{"name":"b","note":"x"}]}}`)},
	} {
		var got spec
		if _, err := specdoc.Decode(config, "Thing", &got); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s gave %v, %v", name, got, err)
		}
	}
}

func TestDecodeErrors(t *testing.T) {
	for want, config := range map[string]expanders.Config{
		"the stage has no configuration":                                       {Template: "# nothing\n"},
		"line 2: invalid YAML":                                                 {Template: "items:\n\t- a"},
		`line 2: invalid YAML: mapping key "items" already defined`:            {Template: "items: []\nitems: []"},
		"line 2: the template must be one YAML document":                       {Template: "items: []\n---\nitems: []"},
		"line 1: expected a map with the fields items":                         {Template: "- a"},
		"line 1: items: expected a list":                                       {Template: "items: a"},
		"line 4: items[1].size: unknown field; the fields here are name, note": {Template: "items:\n- name: a\n- note: b\n  size: c"},
		"line 2: items[0].name: expected a string":                             {Template: "items:\n- name: no"},
		"the configuration is a Other, but this stage needs a Thing":           {Object: []byte(`{"kind":"Other"}`)},
		"the configuration is not a valid Thing":                               {Object: []byte(`{"spec":{"items":1}}`)},
	} {
		_, err := specdoc.Decode(config, "Thing", &spec{})
		if _, ok := errors.AsType[*expanders.Error](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
