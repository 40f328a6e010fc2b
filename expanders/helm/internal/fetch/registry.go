package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"oras.land/oras-go/v2/registry/remote/auth"
)

const (
	manifestType     = "application/vnd.oci.image.manifest.v1+json"
	maxManifestBytes = 1 << 20
	maxTagPages      = 200
)

// chartTypes are the media types of a chart's layer: today's, and that of Helm before 3.7.
var chartTypes = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

// registry pulls one chart by the OCI distribution protocol.
type registry struct {
	client       *auth.Client
	source       Source
	scheme, host string
	cache        *cache
}

func newRegistry(client *http.Client, source Source, access Access, cache *cache) *registry {
	host := canonicalHost(source.url.Host)
	credential := auth.Credential{Username: access.username, Password: access.password, RefreshToken: access.identityToken}
	return &registry{
		client: &auth.Client{Client: client, Cache: auth.NewCache(), Credential: auth.StaticCredential(host, credential)},
		source: source, scheme: "https", host: host, cache: cache,
	}
}

func (r *registry) pull(ctx context.Context) (Archive, error) {
	// With the scope known, one token serves both requests.
	ctx = auth.AppendScopes(ctx, auth.ScopeRepository(r.source.url.Path[1:], auth.ActionPull))
	manifest, err := r.manifest(ctx)
	if err != nil {
		return Archive{}, err
	}
	digest := digestOf(manifest)
	if data, found := r.cache.get(r.source.key(digest)); found {
		return Archive{Data: data, Digest: digest}, nil
	}
	layer, err := chartLayer(manifest)
	if err != nil {
		return Archive{}, err
	}
	data, err := r.get(ctx, "/blobs/"+layer, "*/*", maxBytes)
	if err != nil {
		return Archive{}, err
	}
	if got := digestOf(data); got != layer {
		return Archive{}, wrongDigest("the archive in the registry is corrupt, and", got, layer)
	}
	return Archive{Data: data, Digest: digest}, nil
}

// manifest fetches the manifest by digest if the source has one, and otherwise by tag.
func (r *registry) manifest(ctx context.Context) ([]byte, error) {
	get := func(reference string) ([]byte, error) {
		return r.get(ctx, "/manifests/"+reference, manifestType, maxManifestBytes)
	}
	want := r.source.digest
	if want == "" && r.source.versions != nil {
		tag, err := r.highestTag(ctx)
		if err != nil {
			return nil, err
		}
		return get(tag)
	}
	if want == "" {
		return get(r.source.tag())
	}
	manifest, err := get(want)
	what := "the manifest"
	if errors.Is(err, statusError(http.StatusNotFound)) {
		if r.source.version == "" || r.source.versions != nil {
			return nil, fmt.Errorf("the registry has no chart with the digest %s: check the url and the digest", want)
		}
		// Fetch by tag instead, so that the error can name the right digest.
		manifest, err = get(r.source.tag())
		what = "version " + r.source.version
	}
	if err != nil {
		return nil, err
	}
	if got := digestOf(manifest); got != want {
		return nil, wrongDigest(what, got, want)
	}
	return manifest, nil
}

// highestTag resolves the source's range.
func (r *registry) highestTag(ctx context.Context) (string, error) {
	var versions []string
	query := url.Values{"n": {"1000"}}
	for range maxTagPages {
		text, err := r.get(ctx, "/tags/list?"+query.Encode(), "application/json", maxManifestBytes)
		if err != nil {
			return "", err
		}
		var page struct{ Tags []string }
		if json.Unmarshal(text, &page) != nil {
			return "", errors.New("the registry's list of tags is corrupt")
		}
		// A registry that has no pages gives the same list again.
		if len(page.Tags) == 0 || page.Tags[len(page.Tags)-1] == query.Get("last") {
			chosen, err := r.source.choose(versions)
			if err != nil {
				return "", err
			}
			return Source{version: chosen[0]}.tag(), nil
		}
		for _, tag := range page.Tags {
			versions = append(versions, strings.ReplaceAll(tag, "_", "+"))
		}
		query.Set("last", page.Tags[len(page.Tags)-1])
	}
	return "", errors.New("the registry has too many tags to resolve a range: name an exact version")
}

func (r *registry) get(ctx context.Context, path, accept string, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.scheme+"://"+r.host+"/v2"+r.source.url.Path+path, nil)
	if err != nil {
		return nil, explain(err)
	}
	request.Header.Set("Accept", accept)
	data, err := read(r.client.Do, request, limit)
	// As for docker, a registry on this machine needs no certificate.
	if errors.Is(err, errPlainHTTP) && r.scheme == "https" && isLoopback(r.source.url.Hostname()) {
		r.scheme = "http"
		return r.get(ctx, path, accept, limit)
	}
	return data, err
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// chartLayer returns the digest of the layer that is the chart's archive.
func chartLayer(text []byte) (string, error) {
	var manifest struct {
		Layers []struct{ MediaType, Digest string }
	}
	if json.Unmarshal(text, &manifest) != nil {
		return "", errors.New("the registry's manifest is corrupt")
	}
	for _, layer := range manifest.Layers {
		if slices.Contains(chartTypes, layer.MediaType) && digestForm.MatchString(layer.Digest) {
			return layer.Digest, nil
		}
	}
	return "", errors.New("what the registry holds there is not a Helm chart")
}
