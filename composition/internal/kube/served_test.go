package kube

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestFindServed(t *testing.T) {
	gvk := func(kind, version string) schema.GroupVersionKind {
		return schema.GroupVersionKind{Group: "example.com", Version: version, Kind: kind}
	}
	served := []Kind{{GroupVersionKind: gvk("Other", "v3")}, {GroupVersionKind: gvk("App", "v2")}, {GroupVersionKind: gvk("App", "v1")}}
	for name, test := range map[string]struct {
		gvk  schema.GroupVersionKind
		want Kind
		err  error
	}{
		"a served version":       {gvk: gvk("App", "v1"), want: served[2]},
		"any version":            {gvk: gvk("App", ""), want: served[1]},
		"another kind's version": {gvk: gvk("App", "v3"), err: &UnknownKindError{Kind: gvk("App", "v3"), Served: []string{"v2", "v1"}}},
		"an unknown kind":        {gvk: gvk("None", ""), err: &UnknownKindError{Kind: gvk("None", "")}},
	} {
		got, err := FindServed(served, test.gvk)
		if got != test.want || !reflect.DeepEqual(err, test.err) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}
