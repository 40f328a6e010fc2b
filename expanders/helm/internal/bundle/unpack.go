package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

const (
	maxBytes = 50 << 20
	maxFiles = 10_000
)

var (
	errTooLarge = fmt.Errorf("the unpacked archive is larger than the limit of %d MiB", maxBytes>>20)
	errTooMany  = fmt.Errorf("the archive has more than the limit of %d files", maxFiles)
)

// Unpack returns the files of a .tgz, with packaged subcharts unpacked in place.
// Helm's own reader limits neither the number of files nor the sum of such archives.
func Unpack(data []byte) (Files, error) {
	u := &unpacker{files: Files{}}
	if err := u.unpack(data, ""); err != nil {
		return nil, err
	}
	return u.files, nil
}

type unpacker struct {
	files   Files
	entries int
	// size counts all that was decompressed, headers too.
	size int64
}

func (u *unpacker) unpack(data []byte, directory string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return errors.New("the archive is corrupt, or not a .tgz file")
	}
	stream := &metered{reader: unzipped, size: &u.size}
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after the last file.
			_, err = io.Copy(io.Discard, stream)
			return corrupt(err)
		} else if err != nil {
			return corrupt(err)
		}
		u.entries++
		if u.entries > maxFiles {
			return errTooMany
		}
		if err := u.add(header, entries, directory); err != nil {
			return err
		}
	}
}

func (u *unpacker) add(header *tar.Header, content io.Reader, directory string) error {
	if header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if err := checkPath(header.Name); err != nil {
		return err
	}
	_, name, inside := strings.Cut(path.Clean(strings.ReplaceAll(header.Name, `\`, "/")), "/")
	switch {
	case header.Typeflag != tar.TypeReg:
		return fmt.Errorf("the path %.200q is a link or a special file, which may escape the chart", header.Name)
	case !inside:
		return fmt.Errorf("the path %.200q is outside the chart's directory: make the archive with helm package", header.Name)
	case header.Size > maxBytes-u.size:
		return errTooLarge
	}
	// A sparse file is larger than what the stream gives for it.
	before, data := u.size, make([]byte, header.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return corrupt(err)
	}
	u.size = max(u.size, before+header.Size)
	if err := u.files.Add(directory, name, bytes.TrimPrefix(data, []byte("\uFEFF"))); err != nil {
		return err
	}
	name = path.Join(directory, name)
	if !isSubchartArchive(name) {
		return nil
	}
	delete(u.files, name)
	// Helm takes a subchart's name from its Chart.yaml, not from its directory.
	return u.unpack(data, name+".d")
}

// isSubchartArchive says whether Helm's loader would open a file as a subchart.
func isSubchartArchive(name string) bool {
	for {
		rest, found := strings.CutPrefix(name, "charts/")
		if !found || strings.IndexAny(rest, "_.") == 0 {
			return false
		}
		_, name, found = strings.Cut(rest, "/")
		if !found {
			return path.Ext(rest) == ".tgz"
		}
	}
}

func corrupt(err error) error {
	if err == nil || errors.Is(err, errTooLarge) {
		return err
	}
	return fmt.Errorf("the archive is corrupt: %w", err)
}

// metered adds what it reads to a size, and fails once that is over the limit.
type metered struct {
	reader io.Reader
	size   *int64
}

func (m *metered) Read(buffer []byte) (int, error) {
	n, err := m.reader.Read(buffer)
	*m.size += int64(n)
	if *m.size > maxBytes {
		return 0, errTooLarge
	}
	return n, err
}
