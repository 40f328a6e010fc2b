// Package released gives the source of Segue's releases, and finds what a release
// offers that the working tree has broken: commands, flags, CRD fields and Go names.
//
// Its invariants:
//   - What a release offers is read from its commit. No copy of it is kept to go stale.
//   - An addition is never reported, unless users are forced to adopt it.
package released

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Release is a commit that users run.
type Release struct {
	// Name identifies the release in the titles of specs.
	Name string
	// Commit is the full hash.
	Commit string
	// HiddenFlags are command lines that use the flags that --help leaves out.
	HiddenFlags []string
}

// All lists the releases that must be able to upgrade to the working tree.
var All = []Release{{
	Name:   "6ccff35",
	Commit: "6ccff3533046cfdaf795e4476999a550056cc07d",
	HiddenFlags: []string{
		"rollout history -n a --namespace a",
		"rollout pause -n a --namespace a",
		"rollout resume -n a --namespace a",
		"rollout status -n a --namespace a",
		"rollout undo -n a --namespace a",
	},
}}

// Source returns a directory with the release's files, taken from the git
// repository at root. The directory is in the user's cache and keeps its path,
// because Go's build cache is keyed by it. Callers must not change it.
func (r Release) Source(ctx context.Context, root string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "segue", "releases", r.Commit)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	archive, err := run(ctx, root, "git", "archive", "--format=zip", r.Commit)
	if err != nil {
		return "", fmt.Errorf("the release %s is not in this checkout's history: in a shallow clone, run git fetch --unshallow; "+
			"outside git, clone the repository: %w", r.Name, err)
	}
	if err := unzip(archive, dir); err != nil {
		return "", fmt.Errorf("unpacking the release %s: %w", r.Name, err)
	}
	return dir, nil
}

// unzip creates dir whole or not at all, since several processes may try at once.
func unzip(archive []byte, dir string) error {
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := os.CopyFS(partial, files); err != nil {
		return err
	}
	if err := os.Rename(partial, dir); err != nil {
		// It is no failure if another process was first.
		if _, statErr := os.Stat(dir); statErr != nil {
			return err
		}
	}
	return nil
}

// run returns a program's standard output. An error quotes its standard error.
func run(ctx context.Context, dir, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = dir
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return output, nil
}
