package apply

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// managedFields takes entries written as "manager operation version[/subresource] fields".
func managedFields(lines ...string) (entries []metav1.ManagedFieldsEntry) {
	for _, line := range lines {
		words := strings.Fields(line)
		entry := metav1.ManagedFieldsEntry{Manager: words[0], Operation: metav1.ManagedFieldsOperationType(words[1])}
		entry.APIVersion, entry.Subresource, _ = strings.Cut(words[2], "/")
		entry.FieldsV1 = metav1.NewFieldsV1(`{"f:` + strings.Join(words[3:], `":{},"f:`) + `":{}}`)
		entries = append(entries, entry)
	}
	return entries
}

func TestTakeOverFields(t *testing.T) {
	for _, test := range []struct{ other, remains, own string }{
		{"kubectl-client-side-apply Update v1 a b", "", "a b"},
		{"kubectl Apply v1 b", "", "a b"},
		{"kubectl Update v1 a b", "kubectl Update v1 b", "a"},
		{"operator Apply v1 a b", "operator Apply v1 b", "a"},
		{"segue Update v1 a b", "segue Update v1 b", "a"},
		{"kubectl Apply v1/status a b", "kubectl Apply v1/status a b", "a"},
		{"kubectl Apply v2 a b", "kubectl Apply v2 a b", "a"},
	} {
		want := managedFields("segue Apply v1 " + test.own)
		if test.remains != "" {
			want = append(managedFields(test.remains), want...)
		}
		got, err := takeOverFields(managedFields("segue Apply v1 a", test.other), "segue")
		diff := cmp.Diff(want, got)
		if diff != "" || err != nil {
			t.Errorf("%s: %v %s", test.other, err, diff)
		}
	}
}

func TestNoFieldIsTakenBeforeAnApply(t *testing.T) {
	const line = "kubectl Apply v1 a"
	if got, err := takeOverFields(managedFields(line), "segue"); !cmp.Equal(got, managedFields(line)) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}
