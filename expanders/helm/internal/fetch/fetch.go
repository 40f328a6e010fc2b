// Package fetch downloads packaged charts from OCI registries, chart repositories and web servers.
//
// What it returns has been checked against its digest. It reads no docker or helm
// configuration. Its messages are the same each time a failure recurs, and hold
// neither credentials nor anything that a server wrote.
package fetch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
)

const (
	// maxBytes is the size of the largest archive.
	maxBytes = 10 << 20

	cacheBytes   = 64 << 20
	fetchTimeout = time.Minute
)

// Archive is a packaged chart.
type Archive struct {
	// Data is shared, and must not be changed.
	Data []byte
	// Digest is that of the manifest for a registry, and of Data otherwise.
	Digest string
}

// Fetcher fetches archives and remembers them. It is safe for concurrent use.
type Fetcher struct {
	timeout time.Duration
	cache   *cache
	flights singleflight.Group
	// readingIndex lets one index at a time into memory.
	readingIndex *semaphore.Weighted
}

// New returns a Fetcher with an empty cache.
func New() *Fetcher {
	return &Fetcher{timeout: fetchTimeout, cache: &cache{limit: cacheBytes}, readingIndex: semaphore.NewWeighted(1)}
}

// Fetch returns a source's archive. It makes no request for a source whose digest
// it has fetched from the same place.
func (f *Fetcher) Fetch(ctx context.Context, source Source, access Access) (Archive, error) {
	// One caller's wrong password must not fail another's fetch.
	key := fmt.Sprintf("%q %q %q", source.key(source.digest), source.version, access)
	flight := f.flights.DoChan(key, func() (any, error) {
		if data, found := f.cache.get(source.key(source.digest)); found {
			return Archive{Data: data, Digest: source.digest}, nil
		}
		// The fetch outlives its caller's context, because other callers may be waiting for
		// the same result.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.timeout)
		defer cancel()
		archive, err := f.download(ctx, source, access)
		if err != nil && ctx.Err() != nil {
			err = explain(ctx.Err()) // hanging up can make a server end its reply, which then looks wrong
		}
		return archive, err
	})
	select {
	case <-ctx.Done():
		return Archive{}, explain(ctx.Err())
	case result := <-flight:
		archive, _ := result.Val.(Archive)
		return archive, result.Err
	}
}

func (f *Fetcher) download(ctx context.Context, source Source, access Access) (Archive, error) {
	client, err := newClient(access)
	if err != nil {
		return Archive{}, err
	}
	defer client.CloseIdleConnections()
	var archive Archive
	if source.chart != "" {
		archive, err = f.downloadFromRepository(ctx, client, source, access)
	} else {
		archive, err = f.downloadArchive(ctx, client, source, access)
	}
	if err != nil {
		return Archive{}, err
	}
	f.cache.put(source.key(archive.Digest), archive.Data)
	return archive, nil
}

func downloadFile(ctx context.Context, client *http.Client, address *url.URL, access Access, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, explain(err)
	}
	if access.username != "" || access.password != "" {
		request.SetBasicAuth(access.username, access.password)
	}
	return read(client.Do, request, limit)
}

func (f *Fetcher) downloadArchive(ctx context.Context, client *http.Client, source Source, access Access) (Archive, error) {
	if source.InRegistry() {
		return newRegistry(client, source, access, f.cache).pull(ctx)
	}
	data, err := downloadFile(ctx, client, source.url, access, maxBytes)
	if err != nil {
		return Archive{}, err
	}
	digest := digestOf(data)
	if source.digest != "" && digest != source.digest {
		return Archive{}, wrongDigest("the file", digest, source.digest)
	}
	return Archive{Data: data, Digest: digest}, nil
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

var errWrongDigest = errors.New("wrong digest")

func wrongDigest(what, got, want string) error {
	return fmt.Errorf("%w: %s has %s, not %s", errWrongDigest, what, got, want)
}
