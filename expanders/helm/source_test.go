package helm_test

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm"
	"github.com/segue-project/segue/internal/testutil/charttest"
)

// secrets holds the data of Secrets, by namespace/name.
type secrets map[string]map[string]string

func (s secrets) Read(_ context.Context, query expanders.Query) ([]map[string]any, error) {
	plain, found := s[query.Namespace+"/"+query.Name]
	if !found || query.Kind != "Secret" {
		return nil, nil
	}
	data := object{}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return []object{{"data": data}}, nil
}

// packaged returns a chart whose packaged subchart renders an object of this name.
func packaged(name string) []byte {
	return charttest.Pack(map[string]string{
		"Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0+b1, dependencies: [{name: sub, version: 1.x}]}",
		"charts/sub-1.0.0.tgz": string(charttest.Pack(map[string]string{
			"Chart.yaml":       "{apiVersion: v2, name: sub, version: 1.0.0}",
			"templates/a.yaml": "\uFEFFmetadata: {name: " + name + "}",
		})),
	})
}

// remote is a server, and an expander that trusts it.
type remote struct {
	*charttest.Server

	expander expanders.Expander
	secret   map[string]string
	pin      string
}

func newRemote(t *testing.T) *remote {
	server := charttest.NewServer()
	t.Cleanup(server.Close)
	return &remote{Server: server, expander: helm.New(), secret: map[string]string{"ca.crt": server.CA()}}
}

func (r *remote) compile(address, more string) (expanders.Program, error) {
	return r.expander.Compile(context.Background(), expanders.Config{
		Template: fmt.Sprintf("source: {url: %q, secretRef: {name: access}, %s}", address, more),
		Reader:   secrets{"composition-system/access": r.secret},
		Pin:      r.pin,
	})
}

func wantChart(t *testing.T, program expanders.Program, name, pin string) {
	t.Helper()
	if objects := evaluate(t, program, input("")); objects[name] == nil {
		t.Errorf("got %v, want %s", objects, name)
	}
	if got := program.(expanders.Describer).Describe().Pin; got != pin {
		t.Errorf("the pin is %s, want %s", got, pin)
	}
}

func TestRegistry(t *testing.T) {
	r := newRemote(t)
	address, first := r.Push("charts/app", "1.0.0_b1", packaged("first"))
	const version = "version: 1.0.0+b1"
	wantChart(t, must(r.compile(address, version)), "first", first)
	wantChart(t, must(r.compile(address, version)), "first", first)
	wantChart(t, must(r.compile(address, "digest: "+first)), "first", first)
	if requests := r.Requests(); len(requests) != 3 {
		t.Errorf("want the tag twice and the archive once, got %v", requests)
	}

	_, second := r.Push("charts/app", "1.0.0_b1", packaged("second"))
	wantChart(t, must(r.compile(address, version)), "second", second)
	r.expander = helm.New()
	r.pin = first
	wantChart(t, must(r.compile(address, version)), "first", first)
	_, err := r.compile(address, "digest: "+second)
	wantError(t, err, "line 1: source.digest: the stage is pinned to "+first, false)
}

func TestPlainRegistryOnLoopback(t *testing.T) {
	server := charttest.NewPlainServer()
	defer server.Close()
	address, digest := server.Push("app", "latest", packaged("first"))
	wantChart(t, must(compile("source: {url: '"+address+"', version: latest}")), "first", digest)
}

func TestFile(t *testing.T) {
	r := newRemote(t)
	address, digest := r.Put("/app.tgz", packaged("first")), charttest.Digest(packaged("first"))
	wantChart(t, must(r.compile(address, "version: 1.0.0")), "first", digest)
	r.Put("/app.tgz", packaged("second"))
	r.pin = digest
	wantChart(t, must(r.compile(address, "")), "first", digest)
	r.expander = helm.New()
	_, err := r.compile(address, "")
	wantError(t, err, "fetching "+address+": wrong digest...", true)
}

func TestLogin(t *testing.T) {
	const refused = "the server answers 401 Unauthorized: check the url, and the credentials that secretRef names"
	const secret = "the Secret composition-system/access: "
	docker := func(entry string) map[string]string {
		return map[string]string{".dockerconfigjson": `{"auths": {"example.com": {"auth": "!"}, ` + entry + `}}`}
	}
	for _, test := range []struct {
		name string
		data map[string]string
		want string
	}{
		{"password", map[string]string{"username": "me", "password": "hunter2"}, ""},
		{"docker password", docker(`"HOST": {"username": "me", "password": "hunter2"}`), ""},
		{"docker auth", docker(`"https://HOST/v1/": {"auth": "bWU6aHVudGVyMg=="}`), ""},
		{"none", nil, refused},
		{"wrong password", map[string]string{"username": "me", "password": "hunter3"}, refused},
		{"half", map[string]string{"password": "hunter2"}, secret + "it has only one of the keys username and password"},
		{"other host", docker(`"other.example.com": {"auth": "bWU6aHVudGVyMg=="}`), secret + "its .dockerconfigjson has no entry for HOST"},
		{"bad auth", docker(`"HOST": {"auth": "hunter2"}`), secret + "in its .dockerconfigjson, the auth for HOST is not USERNAME:PASSWORD in base64"},
		{"bad JSON", docker("hunter2"), secret + "its .dockerconfigjson is not a docker configuration in JSON"},
		{"bad authority", map[string]string{"ca.crt": "hunter2"}, "the Secret's ca.crt holds no certificate in PEM form"},
		{"empty", map[string]string{"ca.crt": ""}, secret + "it needs the keys..."},
		{"no authority", map[string]string{"ca.crt": "", "username": "me", "password": "hunter2"}, "the server's certificate is from an unknown authority..."},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRemote(t)
			r.RequireLogin("me", "hunter2")
			for key, value := range test.data {
				r.secret[key] = strings.ReplaceAll(value, "HOST", r.Host())
			}
			registry, _ := r.Push("app", "1.0.0", packaged("first"))
			for _, address := range []string{registry, r.Put("/app.tgz", packaged("first"))} {
				if _, err := r.compile(address, "version: 1.0.0"); test.want != "" {
					wantError(t, err, "fetching "+address+": "+strings.ReplaceAll(test.want, "HOST", r.Host()), true)
				} else if err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestSecretNamespace(t *testing.T) {
	r := newRemote(t)
	address := r.Put("/app.tgz", packaged("first"))
	for own, want := range map[string]string{"": "platform", "other": "other"} {
		config := expanders.Config{Reader: secrets{}, Object: fmt.Appendf(nil,
			`{"metadata": {"namespace": "platform"}, "spec": {"source": {"url": %q, "secretRef": {"name": "access", "namespace": %q}}}}`, address, own)}
		_, err := r.expander.Compile(t.Context(), config)
		wantError(t, err, "fetching "+address+": the Secret "+want+"/access: it does not exist: create it, or correct secretRef", true)
	}
}

func TestRedirects(t *testing.T) {
	r, storage, plain := newRemote(t), newRemote(t), charttest.NewPlainServer()
	defer plain.Close()
	r.secret["username"] = "me"
	r.secret["password"] = "hunter2"
	storage.Override(func(w http.ResponseWriter, request *http.Request) {
		if leaked := cmp.Or(request.Header.Get("Authorization"), request.Referer()); leaked != "" {
			t.Errorf("the other server was sent %s", leaked)
		}
		_, _ = w.Write(packaged("first"))
	})
	address := r.URL + "/app.tgz"
	redirect := func(to string) (expanders.Program, error) {
		r.Override(http.RedirectHandler(to, http.StatusFound).ServeHTTP)
		return r.compile(address+"?token=hunter2", "")
	}
	wantChart(t, must(redirect(storage.URL)), "first", charttest.Digest(packaged("first")))
	_, err := redirect(plain.URL)
	wantError(t, err, "fetching "+address+": the server redirects to an address that is not https://", true)
	_, err = redirect(address)
	wantError(t, err, "fetching "+address+": the server redirects more than 10 times", true)
}

func TestBadServers(t *testing.T) {
	good, other := packaged("first"), charttest.Digest(nil)
	for _, test := range []struct {
		name, more     string
		spoil          func(*remote)
		registry, file string
	}{
		{name: "closed", spoil: func(r *remote) { r.Close() }, file: "the server is unreachable: connection refused"},
		{name: "hangs up", spoil: func(r *remote) { r.Override(charttest.HangUp) }, file: "the server is unreachable: the connection failed or broke off"},
		{name: "not found", spoil: func(r *remote) { r.Override(http.NotFound) }, file: "the server answers 404 Not Found: check the url and the version"},
		{
			name: "failing", file: "the server answers 503 Service Unavailable",
			spoil: func(r *remote) {
				r.Override(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
			},
		},
		{
			name: "oversized", file: "the download is larger than the limit of 10 MiB",
			spoil: func(r *remote) {
				r.Put("/app.tgz", make([]byte, 10<<20+1))
				r.Push("app", "1.0.0", make([]byte, 10<<20+1))
			},
		},
		{
			name: "wrong digest", more: "digest: " + other, spoil: func(*remote) {},
			file: "wrong digest: the file has " + charttest.Digest(good) + ", not " + other, registry: "wrong digest: version 1.0.0 has sha256:...",
		},
		{
			name: "wrong content under a digest", more: "digest: " + other,
			spoil: func(r *remote) { r.Put("/v2/app/manifests/"+other, []byte("{}")) },
			file:  "wrong digest...", registry: "wrong digest: the manifest has sha256:...",
		},
		{
			name: "corrupt",
			spoil: func(r *remote) {
				r.Put("/app.tgz", good[:len(good)-6])
				r.Put("/v2/app/blobs/"+charttest.Digest(good), good[1:])
			},
			file: "the archive is corrupt: unexpected EOF", registry: "wrong digest: the archive in the registry is corrupt...",
		},
		{
			name: "no chart",
			spoil: func(r *remote) {
				r.Put("/app.tgz", charttest.Pack(map[string]string{"README": ""}))
				r.Put("/v2/app/manifests/1.0.0", []byte(`{"layers": [{"mediaType": "text/plain"}]}`))
			},
			file: "the chart is not valid: Chart.yaml file is missing", registry: "what the registry holds there is not a Helm chart",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRemote(t)
			registry, _ := r.Push("app", "1.0.0", good)
			file := r.Put("/app.tgz", good)
			test.spoil(r)
			for address, want := range map[string]string{file: test.file, registry: cmp.Or(test.registry, test.file)} {
				_, err := r.compile(address, "version: 1.0.0, "+test.more)
				wantError(t, err, "fetching "+address+": "+want, true)
			}
		})
	}
}

func TestVersionMustAgree(t *testing.T) {
	r := newRemote(t)
	registry, digest := r.Push("app", "1.0.0", packaged("first"))
	for address, more := range map[string]string{registry: "digest: " + digest, r.Put("/app.tgz", packaged("first")): ""} {
		_, err := r.compile(address, "version: 2.0.0, "+more)
		wantError(t, err, "fetching "+address+": the chart has the version 1.0.0+b1, not 2.0.0...", true)
	}
}

func TestBadArchives(t *testing.T) {
	type entry = charttest.Entry
	nested := func(name string, entries ...entry) entry {
		return entry{Name: "app/charts/" + name + ".tgz", Text: string(charttest.PackEntries(entries...))}
	}
	half := entry{Name: "sub/big", Text: strings.Repeat("a", 26<<20)}
	many := make([]entry, 10_001)
	for i := range many {
		many[i].Name = fmt.Sprint("app/", i)
	}
	flipped := slices.Clone(packaged("first"))
	flipped[len(flipped)-6] ^= 1
	for want, archive := range map[string][]byte{
		"the archive is corrupt, or not a .tgz file":                  []byte("<html>"),
		"the archive is corrupt: gzip: invalid checksum":              flipped,
		`the path "app/../../a" escapes the chart`:                    charttest.PackEntries(entry{Name: "app/../../a"}),
		`the path "/app/a" escapes the chart`:                         charttest.PackEntries(entry{Name: "/app/a"}),
		`the path "c:\\a" escapes the chart`:                          charttest.PackEntries(entry{Name: `c:\a`}),
		`the path "sub/../a" escapes the chart`:                       charttest.PackEntries(nested("sub", entry{Name: "sub/../a"})),
		`the path "app/a" is a link...`:                               charttest.PackEntries(entry{Name: "app/a", Link: "../b"}),
		`the path "Chart.yaml" is outside the chart's directory...`:   charttest.PackEntries(entry{Name: "Chart.yaml"}),
		`the chart has two files named "a"`:                           charttest.PackEntries(entry{Name: "app/a"}, entry{Name: "other/a"}),
		"the chart has a path deeper than the limit of 32...":         charttest.PackEntries(entry{Name: strings.Repeat("a/", 40) + "a"}),
		"the unpacked archive is larger than the limit of 50 MiB":     charttest.PackEntries(nested("a", half), nested("b", half)),
		"the archive has more than the limit of 10000 files":          charttest.PackEntries(many...),
		"the chart is not valid: cannot load Chart.yaml: error co...": charttest.Pack(map[string]string{"Chart.yaml": "{"}),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRemote(t)
			address := r.Put("/app.tgz", archive)
			_, err := r.compile(address, "")
			wantError(t, err, "fetching "+address+": "+want, true)
		})
	}
}
