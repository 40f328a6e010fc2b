// Package charttest packages charts and serves them on loopback, for tests.
package charttest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Pack returns a .tgz with these files, by their path in the chart.
func Pack(files map[string]string) []byte {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, Entry{Name: "chart/" + name, Text: files[name]})
	}
	return PackEntries(entries...)
}

// Entry is a file of an archive, or a symbolic link.
type Entry struct {
	Name, Text, Link string
}

// PackEntries returns a .tgz of entries as they are, valid or not.
func PackEntries(entries ...Entry) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	var err error
	for _, entry := range entries {
		header := &tar.Header{Name: entry.Name, Mode: 0o644, Size: int64(len(entry.Text)), Linkname: entry.Link}
		if entry.Link != "" {
			header.Typeflag = tar.TypeSymlink
		}
		err = errors.Join(err, archive.WriteHeader(header))
		_, writeErr := archive.Write([]byte(entry.Text))
		err = errors.Join(err, writeErr)
	}
	if err = errors.Join(err, archive.Close(), zipped.Close()); err != nil {
		panic(err)
	}
	return out.Bytes()
}

// Digest returns the digest of some content.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
