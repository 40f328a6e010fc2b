package diff

import (
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/redact"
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
		if got := reapplied(object(t, live), object(t, `{spec: {a: 3}}`), entries); !reflect.DeepEqual(got, object(t, test.want)) {
			t.Errorf("%s: got %v", test.name, got)
		}
	}
}

func TestVariationsChangeOnlyWhatIsToCome(t *testing.T) {
	const service = `{apiVersion: v1, kind: Service, metadata: {uid: ab}, spec: {clusterIP: 10.0.0.2, ports: [{port: 80, nodePort: 30000}]}, status: {up: true}}`
	given := &manifest.Object{Content: object(t, `{spec: {ports: [{port: 80, nodePort: 30000}]}}`)}
	for _, test := range []struct {
		name         string
		vary         variation
		effect       effect
		uid, ip, has string
	}{
		{"as it is", altered, effect{}, "ab", "10.0.0.2", "{up: true}"},
		{"updated", altered, effect{changed: true, moving: true}, "ab", "10.0.0.2", "{up: false}"},
		{"new", emptied, effect{changed: true, moving: true, fresh: true}, "ba", "01.1.1.3", "{}"},
	} {
		test.effect.live, test.effect.object = kube.NewObject(object(t, service)), given
		got := test.vary.of(&test.effect)
		spec := object(t, `{clusterIP: `+test.ip+`, ports: [{port: 80, nodePort: 30000}]}`)
		if string(got.GetUID()) != test.uid || !reflect.DeepEqual(got.Object["spec"], spec) || !reflect.DeepEqual(got.Object["status"], object(t, test.has)) {
			t.Errorf("%s: got %v", test.name, got.Object)
		}
		if !reflect.DeepEqual(test.effect.live.Object, object(t, service)) {
			t.Errorf("%s: the guide's object has changed", test.name)
		}
	}
}

func TestLearnRedacted(t *testing.T) {
	secrets := &redact.Secrets{}
	learnRedacted(secrets, object(t, `{env: [{name: url, value: "db://[redacted]@host"}, {name: plain, value: visible}]}`),
		object(t, `{env: [{name: injected}, {name: url, value: "db://hunter22@host"}, {name: plain, value: visible}]}`))
	if got := secrets.Text("hunter22 visible host"); got != "[redacted] visible host" {
		t.Errorf("got %q", got)
	}
}
