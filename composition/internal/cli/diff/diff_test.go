package diff

import (
	"reflect"
	"testing"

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
		{"updated", altered, effect{changed: true, statusPending: true}, "ab", "10.0.0.2", "{up: false}"},
		{"new", emptied, effect{changed: true, statusPending: true, created: true}, "ba", "01.1.1.3", "{}"},
	} {
		test.effect.live, test.effect.object = kube.NewObject(object(t, service)), given
		got := test.vary.of(&test.effect)
		spec := object(t, `{clusterIP: `+test.ip+`, ports: [{port: 80, nodePort: 30000}]}`)
		if string(got.GetUID()) != test.uid || !reflect.DeepEqual(got.Object["spec"], spec) || !reflect.DeepEqual(got.Object["status"], object(t, test.has)) {
			t.Errorf("%s: got %v", test.name, got.Object)
		}
		if !reflect.DeepEqual(test.effect.live.Object, object(t, service)) {
			t.Errorf("%s: the original's object has changed", test.name)
		}
	}
}

func TestLearnRedacted(t *testing.T) {
	secrets := &redact.Secrets{}
	learnRedacted(secrets, object(t, `{env: [{name: url, value: "db://[redacted]@host"}, {name: plain, value: visible}]}`),
		object(t, `{env: [{name: injected}, {name: url, value: "db://hunter22@host"}, {name: plain, value: visible}]}`))
	got := secrets.Text("hunter22 visible host")
	if got != "[redacted] visible host" {
		t.Errorf("got %q", got)
	}
}
