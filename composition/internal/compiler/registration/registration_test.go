package registration

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

func TestRegistrationAddresses(t *testing.T) {
	for name, c := range map[string]struct {
		object   string
		endpoint string
		versions []string
		want     map[string]string
		fault    string
	}{
		"latest is the highest, not the last": {
			versions: []string{"v0.10.0", "v1.0.0-rc.1", "v1.0.0", "v0.9.0"},
			want: map[string]string{
				"v0.9.0": "composition-cue-v0-9-0:8443", "v0.10.0": "composition-cue-v0-10-0:8443", "v1.0.0-rc.1": "composition-cue-v1-0-0-rc-1:8443",
				"v1.0.0": "composition-cue-v1-0-0:8443", "latest": "composition-cue-v1-0-0:8443",
			},
		},
		"other names rank below versions": {
			versions: []string{"v0.0.1", "latest", "nightly"},
			want:     map[string]string{"v0.0.1": "composition-cue-v0-0-1:8443", "nightly": "composition-cue-nightly:8443", "latest": "composition-cue-v0-0-1:8443"},
		},
		"an endpoint serves all": {
			endpoint: "example.com:1", versions: []string{"v1.0.0"},
			want: map[string]string{"v1.0.0": "example.com:1", "latest": "example.com:1"},
		},
		"an endpoint needs no versions": {endpoint: "example.com:1", want: map[string]string{"latest": "example.com:1"}},
		"neither":                       {fault: "it has no address"},
		"another namespace":             {object: "default/composition-cue", endpoint: "example.com:1", fault: "no stage can find it"},
		"another name":                  {object: "composition-system/cue", endpoint: "example.com:1", fault: "no stage can find it"},
	} {
		t.Run(name, func(t *testing.T) {
			meta := metav1.ObjectMeta{Namespace: v1alpha1.SystemNamespace, Name: "composition-cue"}
			if c.object != "" {
				meta.Namespace, meta.Name, _ = strings.Cut(c.object, "/")
			}
			got, err := Registration{&v1alpha1.ExpanderVersion{
				ObjectMeta: meta, Spec: v1alpha1.ExpanderVersionSpec{Type: v1alpha1.ExpanderTypeGRPC, Endpoint: c.endpoint, ValidVersions: c.versions},
			}}.Addresses()
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
			if (err != nil) != (c.fault != "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, want %q", err, c.fault)
			}
		})
	}
}
