package helm_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm"
	"github.com/segue-project/segue/internal/testutil/charttest"
)

func (r *remote) compileFromRepository(t *testing.T, chart, version string) (expanders.Program, error) {
	return helm.New().Compile(t.Context(), expanders.Config{
		Template: fmt.Sprintf("source: {repo: %s/charts, chart: %s, version: %q, secretRef: {name: access}}", r.URL, chart, version),
		Reader:   secrets{"composition-system/access": r.secret},
		Pin:      r.pin,
	})
}

// publish serves versions of a chart, each of which renders an object that is named after it.
func (r *remote) publish(versions ...string) {
	index := "apiVersion: v1\nentries:\n  app:\n"
	for _, version := range versions {
		r.Put("/charts/app-"+version+".tgz", packaged("at-"+version))
		index += fmt.Sprintf("  - version: %s\n    urls: [app-%[1]s.tgz]\n", version)
	}
	r.Put("/charts/index.yaml", []byte(index))
}

func TestARepositoryGivesTheHighestVersionThatMatches(t *testing.T) {
	r := newRemote(t)
	r.publish("1.2.0", "1.10.1", "1.10.0", "2.0.0", "v3.0.0", "4.0.0-rc.1")
	for asked, want := range map[string]string{"1.2.0": "1.2.0", "~1.10": "1.10.1", ">=1 <3": "2.0.0", "3.0.0": "v3.0.0", "": "v3.0.0", "^4.0.0-0": "4.0.0-rc.1"} {
		wantChart(t, must(r.compileFromRepository(t, "app", asked)), "at-"+want, charttest.Digest(packaged("at-"+want)))
	}
}

func TestAPinOutlastsANewerVersion(t *testing.T) {
	r := newRemote(t)
	r.publish("1.0.0", "1.1.0")
	r.pin = charttest.Digest(packaged("at-1.0.0"))
	wantChart(t, must(r.compileFromRepository(t, "app", "^1")), "at-1.0.0", r.pin)
	r.publish("1.1.0")
	_, err := r.compileFromRepository(t, "app", "^1")
	wantError(t, err, "fetching app from "+r.URL+"/charts: no version that matches ^1 has the digest...", true)
}

func TestAnIndexMayPointToARegistry(t *testing.T) {
	r := newRemote(t)
	address, digest := r.Push("charts/app", "1.0.0", packaged("pushed"))
	r.Put("/charts/index.yaml", fmt.Appendf(nil, "entries: {app: [{version: 1.0.0, urls: ['%s:1.0.0']}]}", address))
	wantChart(t, must(r.compileFromRepository(t, "app", "1.0.0")), "pushed", digest)
}

func TestARegistryResolvesARange(t *testing.T) {
	r := newRemote(t)
	r.Push("app", "1.0.0", packaged("old"))
	address, digest := r.Push("app", "1.1.0_b1", packaged("new"))
	r.Put("/v2/app/tags/list", []byte(`{"tags": ["1.0.0", "1.1.0_b1", "2.0.0", "latest"]}`))
	wantChart(t, must(r.compile(address, "version: ^1")), "new", digest)
}

func TestABadRepository(t *testing.T) {
	for name, test := range map[string]struct{ index, chart, version, want string }{
		"no such chart":    {"", "ap", "1.0.0", "its index.yaml has no chart of that name..."},
		"no such version":  {"", "app", "~2.1", "no version matches ~2.1, and it has versions up to 1.0.0..."},
		"a tag is exact":   {"", "app", "1.x", "no version matches 1.x..."},
		"a web page":       {"<html>: [", "app", "1.0.0", "its index.yaml is corrupt..."},
		"a large web page": {strings.Repeat("<p>text</p>\n", 1<<17), "app", "1.0.0", "its index.yaml is corrupt..."},
		"plain HTTP":       {"entries: {app: [{version: 1.0.0, urls: ['http://127.0.0.1/a.tgz']}]}", "app", "1.0.0", "its index.yaml has no https:// or oci:// address..."},
		"a huge index":     {"huge", "app", "1.0.0", "its index.yaml: the download is larger than the limit of 64 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRemote(t)
			r.publish("1.0.0")
			if test.index == "huge" {
				r.Override(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "100000000") })
			} else if test.index != "" {
				r.Put("/charts/index.yaml", []byte(test.index))
			}
			_, err := r.compileFromRepository(t, test.chart, test.version)
			wantError(t, err, fmt.Sprintf("fetching %s from %s/charts: %s", test.chart, r.URL, test.want), true)
		})
	}
}
