package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	maxIndexBytes = 64 << 20
	// maxCandidates is how many versions are tried for a digest that the index does not list.
	maxCandidates = 20
)

// downloadFromRepository fetches the highest version that the source asks for. If the source has a
// digest, it fetches the version with that digest instead.
func (f *Fetcher) downloadFromRepository(ctx context.Context, client *http.Client, source Source, access Access) (Archive, error) {
	candidates, err := f.candidates(ctx, client, source, access)
	if err != nil {
		return Archive{}, err
	}
	for _, entry := range candidates[:min(len(candidates), maxCandidates)] {
		at, err := entry.source(source)
		if err != nil {
			return Archive{}, err
		}
		granted := access
		if at.url.Host != source.url.Host {
			granted = Access{} // the login is for the repository's host only
		}
		archive, err := f.downloadArchive(ctx, client, at, granted)
		if source.digest == "" || !errors.Is(err, errWrongDigest) {
			return archive, err
		}
	}
	return Archive{}, fmt.Errorf("no version that matches %s has the digest %s: it has been removed or published again", source.version, source.digest)
}

// candidates returns the entries that the source asks for, the likeliest first.
func (f *Fetcher) candidates(ctx context.Context, client *http.Client, source Source, access Access) ([]indexEntry, error) {
	if err := f.readingIndex.Acquire(ctx, 1); err != nil {
		return nil, explain(err)
	}
	defer f.readingIndex.Release(1)
	index, err := downloadFile(ctx, client, source.url.JoinPath("index.yaml"), access, maxIndexBytes)
	if err != nil {
		return nil, fmt.Errorf("its index.yaml: %w", err)
	}
	entries, err := entriesOf(index, source.chart)
	if err != nil {
		return nil, err
	}
	byVersion := map[string]indexEntry{}
	var versions []string
	for _, entry := range entries {
		if _, seen := byVersion[entry.Version]; !seen && len(entry.URLs) > 0 {
			byVersion[entry.Version] = entry
			versions = append(versions, entry.Version)
		}
	}
	versions, err = source.choose(versions)
	var candidates []indexEntry
	for _, version := range versions {
		at := len(candidates)
		if "sha256:"+strings.TrimPrefix(byVersion[version].Digest, "sha256:") == source.digest {
			at = 0
		}
		candidates = slices.Insert(candidates, at, byVersion[version])
	}
	return candidates, err
}

// source returns where the entry's archive is. If the repository's Source has a digest, the
// archive must match it.
func (e indexEntry) source(repository Source) (Source, error) {
	base := *repository.url
	base.Path = strings.TrimSuffix(base.Path, "/") + "/"
	address, err := base.Parse(e.URLs[0])
	switch {
	case err == nil && address.Scheme == "oci":
		address.Path, _, _ = strings.Cut(address.Path, ":")
		return NewSource(address.String(), e.Version, repository.digest)
	case err != nil || !isWebAddress(address) || address.Scheme == "http" && base.Scheme != "http":
		return Source{}, errors.New("its index.yaml has no https:// or oci:// address for that version")
	}
	return Source{url: address, digest: repository.digest}, nil
}
