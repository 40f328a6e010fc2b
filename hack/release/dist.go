package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// writeArchives writes an archive for each binary, and their checksums in the
// format of sha256sum.
func (r release) writeArchives(directory string, binaries []string) error {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	var checksums []byte
	for _, path := range binaries {
		p, err := readProgram(path)
		if err != nil {
			return err
		}
		command, extension, pack := "segue", "tar.gz", tarGzip
		if p.os == "windows" {
			command, extension, pack = "segue.exe", "zip", zipped
		}
		archive, err := pack([]file{{"LICENSE", 0o644, r.licence}, {command, 0o755, p.content}})
		if err != nil {
			return fmt.Errorf("packing %s: %w", path, err)
		}
		name := fmt.Sprintf("segue_%s_%s_%s.%s", strings.ReplaceAll(r.version, "/", "-"), p.os, p.arch, extension)
		if err := os.WriteFile(filepath.Join(directory, name), archive, 0o644); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return os.WriteFile(filepath.Join(directory, "checksums.txt"), checksums, 0o644)
}
