package version

import "testing"

func TestSemantic(t *testing.T) {
	for name, want := range map[string]string{
		"v1.2.3":                  "v1.2.3",
		"1.2.3":                   "v1.2.3",
		"v1.2.3-4-g479df58-dirty": "v1.2.3-4-g479df58-dirty",
		"(devel)":                 "v0.0.0",
		"4795812":                 "v0.0.0",
		"release/1.2.3":           "v0.0.0",
	} {
		got := semantic(name)
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
