package dryrun

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
)

func object(t *testing.T, text string) (content map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatal(err)
	}
	return content
}

var errPassed = errors.New("the request has passed")

type passing struct{}

func (passing) RoundTrip(*http.Request) (*http.Response, error) { return nil, errPassed }

func TestOnlyReadsAndDryRunsPass(t *testing.T) {
	for line, want := range map[string]error{
		"GET /a": errPassed, "PATCH /a?dryRun=All": errPassed, "POST /a?dryRun=All": errPassed,
		"PATCH /a": errWrite, "POST /a": errWrite, "PUT /a?dryRun=": errWrite, "DELETE /a": errWrite, "DELETE /a?dryRun=All": errWrite,
	} {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, path, http.NoBody)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := (readOnly{passing{}}).RoundTrip(request); !errors.Is(err, want) { //nolint:bodyclose // there is no reply
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestReapplied(t *testing.T) {
	const live = `{spec: {a: 1, b: 2, paused: true, list: [{name: x, size: 1}, {name: z}]}}`
	const fields = `{"f:spec":{"f:a":{},"f:b":{},"f:list":{}}}`
	for _, test := range []struct{ name, manager, operation, want string }{
		{"an apply on the server", "flux", "Apply", `{spec: {a: 3, paused: true}}`},
		{"kubectl's own", "kubectl-client-side-apply", "Update", `{spec: {a: 3, paused: true}}`},
		{"no apply", "helm", "Update", `{spec: {a: 3}}`},
	} {
		entries := []metav1.ManagedFieldsEntry{{Manager: test.manager, Operation: metav1.ManagedFieldsOperationType(test.operation), FieldsV1: metav1.NewFieldsV1(fields)}}
		got := Reapplied(kube.NewObject(object(t, live)), object(t, `{spec: {a: 3}}`), entries).Object
		if !reflect.DeepEqual(got, object(t, test.want)) {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}
